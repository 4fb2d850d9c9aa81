package spec

import (
	"cmp"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"synapsekernel/internal/suggest"
)

// commandJobKeys maps the keys of Azure ML's command jobs to their equivalent in a Spark job.
var commandJobKeys = map[string]string{
	"command":               "a Spark job has entry and args",
	"environment_variables": "set spark.executorEnv.NAME in conf, or pass an input",
	"limits":                "a SageMaker pool takes its time limit from the config file",
}

var unmarshalerType = reflect.TypeFor[yaml.Unmarshaler]()

// validateSchema reports unknown keys and values of the wrong type, by comparing the YAML with the expected
// Go type. The decoder's own messages would name Go types.
func (v *validator) validateSchema(location sourceLocation, name string, expected reflect.Type) {
	for expected.Kind() == reflect.Pointer {
		expected = expected.Elem()
	}
	node := resolveAlias(location.node)
	isShortForm := node.Kind == yaml.ScalarNode && reflect.PointerTo(expected).Implements(unmarshalerType)
	if node.ShortTag() == "!!null" || expected.Kind() == reflect.Interface || isShortForm {
		return
	}
	switch expected {
	case reflect.TypeFor[Scalar]():
		expected = reflect.TypeFor[string]()
	case reflect.TypeFor[ComponentRef]():
		expected = reflect.TypeFor[Component]()
	}
	switch expected.Kind() {
	case reflect.Struct, reflect.Map:
		if node.Kind == yaml.MappingNode {
			v.validateMappingSchema(location, expected)
		} else if expected == reflect.TypeFor[Input]() {
			v.addError(location, "%s cannot be a list: pass it as one quoted string", name)
		} else {
			v.addError(location, "%s must hold indented `key: value` lines", name)
		}
	case reflect.Slice:
		if node.Kind != yaml.SequenceNode {
			v.addError(location, "%s must be a list, such as [a, b]", name)
			return
		}
		location.node = node
		for index := range node.Content {
			v.validateSchema(location.item(index), "an item of "+name, expected.Elem())
		}
	default:
		if node.Decode(reflect.New(expected).Interface()) != nil {
			descriptions := map[reflect.Kind]string{reflect.Bool: "true or false", reflect.Int: "an integer"}
			v.addError(location, "%s must be %s", name, cmp.Or(descriptions[expected.Kind()], "a single value"))
		}
	}
}

func (v *validator) validateMappingSchema(location sourceLocation, expected reflect.Type) {
	var fields map[string]reflect.Type
	if expected.Kind() == reflect.Struct {
		fields = listYAMLFields(expected)
	}
	for key, value := range iterateEntries(location.node) {
		inner := sourceLocation{location.file, key.Line, value}
		field, isKnown := fields[key.Value]
		switch {
		case expected.Kind() == reflect.Map:
			v.validateSchema(inner, key.Value, expected.Elem())
		case isKnown:
			v.validateSchema(inner, key.Value, field)
		case commandJobKeys[key.Value] != "":
			v.addError(inner, "unknown key %q: %s", key.Value, commandJobKeys[key.Value])
		default:
			v.addError(inner, "unknown key %q%s", key.Value, formatHint(key.Value, sortedKeys(fields)))
		}
	}
}

func listYAMLFields(structure reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(structure) {
		if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" && name != "-" {
			fields[name] = field.Type
		}
	}
	return fields
}

// formatHint returns a message suffix with the value in allowed that is nearest to value, or else all of them.
func formatHint(value string, allowed []string) string {
	if nearest := suggest.Hint(value, allowed); nearest != "" {
		return nearest
	}
	if len(allowed) == 0 {
		return "; there are none"
	}
	return "; expected one of " + strings.Join(allowed, ", ")
}
