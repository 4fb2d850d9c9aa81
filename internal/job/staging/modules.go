package staging

import (
	"archive/zip"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"synapsekernel/internal/fileset"
	"synapsekernel/internal/job/spec"
)

// ModuleArchiveName is the file name for the result of ZipModules.
const ModuleArchiveName = "job_code.zip"

// The zip is built in memory, and every executor fetches it.
const maxModuleBytes = 300 << 20

// listImplicitFiles returns the files of the code directory that are neither the entry file nor a dependency.
func (a *Area) listImplicitFiles() []fileset.File {
	isExplicit := map[string]bool{a.Step.Entry.File: true, ".amlignore": true, ".gitignore": true}
	for _, name := range slices.Concat(a.Step.PyFiles, a.Step.Jars, a.Step.Files, a.Step.Archives) {
		// A module in a package must also be importable under its package's name.
		if name, _ := spec.SplitAlias(name); !isModule(name) || !strings.Contains(name, "/") {
			isExplicit[name] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(a.code.Files), func(file fileset.File) bool { return isExplicit[file.Name] })
}

func isModule(name string) bool { return strings.HasSuffix(name, ".py") }

// ZipModules zips the implicit files, so that the driver and the executors can import the modules in the code
// directory and in the entry file's directory. It returns nil if there are none.
func (a *Area) ZipModules() ([]byte, error) {
	if a.code == nil || a.Step.Entry.ClassName != "" {
		return nil, nil
	}
	files := a.listImplicitFiles()
	if !slices.ContainsFunc(files, func(file fileset.File) bool { return isModule(file.Name) }) {
		return nil, nil
	}
	var size int64
	for _, file := range files {
		size += file.Size
	}
	if size > maxModuleBytes {
		return nil, fmt.Errorf("%s contains %d MB, and the limit for code is %d MB: "+
			"list its data in .amlignore, and pass it as an input", a.Step.Code, size>>20, maxModuleBytes>>20)
	}
	members, entrySiblings := map[string][]byte{}, map[string][]byte{}
	for _, file := range files {
		content, err := os.ReadFile(file.Path)
		if err != nil {
			return nil, err
		}
		members[file.Name] = content
		if relativeName, ok := strings.CutPrefix(file.Name, path.Dir(a.Step.Entry.File)+"/"); ok {
			entrySiblings[relativeName] = content
		}
	}
	maps.Copy(members, entrySiblings) // As on sys.path, the entry file's directory takes precedence.
	return fileset.Zip(members, zip.Deflate), nil
}
