package magics

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"synapsekernel/internal/cell"
	"synapsekernel/internal/notebook"
	"synapsekernel/internal/protocol"
)

type streamWriter struct {
	notebook Notebook
	stream   string
}

func (w streamWriter) Write(text []byte) (int, error) {
	w.notebook.Emit(protocol.TextEvent{Stream: w.stream, Text: bytes.Clone(text)})
	return len(text), nil
}

// NewDisplay returns a function that displays a text in place of the one that it last displayed.
func (w streamWriter) NewDisplay() func(text string) {
	id, isDisplayed := rand.Text(), false
	return func(text string) {
		encoded, _ := json.Marshal(text) // Any string can be encoded.
		data := protocol.Bundle{"text/plain": encoded}
		w.notebook.Emit(protocol.DisplayEvent{ID: id, Update: isDisplayed, Data: data})
		isDisplayed = true
	}
}

func (in *invocation) runCommandLine(ctx context.Context, command cell.Command) error {
	stdout, stderr := streamWriter{in.notebook, "stdout"}, streamWriter{in.notebook, "stderr"}
	return in.options.RunCommandLine(ctx, append([]string{string(command.Verb)}, command.Args...), stdout, stderr)
}

func (in *invocation) exportNotebook(ctx context.Context, command cell.Command) error {
	args := command.Args
	if slices.Contains(args, "-h") || slices.Contains(args, "--help") {
		return in.runCommandLine(ctx, cell.Command{Verb: cell.Export, Args: []string{"--help"}})
	}
	history, err := in.notebook.GetHistory()
	if err != nil {
		return err
	}
	// Jupyter may give a path relative to the server's directory, but starts the kernel in the notebook's.
	ownPath := history.Path
	if !filepath.IsAbs(ownPath) {
		ownPath = filepath.Base(ownPath)
	}
	paths := slices.DeleteFunc(slices.Clone(args), func(argument string) bool {
		return !notebook.IsNotebookPath(argument)
	})
	if len(paths) == 0 && notebook.IsNotebookPath(ownPath) {
		paths, args = []string{ownPath}, append([]string{ownPath}, args...)
	} else if len(paths) == 0 {
		return usageError{errors.New(
			"this front end does not report the notebook's file; name it: %synapse export NOTEBOOK.ipynb -o DIR")}
	}
	ownFile, ownErr := os.Stat(ownPath)
	for _, path := range paths {
		path = notebook.Locate(path)
		file, err := os.Stat(path)
		if err != nil {
			return fmt.Errorf("save the notebook, or name its file: %w", err)
		}
		mayBeOwn := len(paths) == 1 && (history.Path == "" || ownErr != nil)
		if mayBeOwn || ownErr == nil && os.SameFile(file, ownFile) {
			if err := checkSaved(path, file.ModTime(), history); err != nil {
				return err
			}
		}
		in.printf("Exporting %s, as saved at %s.", path, file.ModTime().Format(time.DateTime))
	}
	return in.runCommandLine(ctx, cell.Command{Verb: cell.Export, Args: args})
}

// checkSaved rejects a file that lacks a cell which ran after savedAt.
func checkSaved(path string, savedAt time.Time, history History) error {
	file, err := notebook.Read(path)
	if err != nil {
		return err
	}
	isSaved := map[string]bool{}
	for _, saved := range file.Cells {
		isSaved[strings.TrimSpace(saved.Source)] = true
	}
	for source, runTime := range history.RunTimes {
		source = strings.TrimSpace(strings.ReplaceAll(source, "\r\n", "\n"))
		if runTime.After(savedAt) && !isSaved[source] && affectsExport(source) && !cell.IsInjectedParameters(source) {
			return fmt.Errorf("%s is older than a cell that ran (%.60q), so the job would lack it; "+
				"save the notebook, and export again", path, source)
		}
	}
	return nil
}

func affectsExport(source string) bool {
	return slices.ContainsFunc(strings.Split(source, "\n"), func(text string) bool {
		if line, isMagic := cell.CutLineMagic(text); isMagic {
			return cell.LineVerb(line).ExportRule() != cell.ExportIgnored
		}
		return !cell.HasOnlyComments(text)
	})
}
