package spec

import (
	"errors"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

const (
	kindJob       = "job"
	kindPipeline  = "pipeline"
	kindComponent = "component"
	kindSchedule  = "schedule"
)

// Load reads a job, pipeline, component or schedule and the files that it refers to. The error
// lists every validation error with its file and line. Rules that only Azure ML has are in CheckForAzure.
func Load(path string) (*File, error) {
	root, err := parse(path)
	if err != nil {
		return nil, err
	}
	var v validator
	file := v.loadFile(root, detectKind(root))
	if err := v.joinErrors(); err != nil {
		return nil, err
	}
	return file, nil
}

func detectKind(root sourceLocation) string {
	hasKey := func(key string) bool { return root.key(key).node != nil }
	valueContains := func(key, text string) bool {
		return hasKey(key) && strings.Contains(strings.ToLower(root.key(key).node.Value), text)
	}
	switch {
	case hasKey("trigger") || hasKey("create_job"):
		return kindSchedule
	case valueContains("type", "pipeline") || hasKey("jobs"):
		return kindPipeline
	case valueContains("$schema", "component"),
		!valueContains("$schema", "job") && (hasKey("version") || hasKey("is_deterministic")):
		return kindComponent
	default:
		return kindJob
	}
}

// validator collects errors while it normalizes a file.
type validator struct{ errors []error }

func (v *validator) addError(location sourceLocation, format string, args ...any) {
	v.errors = append(v.errors, location.errorf(format, args...))
}

func (v *validator) joinErrors() error { return errors.Join(v.errors...) }

func (v *validator) loadFile(root sourceLocation, kind string) *File {
	file := &File{Path: root.resolve(filepath.Base(root.file))}
	if declared := root.key("type"); declared.node != nil && kind == kindJob {
		errorCount := len(v.errors)
		// Stop here, or each key of the other job type would be reported as unknown.
		v.normalizeEnum(&declared.node.Value, declared, "spark", "pipeline")
		if len(v.errors) > errorCount {
			return nil
		}
	}
	switch {
	case kind == kindJob && v.decode(root, &file.Job):
		v.validateJob(file.Job, root)
	case kind == kindPipeline && v.decode(root, &file.Pipeline):
		v.validatePipeline(file.Pipeline, root)
	case kind == kindComponent && v.decode(root, &file.Component):
		v.validateComponent(file.Component, root)
	case kind == kindSchedule && v.decode(root, &file.Schedule):
		v.validateSchedule(file.Schedule, root)
	default:
		return nil
	}
	return file
}

func (v *validator) decode(root sourceLocation, target any) bool {
	errorCount := len(v.errors)
	v.validateSchema(root, "the file", reflect.TypeOf(target))
	if len(v.errors) > errorCount {
		return false
	}
	if err := root.node.Decode(target); err != nil {
		v.addError(root, "%w", err)
	}
	return len(v.errors) == errorCount
}

// loadIncludedFile loads the file that is referenced at the location from. Its kind must be one of kinds.
func (v *validator) loadIncludedFile(path string, from sourceLocation, kinds ...string) *File {
	root, err := parse(path)
	if err != nil {
		v.addError(from, "%w", err)
		return nil
	}
	kind := detectKind(root)
	if kind == kindJob && kinds[0] == kindComponent {
		// A component without a version or $schema looks like a job.
		kind = kindComponent
	}
	if !slices.Contains(kinds, kind) {
		v.addError(from, "%s is a %s, and a %s is needed here", path, kind, strings.Join(kinds, " or "))
		return nil
	}
	return v.loadFile(root, kind)
}

// normalizeEnum converts value to lowercase, and requires it to be empty or in allowed.
func (v *validator) normalizeEnum(value *string, location sourceLocation, allowed ...string) {
	normalized := strings.ToLower(strings.TrimSpace(*value))
	if normalized == "" || slices.Contains(allowed, normalized) {
		*value = normalized
		return
	}
	v.addError(location, "%q is not allowed here%s", *value, formatHint(*value, allowed))
}

func mergeMaps[V any](base, changes map[string]V) map[string]V {
	if len(changes) == 0 {
		return base
	}
	result := map[string]V{}
	maps.Copy(result, base)
	maps.Copy(result, changes)
	return result
}

func trimAzureMLPrefix(reference string) string { return strings.TrimPrefix(reference, "azureml:") }
