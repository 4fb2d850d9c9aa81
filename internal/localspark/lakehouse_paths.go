package localspark

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// LakehouseRoot is where a hosted pool mounts the default lakehouse.
const LakehouseRoot = "/lakehouse/default"

const (
	pathsFeature   = "lakehouse paths"
	mountsVariable = "SYNAPSE_KERNEL_MOUNTS"
	filesName      = "Files"
	tablesName     = "Tables"
	// defaultSchema is the name of the default database in a Fabric lakehouse that has schemas.
	defaultSchema = "dbo"
)

var lakehousePathPattern = regexp.MustCompile(`/lakehouse\b|\b(?:Files|Tables)[/\\]|["'/](?:Files|Tables)\\?["']`)

// mounts maps a directory that code names to the one that it means. LakehouseFileSystem.java applies it for Spark,
// synapse_lakehouse_paths.py for Python, and resolvePath for the locations that the catalog stores.
type mounts map[string]string

func listMounts(project, workingDirectory, warehouse string) mounts {
	lakehouse := filepath.FromSlash(LakehouseRoot)
	result := mounts{lakehouse: project, project: project, warehouse: warehouse}
	if parent := filepath.Dir(lakehouse); !exists(parent) {
		result[parent] = filepath.Join(project, "lakehouse")
	}
	existingTables, _ := os.ReadDir(filepath.Join(project, tablesName))
	// Spark resolves a table's relative LOCATION against the warehouse.
	for _, root := range []string{lakehouse, project, workingDirectory, warehouse} {
		files, tables := filepath.Join(root, filesName), filepath.Join(root, tablesName)
		// What a job's code directory or the warehouse really contains is not hidden.
		isHiding := func(path string) bool { return root != lakehouse && root != project && exists(path) }
		if !isHiding(files) {
			result[files] = filepath.Join(project, filesName)
		}
		if isHiding(tables) {
			continue
		}
		result[tables] = warehouse
		if !exists(filepath.Join(warehouse, defaultSchema)) && !exists(filepath.Join(warehouse, defaultSchema+".db")) {
			result[filepath.Join(tables, defaultSchema)] = warehouse
		}
		// Otherwise a table with one of these names would match the mounts of the warehouse.
		for _, name := range []string{filesName, tablesName} {
			result[filepath.Join(tables, name)] = filepath.Join(warehouse, strings.ToLower(name))
		}
		for _, entry := range existingTables {
			result[filepath.Join(tables, entry.Name())] = filepath.Join(project, tablesName, entry.Name())
		}
	}
	return result
}

// listSources returns the longest first, so that the first match is the most specific.
func (m mounts) listSources() []string {
	return slices.SortedFunc(maps.Keys(m), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
}

// resolvePath applies the mounts to an absolute path. Under Tables, a database's name stands for its directory.
func (m mounts) resolvePath(path string) string {
	const separator = string(filepath.Separator)
	for _, source := range m.listSources() {
		rest, isMatch := strings.CutPrefix(path+separator, source+separator)
		if !isMatch {
			continue
		}
		child, remainder, _ := strings.Cut(rest, separator)
		database := filepath.Join(m[source], strings.ToLower(child)+".db")
		if filepath.Base(source) == tablesName && !exists(filepath.Join(m[source], child)) && exists(database) {
			return filepath.Join(database, remainder)
		}
		return filepath.Join(m[source], rest)
	}
	return path
}

// ResolvePath returns the real path of an absolute lakehouse path. It returns any other path unchanged.
func (l *Launch) ResolvePath(path string) string { return l.mounts.resolvePath(path) }

// format returns a line for each source and each target.
func (m mounts) format(formatPath func(string) string) string {
	var lines []string
	for _, source := range m.listSources() {
		lines = append(lines, formatPath(source), formatPath(m[source]))
	}
	return strings.Join(lines, "\n")
}

// addLakehousePaths gives Spark the mounts if text has a lakehouse path. Delta Lake requires the same file system,
// whose rename makes its commits safe between processes.
func (l *Launch) addLakehousePaths(ctx context.Context, target *extension, text string) error {
	isRequired := slices.Contains(target.features, deltaFeature) || lakehousePathPattern.MatchString(text)
	if l.isLoaded[pathsFeature] || l.mounts == nil || !isRequired {
		return nil
	}
	jar, err := l.compileJava(ctx, javaClass{name: "LakehouseFileSystem", baseName: nioFileSystem.name})
	target.SystemJars, target.features = append(target.SystemJars, jar), append(target.features, pathsFeature)
	maps.Copy(target.Conf, map[string]string{
		"spark.hadoop.synapse-kernel.mounts":           l.mounts.format(formatURIPath),
		"spark.hadoop.fs.file.impl":                    "synapsekernel.LakehouseFileSystem",
		"spark.hadoop.fs.AbstractFileSystem.file.impl": "synapsekernel.LakehouseFileSystem$Context",
		// The cache already holds the standard file system.
		"spark.hadoop.fs.file.impl.disable.cache": "true",
	})
	return err
}
