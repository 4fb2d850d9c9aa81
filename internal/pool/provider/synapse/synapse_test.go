package synapse

import (
	"context"
	"testing"

	"synapsekernel/internal/pool"
	"synapsekernel/internal/pool/provider"
	"synapsekernel/internal/sparkconf"
	"synapsekernel/internal/testing/pooltest"
)

const poolURL = "https://w.dev.azuresynapse.azure.cn" + poolsPath + "small"

var table = provider.Table{Type}

func TestOpenTakesTheCloudFromTheHost(t *testing.T) {
	pooltest.SetConfig(t, `
		pools.direct = { url = "`+poolURL+`", cloud = "AzureCloud" }
		pools.gateway = { type = "synapse", url = "https://gateway.example.com/any", cloud = "azureusgovernment" }`)
	for name, expected := range map[string]string{"direct": "AzureChinaCloud", "gateway": "AzureUSGovernment"} {
		if cloud := pooltest.Find(t, table, name).Cloud; cloud != expected {
			t.Errorf("%s: got %s, expected %s", name, cloud, expected)
		}
	}
	pooltest.AssertConfigErrors(t, table, map[string]string{
		`pools.a.url = "https://w.dev.azuresynapse.net"`: "sparkPools/POOL",
	})
}

func TestCompleteSettingsAppliesDefaultResourcesLast(t *testing.T) {
	pooltest.SetConfig(t, "")
	resolved, err := table.ResolveSettings(t.Context(), pooltest.Find(t, table, poolURL), pool.Settings{
		Resources: sparkconf.Resources{DriverCores: 8},
		Conf:      map[string]string{sparkconf.ExecutorMemory: "56g", sparkconf.DriverCores: "2"},
	})
	expected := sparkconf.Resources{
		DriverMemory: "28g", DriverCores: 8, ExecutorMemory: "56g", ExecutorCores: 4, NumExecutors: 2,
	}
	if resources := resolved.Effective().Resources; resources != expected {
		t.Errorf("got %+v, %v", resources, err)
	}
}

func TestCompleteSettingsValidatesTheEnvironment(t *testing.T) {
	pooltest.SetConfig(t, "")
	pooltest.WriteFile(t, "env.yml", "dependencies: [scipy]")
	target, isForbidden := pooltest.Find(t, table, poolURL), false
	target.Provider.(*synapseProvider).forbidsPackages = func(context.Context) bool { return isForbidden }
	resolved, err := table.ResolveSettings(t.Context(), target, pool.Settings{Environment: "env.yml"})
	if resolved.Effective().Conda != "dependencies: [scipy]" {
		t.Errorf("got %q, %v", resolved.Effective().Conda, err)
	}
	isForbidden = true
	for environment, expected := range map[string]string{
		"env.yml": "the Spark pool small does not allow session packages",
		"no.yml":  "no.yml", "registered": "no Azure ML workspace",
	} {
		_, err := table.ResolveSettings(t.Context(), target, pool.Settings{Environment: environment})
		pooltest.AssertError(t, err, expected)
	}
}
