// Package notebooktest builds notebooks from text, and reads them as export does.
package notebooktest

import (
	"encoding/json/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"synapsekernel/internal/export/modules"
	"synapsekernel/internal/export/program"
	"synapsekernel/internal/export/reader"
	"synapsekernel/internal/export/validation"
	"synapsekernel/internal/notebook"
	"synapsekernel/internal/python/syntax"
)

var cellHeader = regexp.MustCompile(`(?m)^---(.*)\n`)

// Encode returns the JSON of a notebook in which a line `--- TAG...` begins each cell. The tag markdown sets the cell's
// type, count=N its execution count, spark=VERSION the saved output of a start, and kernel=NAME the notebook's kernel.
func Encode(text string) []byte {
	type object = map[string]any
	var cells []object
	kernel, headers := "synapse", cellHeader.FindAllStringSubmatch(text, -1)
	for i, source := range cellHeader.Split(text, -1)[1:] {
		tags := strings.Fields(headers[i][1])
		cell := object{"cell_type": "code", "source": strings.TrimSuffix(source, "\n")}
		cell["metadata"] = object{"tags": tags}
		for _, tag := range tags {
			switch key, value, _ := strings.Cut(tag, "="); key {
			case "markdown":
				cell["cell_type"] = key
			case "count":
				cell["execution_count"], _ = strconv.Atoi(value)
			case "kernel":
				kernel = value
			case "spark":
				session := object{"spark_version": value, "time_zone": "Europe/Warsaw", "pool_type": "local"}
				session["ansi"] = value >= "4"
				cell["outputs"] = []object{{"metadata": object{"synapse_kernel": session}}}
			}
		}
		cells = append(cells, cell)
	}
	metadata := object{"kernelspec": object{"name": kernel}}
	encoded, _ := json.Marshal(object{"nbformat": 4, "cells": cells, "metadata": metadata})
	return encoded
}

// FindPython returns the interpreter behind python3, since a version manager's shim is slow to start.
var FindPython = sync.OnceValue(func() string {
	path, err := exec.Command("python3", "-c", "import sys; print(sys.executable)").Output()
	if err != nil {
		return "python3"
	}
	return strings.TrimSpace(string(path))
})

// Write writes text as a.ipynb in a new directory, with files as pairs of a name and a text, and returns its path.
func Write(t *testing.T, text string, files ...string) string {
	t.Helper()
	directory := t.TempDir()
	files = append([]string{"a.ipynb", text}, files...)
	for i := 0; i < len(files); i += 2 {
		path, content := filepath.Join(directory, files[i]), []byte(files[i+1])
		if notebook.IsNotebookPath(path) {
			content = Encode(files[i+1])
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(directory, "a.ipynb")
}

// Fixture is a notebook after export's first pass. Its Code is the whole program, and its Bundle is empty.
type Fixture struct {
	validation.Input
	Parser *syntax.Parser
	Report *program.Report
}

// Read calls Write, and runs export's first pass on the notebook.
func Read(t *testing.T, text string, files ...string) Fixture {
	t.Helper()
	path, report := Write(t, text, files...), &program.Report{}
	parser, err := syntax.Start(t.Context(), FindPython())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(parser.Close)
	source, err := notebook.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	cells, err := reader.Read(source, notebook.Directory(filepath.Dir(path)), parser, report)
	if err != nil {
		t.Fatal(err)
	}
	input := validation.Input{Notebook: cells, Code: cells.Program, Bundle: &modules.Bundle{Code: program.New()}}
	return Fixture{input, parser, report}
}

// Format returns the code of each step after edits, and each transfer as `push NAME` or `pull NAME`, joined by " | ".
func Format(code *program.Program, edits syntax.Edits) string {
	var steps []string
	for _, step := range code.Steps {
		source := syntax.ApplyEdits(step.Source, syntax.DeleteNodes(step.Source, step.Removed), edits[step.Tree])
		if verb := map[program.Kind]string{program.Push: "push ", program.Pull: "pull "}[step.Kind]; verb != "" {
			source = verb + step.To
		}
		steps = append(steps, strings.TrimSpace(strings.ReplaceAll(source, program.SymbolPrefix, "")))
	}
	return strings.Join(steps, " | ")
}

// RequireMessage fails unless a diagnostic of severity contains expected. If expected is empty, there must be none.
func RequireMessage(t *testing.T, report *program.Report, severity program.Severity, expected string) {
	t.Helper()
	actual := strings.Join(report.List(severity), "\n")
	if !strings.Contains(actual, expected) || expected == "" && actual != "" {
		t.Errorf("got the diagnostics %q, expected %q", actual, expected)
	}
}
