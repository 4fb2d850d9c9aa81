package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"synapsekernel/internal/textfile"
)

const (
	maxFileSize = 1 << 20
	// The YAML library compares each key of a mapping with every other.
	maxKeyCount = 2000
)

// parse reads a YAML file that holds one mapping.
func parse(path string) (sourceLocation, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return sourceLocation{}, err
	case info.IsDir():
		return sourceLocation{}, fmt.Errorf("%s is a directory: name a file in it, such as job.yaml", path)
	case strings.HasSuffix(strings.ToLower(path), ".ipynb"):
		return sourceLocation{}, fmt.Errorf("%s is a notebook: `synapse-kernel export` makes a job file of it", path)
	case info.Size() > maxFileSize:
		return sourceLocation{}, fmt.Errorf("%s is larger than 1 MiB, the limit: put data in an input file", path)
	}
	text, err := textfile.Read(path)
	if err != nil {
		return sourceLocation{}, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document, second yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return sourceLocation{}, fmt.Errorf("%s is empty", path)
	} else if err != nil {
		return sourceLocation{}, translateSyntaxError(path, string(text), err)
	}
	if oversized := findOversizedMapping(&document); oversized != nil {
		return sourceLocation{}, fmt.Errorf("%s:%d: there are more than %d keys here, which is the limit",
			path, oversized.Line, maxKeyCount)
	}
	// Decoding finds repeated keys, and aliases that loop or multiply, before any code follows an alias.
	if err := document.Decode(new(any)); err != nil {
		return sourceLocation{}, translateSyntaxError(path, "", err)
	}
	root := sourceLocation{path, document.Content[0].Line, document.Content[0]}
	if root.node.Kind != yaml.MappingNode {
		return sourceLocation{}, root.errorf("this is not a job file, which begins with a line such as `type: spark`")
	}
	switch err := decoder.Decode(&second); {
	case err == nil && second.Content[0].ShortTag() != "!!null":
		return sourceLocation{}, fmt.Errorf("%s:%d: a job file holds one YAML document, and a second begins here",
			path, second.Line)
	case err != nil && !errors.Is(err, io.EOF):
		return sourceLocation{}, translateSyntaxError(path, string(text), err)
	}
	return root, nil
}

func findOversizedMapping(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.MappingNode && len(node.Content) > 2*maxKeyCount {
		return node
	}
	for _, child := range node.Content {
		if oversized := findOversizedMapping(child); oversized != nil {
			return oversized
		}
	}
	return nil
}

var (
	yamlErrorPattern = regexp.MustCompile(`(?s)^(?:yaml: )?(?:unmarshal errors:\s+)?(?:line (\d+): )?(.*)`)
	// Causes of syntax errors that are hard to see in an editor.
	invisibleCauses = []struct {
		pattern *regexp.Regexp
		hint    string
	}{
		{regexp.MustCompile(`^ *\t\s*[^\s#]`), "this line is indented with a tab, and YAML takes only spaces"},
		{regexp.MustCompile(`^\s*\x{a0}|^[^#"']*[:-]\x{a0}`), "this line has a no-break space instead of a space"},
		{regexp.MustCompile("^```"), "remove Markdown's ``` lines"},
	}
)

func translateSyntaxError(path, text string, err error) error {
	lineNumber := 0
	for line := range strings.Lines(text) {
		lineNumber++
		for _, cause := range invisibleCauses {
			if cause.pattern.MatchString(line) {
				return fmt.Errorf("%s:%d: invalid YAML: %s", path, lineNumber, cause.hint)
			}
		}
	}
	parts := yamlErrorPattern.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1]) // the library omits the first line's number
	return fmt.Errorf("%s:%d: invalid YAML: %s", path, max(line, 1), parts[2])
}
