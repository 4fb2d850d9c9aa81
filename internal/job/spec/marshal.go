package spec

import (
	"bytes"
	"cmp"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Azure ML reads YAML 1.1, in which no, 12:30 and 1_000 are not strings, and 1e-5 is not a number.
var (
	unquotedString = regexp.MustCompile(`^([A-Za-z_/$]|\.\.?/|\d+[kmgt]b?$)[^\n]*$`)
	reservedWord   = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
	floatParts     = regexp.MustCompile(`^([-+]?)(\d*)\.?(\d*)(?:([eE])([-+]?)(\d+))?$`)
)

var literalArgs = regexp.MustCompile(`(?m)^args: \|-$`)

// Marshal encodes a file as YAML that Load and Azure ML read alike. It omits empty fields. The lines of a job's or
// component's Args become a folded block, in which a line break is read as a space.
func Marshal[T *Job | *Component | *Pipeline | *Schedule](file T) ([]byte, error) {
	var root yaml.Node
	if err := root.Encode(file); err != nil {
		return nil, err
	}
	quoteAmbiguousStrings(&root)
	for key, value := range iterateEntries(&root) {
		if key.Value == "args" {
			value.Style = yaml.LiteralStyle
		}
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := cmp.Or(encoder.Encode(&root), encoder.Close())
	// The encoder's own folded style would add a blank line to preserve each line break.
	return literalArgs.ReplaceAll(text.Bytes(), []byte("args: >-")), err
}

func quoteAmbiguousStrings(node *yaml.Node) {
	if node.ShortTag() == "!!str" && (!unquotedString.MatchString(node.Value) || reservedWord.MatchString(node.Value)) {
		node.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		quoteAmbiguousStrings(child)
	}
}

func (s Scalar) MarshalYAML() (any, error) {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: s.Text}
	switch value := s.Value.(type) {
	case bool:
		node.Value = strconv.FormatBool(value)
	case int64:
	case float64:
		if parts := floatParts.FindStringSubmatch(s.Text); parts != nil {
			node.Value = parts[1] + cmp.Or(parts[2], "0") + "." + cmp.Or(parts[3], "0")
			if parts[4] != "" {
				node.Value += parts[4] + cmp.Or(parts[5], "+") + parts[6]
			}
		}
	default:
		if !strings.Contains(s.Text, "\n") {
			return s.Text, nil
		}
		node.Style = yaml.DoubleQuotedStyle
	}
	return node, nil
}

func (i Input) MarshalYAML() (any, error) {
	type fields Input
	switch {
	case i.Literal != nil:
		return i.Literal.MarshalYAML()
	case i == Input{}:
		return nil, nil
	case i == Input{Binding: i.Binding}:
		return i.Binding, nil
	}
	i.Path = cmp.Or(i.Binding, i.Path)
	return fields(i), nil
}

func (o Output) MarshalYAML() (any, error) {
	type fields Output
	if o.Binding != "" && o == (Output{Binding: o.Binding}) {
		return o.Binding, nil
	}
	o.Path = cmp.Or(o.Binding, o.Path)
	return fields(o), nil
}

func (e Environment) MarshalYAML() (any, error) {
	type fields Environment
	if e.Ref != "" {
		return e.Ref, nil
	}
	return fields(e), nil
}

func (c ComponentRef) MarshalYAML() (any, error) {
	if c.Ref != "" {
		return c.Ref, nil
	}
	return c.Spec, nil
}

func (s ScheduledJob) MarshalYAML() (any, error) {
	type fields ScheduledJob
	if reflect.DeepEqual(s, ScheduledJob{File: s.File, Job: s.Job}) {
		return s.Job, nil
	}
	return fields(s), nil
}
