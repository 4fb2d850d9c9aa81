package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"synapsekernel/internal/cloud/auth"
	"synapsekernel/internal/cloud/azureml"
	"synapsekernel/internal/cloud/azureml/locator"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/sparkconf"
)

// WorkspaceKeys are the config keys that select an Azure cloud, tenant and Azure ML workspace.
type WorkspaceKeys struct {
	Cloud         string `toml:"cloud"`
	Tenant        string `toml:"tenant"`
	Subscription  string `toml:"subscription_id"`
	ResourceGroup string `toml:"resource_group"`
	WorkspaceName string `toml:"workspace_name"`
}

// Apply validates the keys and copies them to target. With no cloud key, it records the environment's cloud.
func (k WorkspaceKeys) Apply(target *pool.Pool) error {
	cloud, err := auth.FindCloud(k.Cloud)
	if err != nil && k.Cloud != "" {
		return pool.NewKeyError("cloud", "%v", err)
	}
	target.Cloud, target.Tenant = cloud.Name, k.Tenant
	target.Workspace = locator.Workspace{
		Subscription: k.Subscription, ResourceGroup: k.ResourceGroup, Name: k.WorkspaceName,
	}
	names := []string{k.Subscription, k.ResourceGroup, k.WorkspaceName}
	if cmp.Or(names...) != "" && slices.Contains(names, "") {
		return pool.NewKeyError("workspace_name",
			"give all of subscription_id, resource_group and workspace_name, or none")
	}
	return nil
}

// NewWorkspaceClient returns a client for the pool's workspace, or locator.ErrNoWorkspace. It calls no service.
func NewWorkspaceClient(target *pool.Pool) (*azureml.Client, error) {
	workspace, err := target.Workspace.Locate()
	cloud, cloudErr := auth.FindCloud(target.Cloud)
	if err := cmp.Or(err, cloudErr); err != nil {
		return nil, err
	}
	return azureml.New(workspace, cloud, target.Tenant), nil
}

// ResolveConda sets settings.Conda to the conda file that -e names, if any.
// For a registered environment, it sets settings.EnvironmentVersion to the version that it read.
func ResolveConda(ctx context.Context, target *pool.Pool, settings *pool.Settings) error {
	environment, err := sparkconf.ParseEnvironment(settings.Environment, settings.EnvironmentVersion)
	if environment.CondaFile != "" {
		settings.Conda, err = sparkconf.ReadCondaFile(environment.CondaFile)
	}
	if environment.Reference == "" {
		return err
	}
	workspace, err := NewWorkspaceClient(target)
	if err != nil {
		return fmt.Errorf("-e %s is not a conda file (.yml), so it must be an environment in an Azure ML "+
			"workspace: %w", settings.Environment, err)
	}
	conda, asset, err := workspace.GetCondaFile(ctx, environment.Reference)
	settings.Conda, settings.EnvironmentVersion = conda, asset.Version
	return err
}

// listAttachedPools omits an alias that another pool's name shadows. With no workspace, the list is empty.
func listAttachedPools(ctx context.Context, config pool.Config, workspace locator.Workspace) ([]pool.Listing, error) {
	serverless := config.ForWorkspace("", workspace)
	client, err := NewWorkspaceClient(serverless)
	if errors.Is(err, locator.ErrNoWorkspace) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	attachedPools, err := client.ListAttachedPools(ctx)
	var listings []pool.Listing
	for _, attached := range attachedPools {
		if !slices.Contains(config.Names(), attached.Alias) {
			listings = append(listings, pool.Listing{
				Name: attached.Alias, Type: serverless.Type, Source: "attached",
				Location: "Synapse pool " + attached.SynapseWorkspace + "/" + attached.Pool,
				Default:  attached.Alias == config.DefaultPool,
			})
		}
	}
	return listings, err
}
