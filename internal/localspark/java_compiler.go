package localspark

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A javaClass is an embedded class in the package synapsekernel.
type javaClass struct {
	name string
	// baseName is its superclass, if that is embedded too. The jar then holds both.
	baseName string
	// service is the type as whose provider the jar registers it, if any.
	service string
}

func (c javaClass) listSources() []string {
	names := []string{"java/" + c.name + ".java"}
	if c.baseName != "" {
		names = append(names, "java/"+c.baseName+".java")
	}
	return names
}

// compileJava compiles class against Spark's jars and extraJars, and returns the path of its jar.
// It reuses the jar in the user's cache, since the compiler's JVM takes about a second.
func (l *Launch) compileJava(ctx context.Context, class javaClass, extraJars ...string) (string, error) {
	key := fmt.Appendln(nil, class, l.Home, l.SparkVersion, l.HadoopVersion, extraJars)
	for _, name := range class.listSources() {
		key = append(key, readSource(name)...)
	}
	digest := sha256.Sum256(key)
	cache, cacheErr := os.UserCacheDir()
	cachedPath := filepath.Join(cache, "synapse-kernel", "classes", fmt.Sprintf("%s-%.8x.jar", class.name, digest))
	jar, err := os.ReadFile(cachedPath)
	if cacheErr != nil || err != nil || !isCompleteJar(jar) {
		if jar, err = l.runCompiler(ctx, class, extraJars); err != nil {
			return "", err
		}
		if cacheErr == nil {
			cacheErr = errors.Join(os.MkdirAll(filepath.Dir(cachedPath), 0o700), os.WriteFile(cachedPath, jar, 0o600))
		}
		slog.DebugContext(ctx, "compiled a class", "name", class.name, "cache error", cacheErr)
	}
	// Spark reads a copy, which neither another process nor the removal of the cache can change.
	path := filepath.Join(l.confDirectory, class.name+".jar")
	return path, os.WriteFile(path, jar, 0o600)
}

// isCompleteJar reports whether every member of jar matches its checksum.
func isCompleteJar(jar []byte) bool {
	archive, err := zip.NewReader(bytes.NewReader(jar), int64(len(jar)))
	return err == nil && !slices.ContainsFunc(archive.File, func(member *zip.File) bool {
		_, err := fs.ReadFile(archive, member.Name)
		return err != nil && !member.FileInfo().IsDir()
	})
}

// runCompiler returns the content of the class's jar. It uses Janino, the compiler that Spark includes, so it
// requires no JDK and matches the installed Hadoop.
func (l *Launch) runCompiler(ctx context.Context, class javaClass, extraJars []string) ([]byte, error) {
	outputDirectory := filepath.Join(l.confDirectory, "java", class.name)
	serviceDirectory := filepath.Join(outputDirectory, "META-INF", "services")
	err := os.MkdirAll(serviceDirectory, 0o700)
	if err == nil && class.service != "" {
		err = os.WriteFile(filepath.Join(serviceDirectory, class.service), []byte("synapsekernel."+class.name), 0o600)
	}
	if err != nil {
		return nil, err
	}
	const separator = string(filepath.ListSeparator)
	compiler := exec.CommandContext(ctx, l.Java, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-cp", l.locateJar("janino")+separator+l.locateJar("commons-compiler"),
		"org.codehaus.commons.compiler.samples.CompilerDemo", "-extdirs", filepath.Join(l.Home, "jars"),
		"-classpath", strings.Join(append([]string{outputDirectory}, extraJars...), separator),
		"-d", outputDirectory)
	for _, name := range class.listSources() {
		sourcePath, err := l.extractSource(name)
		if err != nil {
			return nil, err
		}
		compiler.Args = append(compiler.Args, sourcePath)
	}
	if output, err := compiler.CombinedOutput(); err != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("compiling %s for Spark %s: %w\n%s",
			class.name, l.SparkVersion, err, output))
	}
	var jar bytes.Buffer
	archive := zip.NewWriter(&jar)
	err = errors.Join(archive.AddFS(os.DirFS(outputDirectory)), archive.Close())
	return jar.Bytes(), err
}
