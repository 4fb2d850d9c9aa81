package program

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The cell tags that decide whether a cell is in the job.
const (
	IncludeTag = "export"
	ExcludeTag = "no-export"
)

// RewriteHint ends the error for a cell that a job cannot run.
const RewriteHint = "rewrite the cell, or tag it " + ExcludeTag

// Location is a position in the notebook, or in a file that it uses. The zero value is the whole notebook.
type Location struct {
	File       string // empty for the notebook itself
	Cell, Line int    // from 1; 0 if not applicable
}

func (l Location) String() string {
	var parts []string
	if l.File != "" {
		parts = append(parts, l.File)
	}
	if l.Cell > 0 {
		parts = append(parts, "cell "+strconv.Itoa(l.Cell))
	}
	if l.Line > 0 {
		parts = append(parts, "line "+strconv.Itoa(l.Line))
	}
	return strings.Join(parts, ", ")
}

// AddLines returns the location count lines further down.
func (l Location) AddLines(count int) Location { return Location{l.File, l.Cell, l.Line + count} }

// WithoutLine returns the location of the whole cell.
func (l Location) WithoutLine() Location { return Location{File: l.File, Cell: l.Cell} }

// Severity classifies a diagnostic.
type Severity int

// The severities. Only Error stops the export.
const (
	Error Severity = iota
	Warning
	Note
	Omitted // code that is not in the job
)

type diagnostic struct {
	at      Location
	message string
}

// Report collects the diagnostics of all passes. A message must not quote code, which may contain a secret.
type Report struct{ diagnostics [Omitted + 1][]diagnostic }

// Add records a diagnostic.
func (r *Report) Add(severity Severity, at Location, format string, args ...any) {
	r.diagnostics[severity] = append(r.diagnostics[severity], diagnostic{at, fmt.Sprintf(format, args...)})
}

// Reject records an Error.
func (r *Report) Reject(at Location, format string, args ...any) { r.Add(Error, at, format, args...) }

// Warn records a Warning.
func (r *Report) Warn(at Location, format string, args ...any) { r.Add(Warning, at, format, args...) }

// Note records a Note about the whole notebook.
func (r *Report) Note(format string, args ...any) { r.Add(Note, Location{}, format, args...) }

// List returns the distinct messages of one severity, ordered by location.
func (r *Report) List(severity Severity) []string {
	selected := slices.SortedFunc(slices.Values(r.diagnostics[severity]), func(a, b diagnostic) int {
		return cmp.Or(cmp.Compare(a.at.File, b.at.File), a.at.Cell-b.at.Cell, a.at.Line-b.at.Line,
			cmp.Compare(a.message, b.message))
	})
	var messages []string
	for _, d := range slices.Compact(selected) {
		messages = append(messages, strings.TrimPrefix(d.at.String()+": ", ": ")+d.message)
	}
	return messages
}

// Err returns the first errors, one to a line, or nil if there is none.
func (r *Report) Err() error {
	const maxCount = 20
	messages := r.List(Error)
	if len(messages) == 0 {
		return nil
	}
	if len(messages) > maxCount {
		messages = append(messages[:maxCount], fmt.Sprintf("and %d more", len(messages)-maxCount))
	}
	return errors.New("  " + strings.Join(messages, "\n  "))
}
