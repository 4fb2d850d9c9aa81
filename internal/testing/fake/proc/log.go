package proc

import (
	"bytes"
	"slices"
	"sync"
)

// Log is a ring buffer of the most recent lines written to it.
type Log struct {
	mu       sync.Mutex
	maxLines int
	lines    []string
	partial  []byte
}

func (l *Log) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for line := range bytes.Lines(data) {
		text, complete := bytes.CutSuffix(line, []byte("\n"))
		l.partial = append(l.partial, text...)
		if complete {
			l.lines, l.partial = append(l.lines, string(l.partial)), nil
		}
	}
	l.lines = l.lines[max(len(l.lines)-l.maxLines, 0):]
	return len(data), nil
}

// Lines returns the retained complete lines, oldest first.
func (l *Log) Lines() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lines)
}
