// Package interpreter selects the Python interpreter for local cells and the local pool.
package interpreter

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// PythonVariable names the Python of the kernel, for the kernel and all that it starts.
const PythonVariable = "SYNAPSE_KERNEL_PYTHON"

const selectPythonHint = "Select another Python with `synapse-kernel install --python PATH`"

// FindPython returns the Python for local cells and local Spark: the one named by flag, else by
// PythonVariable, else the one that `install` recorded, else the result of DiscoverPython.
func FindPython(flag string) (string, error) {
	return DiscoverPython(cmp.Or(flag, os.Getenv(PythonVariable), readRecordedPython()))
}

// DiscoverPython returns the Python named by flag, else by PythonVariable, else the one beside this
// program, as in a virtual environment, else the one on PATH.
// Symbolic links are not resolved, because a virtual environment's Python is one.
func DiscoverPython(flag string) (string, error) {
	if named := cmp.Or(flag, os.Getenv(PythonVariable)); named != "" {
		path, err := exec.LookPath(named)
		if err != nil {
			return "", fmt.Errorf("the Python %s cannot be run: %w\n%s", named, errors.Unwrap(err), selectPythonHint)
		}
		return filepath.Abs(path)
	}
	var candidates []string
	if self, err := os.Executable(); err == nil {
		directory := filepath.Dir(self)
		candidates = []string{filepath.Join(directory, "python3"), filepath.Join(directory, "python")}
		// Outside a virtual environment, Windows installs scripts one directory below Python.
		if filepath.Base(directory) == "Scripts" {
			candidates = append(candidates, filepath.Join(directory, "..", "python"))
		}
	}
	// On Windows, python3 is usually an alias that opens the Microsoft Store.
	if runtime.GOOS == "windows" {
		candidates = append(candidates, "python")
	}
	for _, candidate := range append(candidates, "python3", "python") {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", errors.New("no Python was found on PATH. Install Python 3.11 or later.\n" + selectPythonHint)
}
