package modules

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"synapsekernel/internal/export/program"
	"synapsekernel/internal/export/reader"
	"synapsekernel/internal/export/values"
)

// Finder locates the user's modules.
type Finder struct {
	*reader.Notebook
	searchPath []string
	isImported map[string]bool // by the path of the module or package
}

// NewFinder searches the notebook's directory, and each constant directory that a cell adds to sys.path.
func NewFinder(notebook *reader.Notebook) *Finder {
	f := &Finder{notebook, []string{string(notebook.Directory)}, map[string]bool{}}
	evaluator := values.NewEvaluator(notebook.Program)
	evaluator.Expand = values.ExpandPathCall
	for _, call := range notebook.Program.Nodes("Call") {
		if name := call.Callee(); name != "insert" && name != "append" || call.Receiver().Dotted() != "sys.path" {
			continue
		}
		path := evaluator.Evaluate(call.Argument(len(call.List("args")) - 1))
		if values.IsKnown(path) && !slices.Contains(f.searchPath, f.Directory.Resolve(path)) {
			f.searchPath = append(f.searchPath, f.Directory.Resolve(path))
		}
	}
	for _, alias := range notebook.Program.Nodes("alias") {
		f.isImported[f.findModule(alias.ImportedModule())] = true
	}
	for _, addition := range notebook.Additions {
		f.isImported[addition.Path] = true
	}
	return f
}

// IsUserModule reports whether importing module loads a file of the user's.
func (f *Finder) IsUserModule(module string) bool { return f.findModule(module) != "" }

// WritesModule reports whether step is a %%writefile cell whose text the job ships as a module.
func (f *Finder) WritesModule(step *program.Step) bool {
	call := step.Tree.Get("body").Get("value")
	return call.Root() == program.Symbol("Path") && f.isImported[f.Directory.Resolve(call.Receiver().StringContent())]
}

// findModule returns the file or directory of the top-level package of module, or "".
// A directory of data that is named like a library is not a package.
func (f *Finder) findModule(module string) string {
	top, _, _ := strings.Cut(module, ".")
	for _, directory := range f.searchPath {
		base, full := filepath.Join(directory, top), filepath.Join(directory, strings.ReplaceAll(module, ".", "/"))
		switch {
		case top == "":
		case f.exists(base+".py") && !f.exists(filepath.Join(base, "__init__.py")):
			return base + ".py"
		case f.exists(filepath.Join(base, "__init__.py")), f.exists(full + ".py"), f.exists(full + "/__init__.py"):
			return base
		}
	}
	return ""
}

func (f *Finder) exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil || f.Written[path] != nil
}
