package metastore

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
)

// A directory that Spark wrote in a database's directory is a table even if it has no record, as in a Fabric
// lakehouse. It gets a record only when it is altered.

const (
	deltaLogDirectory = "_delta_log"
	// stagingDirectory holds a write's files until it commits.
	stagingDirectory = "_temporary"
	// successFile is written when a write commits, except in a Delta table.
	successFile = "_SUCCESS"
	// registrationTimeout limits the time between the commit of a new table's files and its createTable call.
	registrationTimeout = time.Minute
	// emptySchema makes Spark infer the schema from the files.
	emptySchema = `{"type":"struct","fields":[]}`
	// parquetSchemaKey is where Spark stores its schema in a Parquet file's footer.
	parquetSchemaKey = "org.apache.spark.sql.parquet.row.metadata"
)

var (
	dataFilePattern   = regexp.MustCompile(`^part-.*\.(parquet|orc|avro|json|csv|txt)(?:\.\w+)?$`)
	commitFilePattern = regexp.MustCompile(`^\d+\.json$`)
	definitionPattern = regexp.MustCompile(`"operation"\s*:\s*"(?:CREATE|REPLACE|CLONE)`)
	// partialOverwritePattern matches a commit with the option replaceWhere, which may also define a table.
	partialOverwritePattern = regexp.MustCompile(`"operationParameters"\s*:\s*\{[^}]*"(?:predicate|replace\w+)"`)
)

// discoverTables returns the database's tables that have no record: all of them if name is empty.
func (t *transaction) discoverTables(databaseName, name string) (tables []table) {
	parent, err := t.getDatabase(databaseName)
	parentDirectory, isLocal := ParseLocation(parent.Location)
	if err != nil || !isLocal {
		return nil
	}
	entries, _ := os.ReadDir(parentDirectory)
	for _, entry := range entries {
		key := formatTableKey(databaseName, entry.Name())
		isRequested := name == "" || strings.EqualFold(name, entry.Name())
		if !isRequested || !namePattern.MatchString(entry.Name()) || t.hasRecord(key) {
			continue
		}
		directory := filepath.Join(parentDirectory, entry.Name())
		provider := detectProvider(directory)
		if provider == "" || t.shouldHideTable(databaseName, directory, provider) {
			continue
		}
		delete(t.missingTables, key)
		tables = append(tables, newDiscoveredTable(parent.Name, directory, provider))
	}
	return tables
}

// shouldHideTable reports whether directory holds the files of a table that this process dropped, or may be creating.
// Spark writes a new table's files first, and then fails if the table exists. CREATE TABLE AS sends no write report,
// so it differs from an unreported write by path only in the createTable call that follows.
func (t *transaction) shouldHideTable(databaseName, directory, provider string) bool {
	name := filepath.Base(directory)
	dropTime, isMissing := t.missingTables[formatTableKey(databaseName, name)]
	if !isMissing {
		return false
	}
	commitPath := filepath.Join(directory, successFile)
	if provider == "delta" {
		if commitPath = findLastCommit(directory); commitPath != "" && !mayDefineTable(commitPath) {
			return false
		}
	}
	info, err := os.Stat(commitPath)
	if err != nil || info.ModTime().Before(dropTime) || t.isWriting(databaseName, name) {
		return true
	}
	isWrittenByPath := !info.ModTime().After(t.pathWriteTimes[strings.ToLower(name)])
	return !isWrittenByPath && time.Since(info.ModTime()) < registrationTimeout
}

// newDiscoveredTable follows the layout in which Spark stores a data source table that Hive cannot read.
func newDiscoveredTable(databaseName, directory, provider string) table {
	discovered := table{
		Name: strings.ToLower(filepath.Base(directory)), Database: databaseName, Type: managedTable, IsDiscovered: true,
		Parameters: map[string]string{providerParameter: provider, schemaParameter: emptySchema},
		Storage: storage{
			Columns:      []column{{Name: "col", Type: "array<string>"}},
			Location:     formatLocation(directory),
			InputFormat:  "org.apache.hadoop.mapred.SequenceFileInputFormat",
			OutputFormat: "org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat",
			Serde: serde{
				Library:    "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
				Parameters: map[string]string{pathParameter: formatLocation(directory)},
			},
		},
	}
	if info, err := os.Stat(directory); err == nil {
		discovered.CreateTime = int32(info.ModTime().Unix())
	}
	return discovered
}

// detectProvider returns the data source that wrote directory, or "" if Spark did not write it.
func detectProvider(directory string) (provider string) {
	if info, err := os.Stat(filepath.Join(directory, deltaLogDirectory)); err == nil && info.IsDir() {
		return "delta"
	}
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		switch match := dataFilePattern.FindStringSubmatch(entry.Name()); {
		case match != nil:
			return strings.Replace(match[1], "txt", "text", 1)
		case entry.IsDir() && strings.Contains(entry.Name(), "="):
			if nested := detectProvider(filepath.Join(directory, entry.Name())); nested != "" {
				return nested
			}
		case entry.Name() == stagingDirectory || entry.Name() == successFile:
			// An unfinished or empty write. As a table, it can be overwritten or dropped.
			provider = "parquet"
		}
	}
	return provider
}

// findLastCommit returns the path of the last commit file of the Delta table in directory, or "".
func findLastCommit(directory string) string {
	entries, _ := os.ReadDir(filepath.Join(directory, deltaLogDirectory))
	for _, entry := range slices.Backward(entries) {
		if commitFilePattern.MatchString(entry.Name()) {
			return filepath.Join(directory, deltaLogDirectory, entry.Name())
		}
	}
	return ""
}

// mayDefineTable reports whether the Delta commit at commitPath may have defined its table.
func mayDefineTable(commitPath string) bool {
	commit, _ := os.ReadFile(commitPath)
	isFirst := strings.TrimLeft(filepath.Base(commitPath), "0") == ".json"
	return definitionPattern.Match(commit) || isFirst && partialOverwritePattern.Match(commit)
}

// withSchema adds the schema of a discovered, unpartitioned Parquet table. Spark requires it to append by name.
func (t table) withSchema() table {
	directory, _ := ParseLocation(t.Storage.Location)
	if t.Parameters[providerParameter] != "parquet" {
		return t
	}
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		if dataFilePattern.MatchString(entry.Name()) {
			if schema := readParquetSchema(filepath.Join(directory, entry.Name())); schema != "" {
				// Spark reads every Parquet column as nullable.
				t.Parameters[schemaParameter] = nullableReplacer.Replace(schema)
			}
			break
		}
	}
	return t
}

var nullableReplacer = strings.NewReplacer(`"nullable":false`, `"nullable":true`, `Null":false`, `Null":true`)

// readParquetSchema returns Spark's schema from a Parquet file's footer as JSON, or "".
func readParquetSchema(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	// The file ends with the footer, the footer's length and a magic number.
	var trailer [8]byte
	end, _ := file.Seek(-int64(len(trailer)), io.SeekEnd)
	if _, err := io.ReadFull(file, trailer[:]); err != nil || !bytes.HasSuffix(trailer[:], []byte("PAR1")) {
		return ""
	}
	size := min(int64(binary.LittleEndian.Uint32(trailer[:])), end)
	var footer parquetFooter
	input := thrift.NewTCompactProtocolConf(thrift.NewStreamTransportR(io.NewSectionReader(file, end-size, size)), nil)
	if readValue(context.Background(), input, reflect.ValueOf(&footer).Elem()) != nil {
		return ""
	}
	for _, pair := range footer.Metadata {
		if pair.Key == parquetSchemaKey {
			return pair.Value
		}
	}
	return ""
}

type parquetFooter struct {
	Metadata []parquetKeyValue `thrift:"5"`
}

type parquetKeyValue struct {
	Key   string `thrift:"1"`
	Value string `thrift:"2"`
}
