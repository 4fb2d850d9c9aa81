package spec

import (
	"fmt"
	"iter"
	"net/url"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// sourceLocation is a position in a YAML file, for error messages and for relative paths.
type sourceLocation struct {
	file string // as the user named it
	line int
	node *yaml.Node // nil where the key is missing
}

// key returns the location of a key in this mapping, or the mapping's own line if the key is missing.
func (l sourceLocation) key(name string) sourceLocation {
	for key, value := range iterateEntries(l.node) {
		if key.Value == name {
			return sourceLocation{l.file, key.Line, value}
		}
	}
	return sourceLocation{l.file, l.line, nil}
}

func (l sourceLocation) item(index int) sourceLocation {
	if l.node == nil || index >= len(l.node.Content) {
		return l
	}
	return sourceLocation{l.file, l.node.Content[index].Line, l.node.Content[index]}
}

func (l sourceLocation) errorf(format string, args ...any) error {
	if l.file == "" { // The job was built in memory.
		return fmt.Errorf(format, args...)
	}
	return fmt.Errorf("%s:%d: %w", l.file, l.line, fmt.Errorf(format, args...))
}

// resolve makes a local path absolute against the file's directory, and returns a URI unchanged.
func (l sourceLocation) resolve(path string) string { return resolvePath(filepath.Dir(l.file), path) }

func resolvePath(directory, path string) string {
	if rest, ok := strings.CutPrefix(path, "file:"); ok {
		path = rest
		if parsed, err := url.Parse("file:" + rest); err == nil && parsed.Path != "" {
			path = parsed.Path
		}
		if filepath.VolumeName(strings.TrimPrefix(path, "/")) != "" {
			path = strings.TrimPrefix(path, "/")
		}
	}
	if !IsLocal(path) {
		return path
	}
	// A file written on Windows is often run elsewhere.
	path = filepath.FromSlash(strings.ReplaceAll(path, `\`, "/"))
	// Keep a trailing slash, since a script may concatenate a file name to the path.
	var slash string
	if len(path) > 1 && strings.HasSuffix(path, string(filepath.Separator)) {
		slash = string(filepath.Separator)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(directory, path)
	}
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return path + slash
}

// iterateEntries yields a mapping's keys and values, following aliases and << merges.
func iterateEntries(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for pending := []*yaml.Node{mapping}; len(pending) > 0; pending = pending[1:] {
			node := resolveAlias(pending[0])
			if node == nil || node.Kind != yaml.MappingNode {
				continue
			}
			for i := 0; i+1 < len(node.Content); i += 2 {
				key, value := node.Content[i], resolveAlias(node.Content[i+1])
				switch {
				case key.ShortTag() != "!!merge":
					if !yield(key, value) {
						return
					}
				case value.Kind == yaml.SequenceNode:
					pending = append(pending, value.Content...)
				default:
					pending = append(pending, value)
				}
			}
		}
	}
}

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
