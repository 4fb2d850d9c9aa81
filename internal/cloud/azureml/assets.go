package azureml

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"synapsekernel/internal/cloud/azureml/locator"
)

// The kinds of versioned asset.
const (
	Data         = "data"
	Environments = "environments"
	Components   = "components"
	Codes        = "codes"
)

var assetNouns = map[string]string{
	Data: "data asset", Environments: "environment", Components: "component", Codes: "code asset",
}

// Asset names one version of a registered asset.
type Asset struct {
	Kind, Name string
	// Version is empty for the latest.
	Version string
}

// ParseAsset accepts NAME, NAME:VERSION, NAME@latest or a resource ID, each with an optional azureml: prefix.
func ParseAsset(kind, reference string) (Asset, error) {
	short := strings.TrimPrefix(reference, "azureml:")
	_, isID := locator.ParseID(short)
	if parts := strings.Split(short, "/"); isID && parts[len(parts)-2] == "versions" {
		short = parts[len(parts)-3] + ":" + parts[len(parts)-1]
	}
	name, version, _ := strings.Cut(strings.TrimSuffix(short, "@latest"), ":")
	if name == "" || strings.ContainsAny(name+version, "/@:") {
		return Asset{}, fmt.Errorf("%q does not name a registered %s: write NAME:VERSION or NAME@latest",
			reference, assetNouns[kind])
	}
	return Asset{kind, name, version}, nil
}

// AssetID returns the resource ID of an asset whose version is known.
func (c *Client) AssetID(asset Asset) string {
	return c.Workspace.ID() + "/" + asset.Kind + "/" + asset.Name + "/versions/" + asset.Version
}

// ResolveAssetID returns the resource ID of an asset reference. It calls the service only for the latest version.
func (c *Client) ResolveAssetID(ctx context.Context, kind, reference string) (string, error) {
	if strings.HasPrefix(reference, "azureml://") {
		return reference, nil
	}
	asset, err := ParseAsset(kind, reference)
	if err != nil {
		return "", err
	}
	owner := c.forReference(reference)
	asset, err = owner.ResolveVersion(ctx, asset)
	return owner.AssetID(asset), err
}

// ResolveVersion returns the asset with its version filled in.
func (c *Client) ResolveVersion(ctx context.Context, asset Asset) (Asset, error) {
	if asset.Version != "" {
		return asset, nil
	}
	container, err := c.get[struct{ LatestVersion string }](ctx, assetsAPI, asset.Kind, asset.Name)
	asset.Version = container.Properties.LatestVersion
	if isNotFound(err) || err == nil && asset.Version == "" {
		err = fmt.Errorf("the workspace %s has no %s named %q", c.Workspace.Name, assetNouns[asset.Kind], asset.Name)
	}
	return asset, err
}

// readAsset returns an asset's properties, and the asset with its version.
func (c *Client) readAsset[P any](ctx context.Context, kind, reference string) (properties P, asset Asset, err error) {
	if asset, err = ParseAsset(kind, reference); err != nil {
		return properties, asset, err
	}
	owner := c.forReference(reference)
	if asset, err = owner.ResolveVersion(ctx, asset); err != nil {
		return properties, asset, err
	}
	found, err := owner.get[P](ctx, assetsAPI, kind, asset.Name, "versions", asset.Version)
	if isNotFound(err) {
		err = fmt.Errorf("the workspace %s has no version %s of the %s %q",
			owner.Workspace.Name, asset.Version, assetNouns[kind], asset.Name)
	}
	return found.Properties, asset, err
}

// forReference returns a client for the workspace in reference, or c if reference is not a resource ID.
func (c *Client) forReference(reference string) *Client {
	if workspace, ok := locator.ParseID(strings.TrimPrefix(reference, "azureml:")); ok {
		return c.forWorkspace(workspace)
	}
	return c
}

func (c *Client) forWorkspace(workspace locator.Workspace) *Client {
	return &Client{Workspace: workspace, Cloud: c.Cloud, credential: c.credential, arm: c.arm}
}

// GetCondaFile returns the conda file of a registered environment, and the environment with its version.
func (c *Client) GetCondaFile(ctx context.Context, reference string) (string, Asset, error) {
	environment, asset, err := c.readAsset[struct{ CondaFile string }](ctx, Environments, reference)
	if err == nil && environment.CondaFile == "" {
		err = fmt.Errorf("the environment %s:%s has no conda file. "+
			"Spark pools take only conda packages, never an image", asset.Name, asset.Version)
	}
	return environment.CondaFile, asset, err
}

// Environment is a job's own environment. Spark uses only the conda file.
type Environment struct {
	CondaFile string `json:"condaFile,omitempty"`
	Image     string `json:"image"`
}

// PutEnvironment stores an environment under the hash of its content, and returns its ID.
func (c *Client) PutEnvironment(ctx context.Context, environment Environment) (string, error) {
	// The service requires an image, although Spark does not use it.
	environment.Image = cmp.Or(environment.Image, "conda/miniconda3")
	version := fmt.Sprintf("%x", sha256.Sum256([]byte(environment.Image+"\n"+environment.CondaFile)))
	return c.put(ctx, c.formatURL(previewAPI, Environments, "CliV2AnonymousEnvironment", "versions", version), struct {
		Environment
		visibility
	}{environment, visibility{IsAnonymous: true}})
}

// visibility controls whether an asset appears in the workspace's lists.
type visibility struct {
	IsAnonymous bool `json:"isAnonymous"`
	IsArchived  bool `json:"isArchived"`
}
