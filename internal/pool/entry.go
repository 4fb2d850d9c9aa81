package pool

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"synapsekernel/internal/secret"
	"synapsekernel/internal/suggest"
)

// Entry is one [pools.NAME] table of the config file.
type Entry map[string]any

// KeyError is a validation error at a key of the config file. An Entry's errors have a Path relative to it.
type KeyError struct {
	Path    []string
	Message string
}

func (e *KeyError) Error() string { return e.Message }

func NewKeyError(key, format string, args ...any) error {
	return &KeyError{[]string{key}, fmt.Sprintf(format, args...)}
}

// Decode stores the entry in the struct that keys points to. It rejects a key that no field's toml tag names,
// except type, conf and conf_env, which every entry may have.
func (e Entry) Decode(typeName string, keys any) error {
	fields := listFields(reflect.TypeOf(keys))
	names := slices.Concat([]string{"type", "conf", "conf_env"}, slices.Sorted(maps.Keys(fields)))
	for _, key := range slices.Sorted(maps.Keys(e)) {
		switch {
		case fields[key] != nil:
			if err := e.decodeKey(key, keys, fields[key]); err != nil {
				return err
			}
		case slices.Contains(names, key):
		case fields[key+"_env"] != nil && fields[key+"_command"] != nil:
			return NewKeyError(key,
				"a %s never goes in this file. Name a variable in %[1]s_env, or a command in %[1]s_command", key)
		case key == "default_pool":
			return NewKeyError(key, "default_pool belongs at the top of the file, before any [pools.NAME]")
		default:
			return NewKeyError(key, "unknown key %q%s\nThe keys of type %s are %s",
				key, suggest.Hint(key, names), typeName, strings.Join(names, ", "))
		}
	}
	return nil
}

// decodeKey decodes one key at a time, so that an error can name the key's line in the original file.
func (e Entry) decodeKey(key string, keys any, fieldType reflect.Type) error {
	text, err := toml.Marshal(Entry{key: e[key]})
	if err != nil {
		return err
	}
	err = toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(keys)
	if strictErr, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		path := strictErr.Errors[0].Key()
		name := path[len(path)-1]
		hint := suggest.Hint(name, slices.Sorted(maps.Keys(listFields(fieldType))))
		return &KeyError{path, fmt.Sprintf("unknown key %q in %s%s", name, key, hint)}
	}
	if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
		return NewKeyError(key, "%s: %s", key, describeDecodeError(decodeErr))
	}
	return err
}

// listFields maps each toml tag of a struct, or of the struct in a pointer or slice, to its field's type.
func listFields(structType reflect.Type) map[string]reflect.Type {
	for structType.Kind() != reflect.Struct {
		structType = structType.Elem()
	}
	fields := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(structType) {
		if name := field.Tag.Get("toml"); name != "" {
			fields[name] = field.Type
		}
	}
	return fields
}

// flattenConf reads a table of Spark conf. TOML parses an unquoted key with dots as nested tables.
func flattenConf(key string, value any) (map[string]string, error) {
	table, ok := value.(map[string]any)
	if !ok && value != nil {
		return nil, NewKeyError(key, `%s must be a table, such as { "spark.executor.memory" = "4g" }`, key)
	}
	conf := map[string]string{}
	for name, value := range table {
		switch value := value.(type) {
		case map[string]any:
			nested, err := flattenConf(key, value)
			if err != nil {
				return nil, err
			}
			for suffix, text := range nested {
				conf[name+"."+suffix] = text
			}
		case float64:
			conf[name] = strconv.FormatFloat(value, 'f', -1, 64)
		case string, int64, bool:
			conf[name] = fmt.Sprint(value)
		default:
			message := fmt.Sprintf("the value of %q must be a string, a number, true or false", name)
			return nil, &KeyError{[]string{key, name}, message}
		}
	}
	return conf, nil
}

// CheckNoSecrets rejects a secret in the table at key, which must have a sibling key with the suffix _env.
func CheckNoSecrets(key string, table map[string]string) error {
	for name, value := range table {
		if secret.IsInEntry(name, value) {
			return &KeyError{[]string{key, name}, fmt.Sprintf("%s holds a secret, and secrets never go in this file. "+
				`Put it in a variable, and write %s_env = { %[1]q = "VARIABLE" }`, name, key)}
		}
	}
	return nil
}
