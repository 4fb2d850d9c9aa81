package provider

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"synapsekernel/internal/cloud/azureml/locator"
	"synapsekernel/internal/cloud/storage"
	"synapsekernel/internal/debuglog"
	"synapsekernel/internal/job"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/sessionstore"
	"synapsekernel/internal/suggest"
	"synapsekernel/session"
)

// Table lists the pool types. Its methods that take a pool require one that the table has resolved.
type Table []pool.Type

func getProvider(target *pool.Pool) Provider { return target.Provider.(Provider) }

func (t Table) LoadConfig() (pool.Config, error) { return pool.LoadConfig(t) }

// resolve reads the config file, calls find, and registers the pool's secrets with the debug log.
func (t Table) resolve(find func(pool.Config) (*pool.Pool, error)) (*pool.Pool, error) {
	config, err := t.LoadConfig()
	if err != nil {
		return nil, err
	}
	target, err := find(config)
	if err == nil {
		debuglog.AddConf(target.Conf)
		debuglog.AddSecrets(target.ListSecrets()...)
	}
	return target, err
}

func (t Table) Find(selection pool.Selection) (*pool.Pool, error) {
	return t.resolve(func(config pool.Config) (*pool.Pool, error) { return config.Find(selection) })
}

func (t Table) Reopen(ref pool.Ref) (*pool.Pool, error) {
	return t.resolve(func(config pool.Config) (*pool.Pool, error) { return config.Reopen(ref) })
}

func (t Table) ForWorkspace(alias string, workspace locator.Workspace) (*pool.Pool, error) {
	return t.resolve(func(config pool.Config) (*pool.Pool, error) { return config.ForWorkspace(alias, workspace), nil })
}

// ListNames returns the pool names to offer as completions. It calls no service, and ignores an invalid config file.
func (t Table) ListNames() (names []string) {
	config, _ := t.LoadConfig()
	for _, listing := range config.List(locator.Workspace{}) {
		names = append(names, listing.Name)
	}
	return names
}

// List returns every pool that -c can name, given selection.Workspace.
// If the workspace cannot be read, it returns the other pools with the error.
func (t Table) List(ctx context.Context, selection pool.Selection) ([]pool.Listing, error) {
	workspace := selection.Workspace
	config, err := t.LoadConfig()
	if err != nil {
		return nil, err
	}
	attached, err := listAttachedPools(ctx, config, workspace)
	listings := append(config.List(workspace), attached...)
	if err != nil || slices.ContainsFunc(listings, func(listing pool.Listing) bool { return listing.Default }) {
		return listings, err
	}
	// A default_pool that is not listed is valid only if it is a URL.
	target, err := config.Find(pool.Selection{Workspace: workspace})
	if err == nil && target.URL != "" {
		return append(listings, pool.Listing{
			Name: target.Name, Type: target.Type, Location: target.URL, Source: "config", Default: true,
		}), nil
	}
	if err == nil {
		err = fmt.Errorf("there is no pool named %q%s", target.Name, suggest.Hint(target.Name, config.Names()))
	}
	return listings, fmt.Errorf("default_pool in %s: %w", config.Path, err)
}

// ResolveSettings validates a session's settings, including its environment. It starts and stops nothing.
func (Table) ResolveSettings(ctx context.Context, target *pool.Pool, requested pool.Settings) (pool.Resolved, error) {
	debuglog.AddConf(requested.Conf)
	resolved, err := target.Resolve(requested, func(effective *pool.Settings) error {
		if err := checkCapabilities(target, requested); err != nil {
			return err
		}
		return getProvider(target).CompleteSettings(ctx, requested, effective)
	})
	settings := resolved.Redacted()
	slog.DebugContext(ctx, "resolved session settings", "pool", target.Name, "type", target.Type,
		"resources", settings.Resources, "conf", settings.Conf, "environment", settings.Environment, "error", err)
	return resolved, target.NewScrubber(requested.Conf).ScrubError(err)
}

// checkCapabilities rejects the flags that a pool type has not declared support for.
func checkCapabilities(target *pool.Pool, requested pool.Settings) error {
	switch capabilities := target.Capabilities; {
	case !capabilities.Sessions: // The provider's error is more specific.
	case requested.ProxyUser != "" && !capabilities.ApacheFields:
		return fmt.Errorf("proxyUser needs an Apache Livy pool; a session on %s runs as you", target.Name)
	case requested.Lakehouse != (pool.Lakehouse{}) && !capabilities.Lakehouse && !capabilities.Local:
		return fmt.Errorf("defaultLakehouse needs a Fabric pool or local; %s has no lakehouse", target.Name)
	case requested.InstanceType+requested.RuntimeVersion != "" && !capabilities.InstanceTypes:
		return target.NewInstanceTypeError()
	case requested.Environment == "" && requested.EnvironmentVersion != "":
		return errors.New("--environment-version needs -e")
	case requested.Environment == "" || capabilities.Environments:
	case capabilities.Local:
		return fmt.Errorf("-e needs an Azure pool. On %s, Spark uses the kernel's own Python: "+
			"install packages with %%pip", target.Name)
	default:
		return fmt.Errorf("-e needs an Azure pool. On %s, name a packed environment in the conf spark.archives, "+
			"or send your own modules with `%%synapse add`", target.Name)
	}
	return nil
}

func (Table) NewTransport(ctx context.Context, resolved pool.Resolved, remoteName string) (session.Transport, error) {
	return getProvider(resolved.Pool()).NewTransport(ctx, resolved, remoteName)
}

func (Table) OpenTransport(
	ctx context.Context, target *pool.Pool, record sessionstore.Record,
) (session.Transport, error) {
	return getProvider(target).OpenTransport(ctx, record)
}

func (Table) NewJobBackend(target *pool.Pool) (job.Backend, error) {
	return getProvider(target).NewJobBackend()
}

func (Table) GetStorageAccess(target *pool.Pool) storage.Access { return NewStorageAccess(target) }

// CheckConnection checks that the pool's conf_env variables are set, and calls Provider.CheckConnection.
func (Table) CheckConnection(ctx context.Context, target *pool.Pool) (note string, err error) {
	if _, err := target.MergeConf(); err != nil {
		return "", err
	}
	return getProvider(target).CheckConnection(ctx)
}
