package sparkconf

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"synapsekernel/internal/textfile"
)

// Conf keys that select an application's Python environment.
const (
	// CondaEnvironment holds the text of a conda file, which Synapse installs for one application.
	CondaEnvironment = "spark.synapse.library.python.env"
	// FabricEnvironment holds the result of FabricEnvironmentValue.
	FabricEnvironment = "spark.fabric.environmentDetails"
)

var guidPattern = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// Environment is the parsed value of -e and --environment-version. It is zero if -e is absent.
type Environment struct {
	// CondaFile is a path that ends in .yml or .yaml. If it is set, no other field is.
	CondaFile string
	// Reference names a registered Azure ML environment: azureml:NAME:VERSION or azureml:NAME@latest.
	Reference string
	// FabricID is set, along with Reference, for a GUID with no version.
	FabricID string
}

// ParseEnvironment classifies the value of -e. It reads no file and calls no service.
func ParseEnvironment(name, version string) (Environment, error) {
	extension := strings.ToLower(filepath.Ext(name))
	isFile := extension == ".yml" || extension == ".yaml"
	asset := strings.TrimPrefix(name, "azureml:")
	hasVersion := strings.ContainsAny(asset, ":@") || strings.Contains(asset, "/versions/")
	switch {
	case name == "" && version != "":
		return Environment{}, errors.New("--environment-version needs -e")
	case isFile && version != "":
		return Environment{}, errors.New("--environment-version is for a registered environment, not a conda file")
	case hasVersion && version != "" && version != "latest":
		return Environment{}, fmt.Errorf("-e %s already has a version; omit --environment-version", name)
	case name == "" || isFile:
		return Environment{CondaFile: name}, nil
	case hasVersion:
		return Environment{Reference: "azureml:" + asset}, nil
	case version != "" && version != "latest":
		return Environment{Reference: "azureml:" + asset + ":" + version}, nil
	case version == "" && guidPattern.MatchString(name):
		return Environment{Reference: "azureml:" + asset + "@latest", FabricID: strings.ToLower(name)}, nil
	}
	return Environment{Reference: "azureml:" + asset + "@latest"}, nil
}

func FabricEnvironmentValue(id string) string { return `{"id":"` + id + `"}` }

// ReadCondaFile returns a conda file's text. It validates the file, because a pool takes minutes to reject one.
func ReadCondaFile(path string) (string, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return "", fmt.Errorf("reading the conda file: %w", err)
	}
	var conda struct{ Dependencies []any }
	if err := yaml.Unmarshal(text, &conda); err != nil {
		return "", fmt.Errorf("%s is not a conda file: %w", path, err)
	}
	if len(conda.Dependencies) == 0 {
		return "", fmt.Errorf("%s is not a conda file: it lists no dependencies", path)
	}
	return string(text), nil
}
