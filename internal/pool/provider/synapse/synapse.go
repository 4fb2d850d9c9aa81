// Package synapse provides Azure Synapse Analytics Spark pools.
package synapse

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path"
	"regexp"

	"synapsekernel/internal/cloud/auth"
	"synapsekernel/internal/cloud/azureml"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/pool/provider"
	"synapsekernel/internal/pool/provider/livyendpoint"
	"synapsekernel/internal/rest"
	"synapsekernel/internal/sparkconf"
	"synapsekernel/livy"
)

var Type = pool.Type{
	Name: "synapse", Open: provider.NewOpener(open),
	MatchesHost: func(host string) bool { return findCloudName(host) != "" },
}

const poolsPath = "/livyApi/versions/2019-11-01-preview/sparkPools/"

var poolPathPattern = regexp.MustCompile(`(?i)/livyApi/versions/[^/]+/sparkPools/[^/]+$`)

type configKeys struct {
	livyendpoint.Keys
	provider.WorkspaceKeys
	EventLogs string `toml:"event_logs"`
}

type synapseProvider struct {
	livyendpoint.Endpoint
	// forbidsPackages reports whether the pool is known to ignore a conda file. Connect must have succeeded.
	forbidsPackages func(context.Context) bool
}

// findCloudName returns the Azure cloud whose Synapse domain contains host, or "".
func findCloudName(host string) string {
	for _, cloud := range auth.Clouds {
		if auth.InDomain(host, cloud.SynapseDomain) {
			return cloud.Name
		}
	}
	return ""
}

func newProvider(target *pool.Pool) *synapseProvider {
	target.Capabilities = pool.Capabilities{Sessions: true, Persistent: true, Environments: true}
	// These are azureml-synapse's defaults: one small node for the driver and for each executor.
	defaults := livy.Spec{Resources: livy.Resources(sparkconf.InstanceResources(""))}
	return &synapseProvider{Pool: target, Dialect: livy.Synapse, Defaults: defaults}
}

func newAuthorizer(cloud auth.Cloud, tenant string) rest.Authorizer {
	return cloud.Credential(tenant).NewAuthorizer("https://" + cloud.SynapseDomain)
}

func open(target *pool.Pool, keys configKeys) (provider.Provider, error) {
	p := newProvider(target)
	p.Jobs.Storage.EventLogs, p.Jobs.AddEnvironment = keys.EventLogs, p.addEnvironment
	p.Authenticate = func(context.Context) (string, rest.Authorizer, error) {
		cloud, err := auth.FindCloud(target.Cloud)
		return target.URL, newAuthorizer(cloud, target.Tenant), err
	}
	p.forbidsPackages = func(ctx context.Context) bool {
		endpointURL, _ := url.Parse(target.URL) // Configure has validated it.
		return azureml.ForbidsSessionPackages(ctx, p.NewRESTClient(), fmt.Sprintf(
			"%s://%s/bigDataPools/%s?api-version=2020-12-01",
			endpointURL.Scheme, endpointURL.Host, path.Base(target.URL)))
	}
	if err := cmp.Or(p.Configure(keys.Keys), keys.Apply(target)); err != nil {
		return nil, err
	}
	// A gateway on another host may have any path.
	host := livyendpoint.ParseHost(target.URL)
	if findCloudName(host) != "" && !poolPathPattern.MatchString(target.URL) {
		return nil, pool.NewKeyError("url", "a Synapse pool's URL is https://%s%sPOOL", host, poolsPath)
	}
	target.Cloud = cmp.Or(findCloudName(host), target.Cloud)
	return p, nil
}

// NewAttached returns the provider of the pool that is attached to a workspace under the alias target.Compute.
func NewAttached(target *pool.Pool, getWorkspace func() (*azureml.Client, error)) provider.Provider {
	p := newProvider(target)
	p.Authenticate = func(ctx context.Context) (string, rest.Authorizer, error) {
		workspace, err := getWorkspace()
		if err != nil {
			return "", nil, err
		}
		attached, err := workspace.GetAttachedPool(ctx, target.Compute, target.Config.Names()...)
		p.forbidsPackages = func(ctx context.Context) bool { return workspace.ForbidsSessionPackages(ctx, attached) }
		host := attached.SynapseWorkspace + "." + workspace.Cloud.SynapseDomain
		return "https://" + host + poolsPath + attached.Pool, newAuthorizer(workspace.Cloud, target.Tenant), err
	}
	return p
}

func (p *synapseProvider) CompleteSettings(ctx context.Context, _ pool.Settings, effective *pool.Settings) error {
	err := provider.ResolveConda(ctx, p.Pool, effective)
	if err == nil && effective.Conda != "" {
		err = p.checkPackagesAllowed(ctx)
	}
	return cmp.Or(err, p.Endpoint.CompleteSettings(ctx, pool.Settings{}, effective))
}

// addEnvironment sets a batch's conda file: the registered environment reference, or else the text conda.
func (p *synapseProvider) addEnvironment(ctx context.Context, conf map[string]string, conda, reference string) error {
	if reference != "" {
		workspace, err := provider.NewWorkspaceClient(p.Pool)
		if err == nil {
			conda, _, err = workspace.GetCondaFile(ctx, reference)
		}
		if err != nil {
			return fmt.Errorf("environment %s: %w", reference, err)
		}
	}
	conf[sparkconf.CondaEnvironment] = conda
	return p.checkPackagesAllowed(ctx)
}

func (p *synapseProvider) checkPackagesAllowed(ctx context.Context) error {
	client, err := p.Connect(ctx)
	if err != nil || !p.forbidsPackages(ctx) {
		return err
	}
	return fmt.Errorf("the Spark pool %s does not allow session packages, so the environment would be ignored. "+
		"The pool was not changed.\nIts owner can turn on \"Allow session level packages\" in Synapse Studio "+
		"(Manage > Apache Spark pools > %[1]s > Packages)", path.Base(client.URL()))
}
