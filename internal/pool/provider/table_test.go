package provider_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"synapsekernel/internal/job"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/pool/provider"
	"synapsekernel/internal/pool/provider/apachelivy"
	"synapsekernel/internal/pool/provider/azuremlpool"
	"synapsekernel/internal/pool/provider/local"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/sessionstore"
	"synapsekernel/internal/testing/memorytransport"
	"synapsekernel/internal/testing/pooltest"
	"synapsekernel/session"
)

// memoryProvider is a complete pool type that no other package knows.
type memoryProvider struct {
	Cores int    `toml:"cores"`
	URL   string `toml:"url"`

	pool    *pool.Pool
	cluster *memorytransport.Cluster
}

func newMemoryType(cluster *memorytransport.Cluster) pool.Type {
	open := func(target *pool.Pool, p memoryProvider) (provider.Provider, error) {
		if p.Cores < 0 {
			return nil, pool.NewKeyError("cores", "cores must not be negative")
		}
		target.URL, target.Capabilities = p.URL, pool.Capabilities{Sessions: true, Persistent: true}
		p.pool, p.cluster = target, cluster
		return p, nil
	}
	return pool.Type{Name: "memory", Schemes: []string{"memory"}, Open: provider.NewOpener(open)}
}

func (p memoryProvider) CompleteSettings(_ context.Context, _ pool.Settings, effective *pool.Settings) error {
	effective.Resources.DriverCores = p.Cores
	return nil
}

func (p memoryProvider) NewTransport(ctx context.Context, r pool.Resolved, name string) (session.Transport, error) {
	return p.cluster.NewTransport(ctx, r, name)
}

func (p memoryProvider) OpenTransport(ctx context.Context, record sessionstore.Record) (session.Transport, error) {
	return p.cluster.OpenTransport(ctx, p.pool, record)
}

func (memoryProvider) NewJobBackend() (job.Backend, error)             { return nil, errors.ErrUnsupported }
func (memoryProvider) CheckConnection(context.Context) (string, error) { return "in memory", nil }

var table = provider.Table{local.Type, azuremlpool.Type, apachelivy.Type}

func TestTableRunsASessionOnANewPoolType(t *testing.T) {
	home := pooltest.SetConfig(t, "[pools.test]\nurl = \"memory://one\"\ncores = 3")
	cluster := memorytransport.NewCluster()
	table := append(slices.Clone(table), newMemoryType(cluster))
	target := pooltest.Find(t, table, "test")

	resolved, err := table.ResolveSettings(t.Context(), target, pool.Settings{Name: "etl", Keep: true})
	if err != nil || resolved.Effective().Resources.DriverCores != 3 {
		t.Fatalf("got %+v, %v", resolved.Effective(), err)
	}
	manager := session.Manager{Store: sessionstore.Store{Directory: home}, Providers: table}
	prepared, err := manager.Prepare(t.Context(), resolved)
	if err == nil {
		err = errors.Join(prepared.Start(t.Context(), func(protocol.Event) {}), prepared.Release(t.Context()))
	}
	if err != nil || !cluster.Drivers()[0].IsRunning() {
		t.Fatalf("the session is not running: %v", err)
	}
	if _, err := manager.StopByName(t.Context(), "etl"); err != nil || cluster.Drivers()[0].IsRunning() {
		t.Errorf("the session was not stopped: %v", err)
	}

	listings, err := table.List(t.Context(), pool.Selection{})
	expected := pool.Listing{Name: "test", Type: "memory", Location: "memory://one", Source: "config"}
	if err != nil || !slices.Contains(listings, expected) {
		t.Errorf("got %+v, %v", listings, err)
	}
	if note, err := table.CheckConnection(t.Context(), target); note != "in memory" {
		t.Errorf("got %q, %v", note, err)
	}
	if _, err := table.NewJobBackend(target); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("the job back end did not come from the provider: %v", err)
	}
	for expected, settings := range map[string]pool.Settings{
		"-e needs an Azure pool":         {Environment: "env.yml"},
		"--environment-version needs -e": {EnvironmentVersion: "1"},
		"are for -c serverless":          {RuntimeVersion: "3.5"},
	} {
		_, err := table.ResolveSettings(t.Context(), target, settings)
		pooltest.AssertError(t, err, expected)
	}
	pooltest.AssertConfigErrors(t, table, map[string]string{
		"[pools.a]\ntype = \"memory\"\ncores = -1":      `:3: pool "a": cores must not be negative`,
		"[pools.a]\ntype = \"memory\"\nqueue = \"etl\"": `:3: pool "a": unknown key "queue"`,
	})
}

func TestListValidatesTheDefaultPool(t *testing.T) {
	pooltest.SetConfig(t, "default_pool = \"Team\"\n[pools.team]\nurl = \"http://localhost\"")
	_, err := table.List(t.Context(), pool.Selection{})
	pooltest.AssertError(t, err, `did you mean "team"`)
	if names := table.ListNames(); !slices.Equal(names, []string{"local", "team"}) {
		t.Errorf("got names %v", names)
	}

	pooltest.WriteFile(t, "config.toml", `default_pool = "http://localhost"`)
	listings, err := table.List(t.Context(), pool.Selection{})
	if err != nil || len(listings) != 2 || !listings[1].Default {
		t.Errorf("got %+v, %v", listings, err)
	}
}

func TestCheckConnectionReportsAnUnsetConfEnvVariable(t *testing.T) {
	pooltest.SetConfig(t, "[pools.local]\nconf_env = { key = \"POOL_TEST_UNSET\" }")
	_, err := table.CheckConnection(t.Context(), pooltest.Find(t, table, "local"))
	pooltest.AssertError(t, err, "POOL_TEST_UNSET, which is not set")
}

func TestResolveSettingsScrubsItsError(t *testing.T) {
	pooltest.SetConfig(t, `pools.local.conf_env = { "spark.driver.cores" = "POOL_TEST_VALUE" }`)
	t.Setenv("POOL_TEST_VALUE", pooltest.Secret)
	_, err := table.ResolveSettings(t.Context(), pooltest.Find(t, table, "local"), pool.Settings{})
	pooltest.AssertError(t, err, "spark.driver.cores must be")
}
