package validation

import (
	"maps"
	"slices"
	"strings"

	"synapsekernel/internal/export/credentials"
	"synapsekernel/internal/export/program"
	"synapsekernel/internal/python/syntax"
	"synapsekernel/internal/secret"
)

// CheckSecrets rejects each secret that would reach the job's directory, without quoting it.
func CheckSecrets(input Input, report *program.Report) {
	reject := func(at program.Location, subject, key, hint string) {
		if credentials.IsStorageKey(key) {
			hint = "export with --use-identity, so that the job authenticates as its identity"
		}
		report.Reject(at, "%s holds a secret: %s; if it is none, give --allow-secrets", subject, hint)
	}
	const codeHint = "read it when the job runs, from a key vault or with os.environ"
	for key, value := range input.Settings.Conf {
		if secret.IsInEntry(key, value) {
			reject(input.Notebook.Session.StartedAt, "the conf "+key, key, "put it under conf_env in the pool's entry")
		}
	}
	files := maps.Clone(input.Bundle.Sources)
	if conda := input.Settings.CondaFile; conda != "" {
		files[input.Notebook.Directory.Describe(conda)] = []byte(input.Settings.Environment.Conda)
	}
	for name, content := range files {
		for _, finding := range secret.FindInFile(name, string(content)) {
			line := 1 + strings.Count(string(content[:finding.Start]), "\n")
			reject(program.Location{File: name, Line: line}, "this line", "", codeHint)
		}
	}
	// The detector also reads the removed code, which may be all that identifies a remaining value as a secret.
	sources := make([]string, len(input.Code.Steps))
	for i, step := range input.Code.Steps {
		sources[i] = step.Source
	}
	for _, finding := range secret.FindInPython(sources...) {
		step := input.Code.Steps[finding.Index]
		isDeleted := func(edit syntax.Edit) bool { return edit.Start <= finding.Start && finding.End <= edit.End }
		if slices.ContainsFunc(syntax.DeleteNodes(step.Source, step.Removed), isDeleted) {
			continue
		}
		lineOffset := strings.Count(step.Source[:finding.Start], "\n")
		if step.IsGenerated {
			lineOffset = max(0, lineOffset-1) // A multi-line statement starts below its opening quotes.
		}
		reject(step.At.AddLines(lineOffset), "this line", finding.Key, codeHint)
	}
}
