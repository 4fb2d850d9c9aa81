package azureml

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"synapsekernel/internal/rest"
)

const anonymousComponent = "azureml_anonymous"

// Component is a Spark component as the service stores it: its YAML, with IDs instead of local paths.
type Component struct {
	Schema          string            `json:"$schema,omitempty"`
	Type            string            `json:"type"`
	Name            string            `json:"name"`
	Version         string            `json:"version"`
	DisplayName     string            `json:"display_name,omitempty"`
	Description     string            `json:"description,omitempty"`
	Tags            map[string]string `json:"tags,omitempty"`
	Properties      map[string]string `json:"properties,omitempty"`
	IsDeterministic bool              `json:"is_deterministic"`
	Code            string            `json:"code,omitempty"`
	// Environment is an ID or, in a component that another tool registered, an inline definition.
	Environment any `json:"environment,omitempty"`
	Entry       struct {
		File      string `json:"file,omitempty"`
		ClassName string `json:"class_name,omitempty"`
	} `json:"entry"`
	StepProgram
	Inputs  map[string]Port `json:"inputs,omitempty"`
	Outputs map[string]Port `json:"outputs,omitempty"`
	Source  string          `json:"_source,omitempty"`
}

// StepProgram holds the program fields that a component and a pipeline step share.
type StepProgram struct {
	PyFiles  []string       `json:"py_files,omitempty"`
	Jars     []string       `json:"jars,omitempty"`
	Files    []string       `json:"files,omitempty"`
	Archives []string       `json:"archives,omitempty"`
	Conf     map[string]any `json:"conf,omitempty"`
	Args     string         `json:"args,omitempty"`
}

// Port is a component's input or output. The service returns its fields either as strings or as typed values.
type Port struct {
	Type        string `json:"type"`
	Mode        string `json:"mode,omitempty"`
	Description string `json:"description,omitempty"`
	Optional    any    `json:"optional,omitempty"`
	Default     any    `json:"default,omitempty"`
	Min         any    `json:"min,omitempty"`
	Max         any    `json:"max,omitempty"`
	Enum        any    `json:"enum,omitempty"`
}

type componentVersion struct {
	visibility
	Description   string            `json:"description,omitempty"`
	Tags          map[string]string `json:"tags,omitempty"`
	Properties    map[string]string `json:"properties,omitempty"`
	ComponentSpec Component         `json:"componentSpec"`
}

func (c *Client) putComponent(ctx context.Context, version string, component Component) (string, error) {
	return c.put(ctx, c.formatURL(pipelineAPI, Components, component.Name, "versions", version), componentVersion{
		visibility{IsAnonymous: component.Name == anonymousComponent},
		component.Description, component.Tags, component.Properties, component,
	})
}

// PutComponent stores a pipeline's own component under the hash of its content, and returns its ID.
func (c *Client) PutComponent(ctx context.Context, component Component) (string, error) {
	component.Name, component.Version = anonymousComponent, "1"
	content, err := rest.Encode(component)
	if err != nil {
		return "", err
	}
	return c.putComponent(ctx, uuid.NewSHA1(uuid.Nil, content).String(), component)
}

// RegisterComponent registers a component by name, with the next version if it has none.
func (c *Client) RegisterComponent(ctx context.Context, component Component) (Asset, error) {
	if component.Version == "" {
		versions, err := c.get[struct{ NextVersion string }](ctx, pipelineAPI, Components, component.Name)
		if err != nil && !isNotFound(err) {
			return Asset{}, err
		}
		component.Version = cmp.Or(versions.Properties.NextVersion, "1")
	}
	_, err := c.putComponent(ctx, component.Version, component)
	if status := rest.StatusCode(err); status == http.StatusBadRequest || status == http.StatusConflict {
		err = fmt.Errorf("%w\nIf %s:%s is registered already, it cannot be changed: "+
			"give the file a new version, or none", err, component.Name, component.Version)
	}
	return Asset{Components, component.Name, component.Version}, err
}

// GetComponent reads a registered component, and returns its ID too. For one in a registry, it returns only the ID.
func (c *Client) GetComponent(ctx context.Context, reference string) (Component, string, error) {
	if strings.HasPrefix(reference, "azureml://") {
		return Component{}, reference, nil
	}
	found, asset, err := c.readAsset[componentVersion](ctx, Components, reference)
	if kind := found.ComponentSpec.Type; err == nil && !strings.EqualFold(kind, "spark") {
		err = fmt.Errorf("the component %s:%s is of type %s, and only Spark components can run here",
			asset.Name, asset.Version, kind)
	}
	return found.ComponentSpec, c.forReference(reference).AssetID(asset), err
}
