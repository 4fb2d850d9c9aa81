// Package modules is the pass that collects the user's modules and other files that the job needs.
package modules

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"synapsekernel/internal/cell"
	"synapsekernel/internal/export/program"
	"synapsekernel/internal/fileset"
	"synapsekernel/internal/python/syntax"
	"synapsekernel/internal/textfile"
)

// The job's directory is meant for git, and every executor fetches its modules.
const maxBundleBytes = 100 << 20

// The conf keys for a job's dependencies. A job file has a list of its own for each.
const (
	PyFiles  = "spark.submit.pyFiles"
	Jars     = "spark.jars"
	Files    = "spark.files"
	Archives = "spark.archives"
)

// Bundle is the user's files that go into the job's source directory.
type Bundle struct {
	Files   map[string][]byte   // by name
	Lists   map[string][]string // by the conf keys above
	Sources map[string][]byte   // each file before it is zipped, by its name for messages
	Code    *program.Program    // a step for each Python file
	// ModulePaths has an entry for each top-level module that the job imports; the path is empty for a library.
	ModulePaths map[string]string
}

type collector struct {
	*Finder
	*Bundle
	parser          *syntax.Parser
	report          *program.Report
	sourceDirectory string
	byteCount       int64
}

// Collect returns the modules that code imports or adds, those that they import, and the local files in conf.
// They will be written to sourceDirectory.
func (f *Finder) Collect(
	code *program.Program, conf map[string]string, sourceDirectory string,
	parser *syntax.Parser, report *program.Report,
) *Bundle {
	c := collector{Finder: f, parser: parser, report: report, sourceDirectory: sourceDirectory, Bundle: &Bundle{
		map[string][]byte{}, map[string][]string{}, map[string][]byte{}, program.New(), map[string]string{},
	}}
	for _, addition := range c.Additions {
		c.addModule(addition.Path, addition.At)
	}
	for _, step := range code.Steps {
		c.addImports(step)
	}
	for _, key := range []string{PyFiles, Jars, Files, Archives} {
		for entry := range strings.SplitSeq(conf[key], ",") {
			c.addConfEntry(key, strings.TrimSpace(entry))
		}
	}
	for step, call := range code.Nodes("Call") {
		for _, name := range listWrittenFiles(call) {
			// The text of a %%writefile cell is what the job ships.
			if c.Sources[path.Clean(name)] != nil && call.Root() != program.Symbol("Path") {
				report.Reject(step.Locate(call), "this writes %s, but the job has a copy that is made now: "+
					"write it with %%%%writefile, or tag the cell %s", name, program.ExcludeTag)
			}
		}
	}
	return c.Bundle
}

var (
	copyCalls      = program.NewSet("copy copy2 copyfile move urlretrieve")
	writingCommand = regexp.MustCompile(`(?m)(?:\b(?:cp|mv|sed -i|patch)\b[^;|&\n]*\s|>+\s*|\s-[oO]\s*|` +
		`\b(?:wget|curl)\b[^;|&\n]*/)([^\s;|&]+)`)
)

// listWrittenFiles returns the constant paths that a call or its shell command writes.
func listWrittenFiles(call *syntax.Node) (names []string) {
	switch name := strings.TrimPrefix(call.Callee(), program.SymbolPrefix); {
	case name == "write_text" || name == "write_bytes",
		name == "open" && strings.ContainsAny(call.Argument(1, "mode").StringContent(), "wax"):
		names = append(names, cmp.Or(call.Receiver(), call.Argument(0)).StringContent())
	case copyCalls[name]:
		names = append(names, call.Argument(1, "dst", "filename").StringContent())
	case strings.HasSuffix(name, "_shell") || name == "check_call" || name == "system":
		for _, match := range writingCommand.FindAllStringSubmatch(call.StringContent(), -1) {
			names = append(names, match[1])
		}
	}
	return names
}

func (c *collector) addImports(step *program.Step) {
	for alias := range step.Walk() {
		if !alias.Is("alias") {
			continue
		}
		module := alias.ImportedModule()
		top, _, _ := strings.Cut(module, ".")
		// `from directory import module` works without an __init__.py.
		file := cmp.Or(c.ModulePaths[top], c.findModule(module), c.findModule(module+"."+alias.Text))
		if file == "" {
			c.ModulePaths[top] = ""
		} else {
			c.addModule(file, step.Locate(alias))
		}
	}
}

// addModule adds a module as it is, and a package as a zip, which is the form that Spark's executors accept.
func (c *collector) addModule(file string, at program.Location) {
	base, describe := filepath.Base(file), c.Directory.Describe
	name := strings.TrimSuffix(base, ".py")
	info, err := os.Stat(file)
	isDirectory := err == nil && info.IsDir()
	isInside := func(inner, outer string) bool { return strings.HasPrefix(inner+"/", outer+"/") }
	source, output := filepath.ToSlash(file), filepath.ToSlash(c.sourceDirectory)
	switch other := c.ModulePaths[name]; {
	case other == file:
	case other != "":
		c.report.Reject(at, "%s and %s are both imported as %s: keep one", describe(other), describe(file), name)
	case !c.exists(file):
		c.report.Reject(at, "there is no %s to add", describe(file))
	case !cell.IsName(name) || isDirectory != (name == base):
		c.report.Reject(at, "%s cannot be imported: add a .py file or a package's directory, "+
			"with a name that Python allows", base)
	case isInside(source, output) || isInside(output, source):
		c.report.Reject(at, "%s would be both the job's source and its copy: export elsewhere", describe(file))
	case isDirectory:
		c.ModulePaths[name] = file
		c.addPackage(file, at)
	default:
		c.ModulePaths[name] = file
		c.addFile(PyFiles, base, c.readFile(file, at))
	}
}

func (c *collector) addPackage(directory string, at program.Location) {
	listing, err := fileset.List(directory)
	if err != nil {
		c.report.Reject(at, "%v", err)
		return
	}
	for _, name := range listing.Credentials {
		c.report.Warn(at, "%s/%s is left out, since such files hold credentials", c.Directory.Describe(directory), name)
	}
	members := map[string][]byte{}
	for _, member := range listing.Files {
		members[filepath.Base(directory)+"/"+member.Name] = c.readFile(member.Path, at)
	}
	c.addFile(PyFiles, filepath.Base(directory)+".zip", fileset.Zip(members, zip.Store))
}

func (c *collector) addConfEntry(key, entry string) {
	name, _, _ := strings.Cut(entry, "#")
	switch file := c.Directory.Resolve(name); {
	case entry == "":
	case strings.Index(entry, ":") > 1: // A URI, and not a Windows drive.
		c.Lists[key] = append(c.Lists[key], entry)
	case !c.exists(file):
		c.report.Reject(c.Session.StartedAt, "%s names %s, which is not on this machine: "+
			"write it as a URI, such as local:///opt/x.jar", key, name)
	default:
		c.ModulePaths[strings.TrimSuffix(filepath.Base(file), ".py")] = file
		c.addFile(key, filepath.Base(file)+entry[len(name):], c.readFile(file, c.Session.StartedAt))
	}
}

func (c *collector) addFile(key, entry string, content []byte) {
	name, _, _ := strings.Cut(entry, "#")
	if other, isAdded := c.Files[name]; isAdded && !bytes.Equal(other, content) {
		c.report.Reject(c.Session.StartedAt, "two files of the job are named %s: rename one", name)
	}
	c.Files[name] = content
	if !slices.Contains(c.Lists[key], entry) {
		c.Lists[key] = append(c.Lists[key], entry)
	}
}

// readFile also adds what a Python file imports.
func (c *collector) readFile(file string, at program.Location) []byte {
	if info, err := os.Stat(file); err == nil {
		c.byteCount += info.Size()
	}
	if c.byteCount > maxBundleBytes {
		c.report.Reject(at, "the files to ship are over %d MiB: list a package's data in its .amlignore, "+
			"and name large jars by URI", maxBundleBytes>>20)
		return nil
	}
	name, isPython, read := c.Directory.Describe(file), strings.HasSuffix(file, ".py"), os.ReadFile
	if isPython {
		read = textfile.Read
	}
	content, err := read(file)
	for i, writer := range c.Written[file] {
		if i > 0 && writer.Content != string(content) {
			c.report.Reject(writer.At, "this replaces %s, but the job has one copy of it: keep one of its cells", name)
		}
		content, err = []byte(writer.Content), nil
	}
	if err != nil {
		c.report.Reject(at, "%v", err)
		return nil
	}
	c.Sources[name] = content
	if !isPython {
		return content
	}
	content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	tree, err := c.parser.Parse(string(content))
	if syntaxError, ok := errors.AsType[*syntax.SyntaxError](err); ok {
		c.report.Warn(program.Location{File: name, Line: syntaxError.Line}, "Python cannot parse this: %v", err)
	} else if err != nil {
		c.report.Reject(at, "%v", err)
	} else {
		step := program.NewCode(program.Location{File: name, Line: 1}, program.Spark, string(content), tree)
		c.Code.Append(step)
		c.addImports(step)
	}
	return content
}
