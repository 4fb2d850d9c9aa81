package localspark

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"synapsekernel/internal/notice"
)

const (
	deltaFeature       = "Delta Lake"
	deltaExtension     = "io.delta.sql.DeltaSparkSessionExtension"
	deltaCatalog       = "org.apache.spark.sql.delta.catalog.DeltaCatalog"
	sessionCatalogKey  = "spark.sql.catalog.spark_catalog"
	deltaRetryInterval = 30 * time.Second
)

// deltaVersions maps a minor version of Spark 4 to the Delta Lake release that was built for it.
var deltaVersions = map[string]string{"4.0": "4.4.1", "4.1": "4.4.1", "4.2": "4.4.1", "4.3": "4.5.0"}

var (
	// deltaPattern matches code and conf that name Delta Lake.
	deltaPattern = regexp.MustCompile(`(?i)["']delta\\?["']|\b(?:using|convert\s+to|import)\s+delta\b|` +
		"\\bdelta`?\\.`|" + `\bfrom\s+delta(?:\.\w+)?\s+import\b|DeltaTable\b|\bio\.delta\.|` +
		`sources\.default\W+delta\b`)
	// deltaErrorPattern matches the errors for its absence.
	deltaErrorPattern = regexp.MustCompile(`data source: delta\b|\bdelta\.DefaultSource|No module named 'delta'`)
	// tableAccessPattern matches code that might read a table whose name it computes.
	tableAccessPattern = regexp.MustCompile(`(?i)(?:table\w*|\bsql|writeTo|insertInto)\s*\(`)
	wordPattern        = regexp.MustCompile(`\w+`)
)

// selectDelta returns the Delta Lake artifact for this Spark.
func (i Installation) selectDelta() artifact {
	delta := artifact{
		name: deltaFeature, group: "io.delta",
		libraries:      []string{"delta-storage", "delta-kernel-*", "unitycatalog-*", "jackson-datatype-jdk8"},
		excludedGroups: []string{"org.apache.hadoop", "org.apache.parquet", "org.scala-lang"},
	}
	scalaVersion := "2.13"
	if findJarVersion(i.Home, "spark-core_2.12") != "" {
		scalaVersion = "2.12"
	}
	delta.module = "delta-spark_" + scalaVersion
	// Later releases of Delta Lake call methods that these patch releases of Spark lack.
	switch {
	case isOlderThan(i.SparkVersion, "3.5.3"):
		delta.version = "3.2.0"
	case isOlderThan(i.SparkVersion, "4.0"):
		delta.version = "3.3.3"
	case isOlderThan(i.SparkVersion, "4.0.1"):
		delta.version = "4.0.0"
	default:
		release := parseRelease(i.SparkVersion)
		minorVersion := fmt.Sprintf("%d.%d", release[0], release[1])
		delta.module = "delta-spark_" + minorVersion + "_" + scalaVersion
		delta.version = cmp.Or(deltaVersions[minorVersion], latestVersion)
	}
	return delta
}

// mayUseDeltaTable reports whether the warehouse has a Delta table, and text might read a table or a view.
func (l *Launch) mayUseDeltaTable(ctx context.Context, text string) bool {
	if l.metastore == nil {
		return false
	}
	names, hasDeltaTable, err := l.metastore.ListTableNames()
	if err != nil {
		// Spark reports it, if it uses the catalog.
		slog.DebugContext(ctx, "listing the warehouse's tables failed", "error", err)
	}
	if !hasDeltaTable {
		return false
	}
	slices.Sort(names)
	return tableAccessPattern.MatchString(text) ||
		slices.ContainsFunc(wordPattern.FindAllString(strings.ToLower(text), -1), func(word string) bool {
			_, isTableName := slices.BinarySearch(names, word)
			return isTableName
		})
}

// addDelta adds Delta Lake if text might use it. The match is not certain, so a failed download is only reported.
func (l *Launch) addDelta(ctx context.Context, target *extension, text string) error {
	isOwnSetup := l.hasUserJar("delta-spark") || cmp.Or(l.getConf(sessionCatalogKey), deltaCatalog) != deltaCatalog
	if l.isLoaded[deltaFeature] || isOwnSetup {
		return nil
	}
	if deltaErrorPattern.MatchString(text) {
		if l.deltaError != nil {
			return nil // It was reported before the code ran.
		}
	} else if !deltaPattern.MatchString(text) && !l.mayUseDeltaTable(ctx, text) {
		return nil
	}
	jars, err := []string(nil), l.deltaError
	if os.Getenv(JarsVariable) != "" || time.Now().After(l.nextDeltaAttempt) {
		if jars, err = l.fetchJars(ctx, l.selectDelta()); err != nil && ctx.Err() == nil {
			l.deltaError, l.nextDeltaAttempt = err, time.Now().Add(deltaRetryInterval)
		}
	}
	if err != nil {
		notice.Report(ctx, notice.Info, "Delta Lake is unavailable, so code that uses it fails: %v", err)
		return nil
	}
	target.Jars, target.features = append(target.Jars, jars...), append(target.features, deltaFeature)
	// The first jar also holds the Python package.
	target.ImportPaths = append(target.ImportPaths, jars[:min(1, len(jars))]...)
	target.SQLExtensions, target.Conf[sessionCatalogKey] = []string{deltaExtension}, deltaCatalog
	if l.mounts != nil {
		var jar string
		jar, err = l.compileJava(ctx, javaClass{name: "DeltaParserAdapter"})
		// The last extension's parser runs first.
		target.SQLExtensions = append(target.SQLExtensions, "synapsekernel.DeltaParserAdapter")
		target.Jars = append(target.Jars, jar)
	}
	l.appendToConfList(target.Conf, "spark.sql.extensions", target.SQLExtensions...)
	return err
}
