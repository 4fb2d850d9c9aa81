// Package kernelspec installs and removes the kernelspecs through which Jupyter finds the kernel.
package kernelspec

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// variants are the same kernel with different defaults.
var variants = []struct {
	name, displayName string
	flags             []string
}{
	{"synapse", "Synapse (Python and Spark)", nil},
	{"synapse-spark", "Synapse (Spark first)", []string{"--spark-first"}},
}

type spec struct {
	Argv          []string `json:"argv"`
	DisplayName   string   `json:"display_name"`
	Language      string   `json:"language"`
	InterruptMode string   `json:"interrupt_mode"`
	Metadata      metadata `json:"metadata"`
}

// metadata has no supported_encryption, so that Jupyter does not offer the kernel CurveZMQ keys.
type metadata struct {
	Debugger bool `json:"debugger"`
	// Interpreter is the environment that VS Code activates for the kernel.
	Interpreter struct {
		Path string `json:"path"`
	} `json:"interpreter,omitzero"`
}

// Install writes the kernelspecs under a Jupyter data directory, and returns their directories.
// With python empty, the kernel looks for an interpreter each time it starts.
func Install(dataDir, binary, python string) ([]string, error) {
	var directories []string
	for _, variant := range variants {
		kernelSpec := spec{
			Argv:          []string{binary, "kernel"},
			DisplayName:   variant.displayName,
			Language:      "python",
			InterruptMode: "message",
			Metadata:      metadata{Debugger: true},
		}
		if python != "" {
			kernelSpec.Argv = append(kernelSpec.Argv, "--python", python)
			kernelSpec.Metadata.Interpreter.Path = python
		}
		// As two arguments: VS Code puts quotes around a path with spaces in the = form.
		kernelSpec.Argv = append(append(kernelSpec.Argv, variant.flags...), "--connection-file", "{connection_file}")
		directory := filepath.Join(dataDir, "kernels", variant.name)
		if err := kernelSpec.write(directory); err != nil {
			return nil, err
		}
		directories = append(directories, directory)
	}
	return directories, nil
}

func (s spec) write(directory string) error {
	text, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	if err := checkOwnership(directory); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(directory, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(directory, "kernel.json"), append(text, '\n'), 0o644)
}

// checkOwnership returns an error if directory contains another kernel of the same name.
func checkOwnership(directory string) error {
	text, err := os.ReadFile(filepath.Join(directory, "kernel.json"))
	if err != nil {
		return err
	}
	var found spec
	if json.Unmarshal(text, &found) == nil && (len(found.Argv) < 2 || found.Argv[1] != "kernel") {
		return fmt.Errorf("%s belongs to another kernel (%q); rename or remove it first", directory, found.DisplayName)
	}
	return nil
}

// Uninstall removes the kernelspecs under a Jupyter data directory, and returns the removed directories.
func Uninstall(dataDir string) ([]string, error) {
	var removed []string
	for _, variant := range variants {
		directory := filepath.Join(dataDir, "kernels", variant.name)
		err := checkOwnership(directory)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = os.RemoveAll(directory)
		}
		if err != nil {
			return removed, err
		}
		removed = append(removed, directory)
	}
	return removed, nil
}
