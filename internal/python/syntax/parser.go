// Package syntax reads Python with Python's own parser, and resolves the names that it uses.
package syntax

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"os/exec"
	"strings"

	"encoding/json/jsontext"
	"encoding/json/v2"
)

//go:embed dump.py
var dumpProgram string

// SyntaxError is Python's error for a source. It never quotes the source.
type SyntaxError struct {
	Line    int
	Message string
}

func (e *SyntaxError) Error() string { return e.Message }

// Parser is one Python process that parses any number of sources.
type Parser struct {
	process  *exec.Cmd
	requests io.WriteCloser
	replies  *jsontext.Decoder
	stderr   bytes.Buffer
	reports  map[string]report
}

type report struct {
	Rows  rows   `json:"rows"`
	Error string `json:"error"`
	Line  int    `json:"line"`
}

// Start returns at once, so that Python starts up while the caller reads its files.
func Start(ctx context.Context, python string) (*Parser, error) {
	// Isolated and without site, so that no code of the user's is imported.
	process := exec.CommandContext(ctx, python, "-I", "-S", "-c", dumpProgram)
	parser := &Parser{process: process, reports: map[string]report{}}
	parser.process.Stderr = &parser.stderr
	var err error
	parser.requests, err = process.StdinPipe()
	if err != nil {
		return nil, err
	}
	replies, err := parser.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	parser.replies = jsontext.NewDecoder(replies, jsontext.AllowInvalidUTF8(true))
	if err := parser.process.Start(); err != nil {
		return nil, fmt.Errorf("cannot start Python to read the notebook's code: %w", err)
	}
	return parser, nil
}

// Close ends the process.
func (p *Parser) Close() {
	_ = p.process.Process.Kill()
	_ = p.process.Wait()
}

// Prefetch parses many sources in one exchange, for later calls of Parse.
func (p *Parser) Prefetch(sources []string) error {
	request, err := json.Marshal(sources, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	var reports []report
	_, err = p.requests.Write(append(request, '\n'))
	if err == nil {
		err = json.UnmarshalDecode(p.replies, &reports)
	}
	if err != nil || len(reports) != len(sources) {
		p.Close()
		return fmt.Errorf("%s could not parse the code, which requires Python 3.11 or newer: %s",
			p.process.Path, strings.TrimSpace(p.stderr.String()))
	}
	for i, source := range sources {
		p.reports[source] = reports[i]
	}
	return nil
}

// Parse returns a new tree for source, whose line ends must be LF. An IPython magic is a
// node of kind Magic. Code that Python rejects gives a *SyntaxError.
func (p *Parser) Parse(source string) (*Node, error) {
	if _, known := p.reports[source]; !known {
		if err := p.Prefetch([]string{source}); err != nil {
			return nil, err
		}
	}
	report := p.reports[source]
	if report.Error != "" {
		return nil, &SyntaxError{report.Line, report.Error}
	}
	root, _ := report.Rows.build()
	return root, nil
}

type row struct {
	node       Node
	childCount int
}

type rows []row

func (r *row) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	n := &r.node
	for _, field := range [...]any{&n.Kind, &n.Field, &n.Text, &n.Detail, &n.Start, &n.End, &r.childCount} {
		if err := json.UnmarshalDecode(decoder, field); err != nil {
			return err
		}
	}
	_, err := decoder.ReadToken()
	return err
}

func (r rows) build() (*Node, rows) {
	node, rest := r[0].node, r[1:]
	node.Children = make([]*Node, r[0].childCount)
	for i := range node.Children {
		node.Children[i], rest = rest.build()
		node.Children[i].Parent = &node
		// A statement that ends in a magic ends where the magic does, not where its placeholder did.
		if node.HasSpan() && !node.Is("JoinedStr", "FormattedValue") {
			node.End = max(node.End, node.Children[i].End)
		}
	}
	return &node, rest
}
