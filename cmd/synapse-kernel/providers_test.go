package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"synapsekernel/internal/cloud/azureml/locator"
	"synapsekernel/internal/cloud/storage"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/render"
	"synapsekernel/internal/testing/pooltest"
)

//go:embed testdata/released_config.toml
var releasedConfig string

func captureStdout(t *testing.T, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	err := runInProcess(t.Context(), args, &stdout, &stderr)
	return stdout.String(), err
}

func TestProvidersSelectTheTypeByHost(t *testing.T) {
	pooltest.SetConfig(t, "")
	const emrURL = "https://00abc.livy.emr-serverless-services.eu-west-1.amazonaws.com"
	for name, expected := range map[string]string{
		"": "local", "serverless": "azureml", "http://localhost:8998/": "livy", emrURL: "emr-serverless",

		"https://w.dev.azuresynapse.azure.cn/livyApi/versions/1/sparkPools/p":              "synapse",
		"https://api.fabric.microsoft.com/v1/workspaces/a/lakehouses/b/livyapi/versions/1": "fabric",

		// A host that only resembles a cloud's must not receive that cloud's token.
		"https://w.dev.azuresynapse.net.example.com": "livy", "https://example.com/w.dev.azuresynapse.net": "livy",
		"https://notapi.fabric.microsoft.com": "livy", emrURL + ".example.com": "livy",
	} {
		if target := pooltest.Find(t, providers, name); target.Type != expected {
			t.Errorf("%q has type %s, expected %s", name, target.Type, expected)
		}
	}
	_, err := providers.Reopen(pool.Ref{Name: "removed", Type: "unknown"})
	pooltest.AssertError(t, err, `no longer has the unknown pool "removed"`)
}

func TestFindReadsTheReleasedConfig(t *testing.T) {
	pooltest.SetConfig(t, releasedConfig)
	workspace := locator.Workspace{Subscription: "s", ResourceGroup: "r", Name: "default-workspace"}
	synapseWorkspace := locator.Workspace{Subscription: "s", ResourceGroup: "r", Name: "synapse-workspace"}
	for name, expected := range map[string]pool.Ref{
		"": {Name: "team", Type: "livy", URL: "https://livy.example.com/gateway", Workspace: workspace},
		"synapse": {
			Name: "synapse", Type: "synapse", Workspace: synapseWorkspace,
			URL:   "https://w.dev.azuresynapse.azure.cn/livyApi/versions/2019-11-01-preview/sparkPools/small",
			Cloud: "AzureChinaCloud", Tenant: "synapse-tenant",
		},
		"serverless": {
			Name: "serverless", Type: "azureml", Workspace: workspace,
			Cloud: "AzureUSGovernment", Tenant: "default-tenant",
		},
	} {
		if ref := pooltest.Find(t, providers, name).Ref(); ref != expected {
			t.Errorf("got %+v, expected %+v", ref, expected)
		}
	}
	for name, expected := range map[string]storage.Access{
		"team": {Region: "eu-west-2", Profile: "team"}, "fabric": {Tenant: "fabric-tenant"},
		"sagemaker": {Region: "us-west-2", Profile: "sagemaker"},
	} {
		access := providers.GetStorageAccess(pooltest.Find(t, providers, name))
		if fmt.Sprint(access) != fmt.Sprint(expected) {
			t.Errorf("%s: got %+v, expected %+v", name, access, expected)
		}
	}
	resolved, err := providers.ResolveSettings(t.Context(), pooltest.Find(t, providers, "emr"), pool.Settings{})
	if !strings.Contains(fmt.Sprint(resolved.Effective().Conf), "role/emr") {
		t.Errorf("got %+v, %v", resolved.Effective(), err)
	}
	if names := providers.ListNames(); len(names) != strings.Count(releasedConfig, "\n[pools.") {
		t.Errorf("got names %v", names)
	}
}

func TestJobRunAppliesTheReleasedConfigAndMasksConfEnv(t *testing.T) {
	pooltest.SetConfig(t, releasedConfig)
	t.Setenv("TEST_DATABASE", pooltest.Secret)
	pooltest.WriteFile(t, "aws_config", "[profile sagemaker]")
	t.Setenv("AWS_CONFIG_FILE", "aws_config")
	pooltest.WriteFile(t, "src/main.py", "")
	pooltest.WriteFile(t, "job.yaml", `{type: spark, code: ./src, entry: {file: main.py}, conf: {
  spark.driver.cores: 1, spark.driver.memory: 2g,
  spark.executor.cores: 2, spark.executor.memory: 2g, spark.executor.instances: 2}}`)
	const maskedEntry = `"spark.app.database": "********"`
	for name, fragments := range map[string][]string{
		"local":      {maskedEntry, "local[2]", "spark.sql.shuffle.partitions"},
		"team":       {maskedEntry, `"etl"`, `"nightly"`, "s3://team/staging/", "s3://team/events/"},
		"synapse":    {"synapse.dfs.core.windows.net/staging/", "synapse.dfs.core.windows.net/events/"},
		"fabric":     {"fabric.dfs.core.windows.net/staging/", "fabric.dfs.core.windows.net/events/"},
		"serverless": {maskedEntry, "usgovcloudapi.net", "standard_e8s_v3", `"3.4"`},
		"attached":   {"default-workspace/computes/large"},
		"sagemaker": {
			maskedEntry, "role/sagemaker", "s3://sagemaker/staging/", "s3://sagemaker/events/", "spark:custom",
			"ml.m5.xlarge", `"InstanceCount": 3`, `"VolumeSizeInGB": 77`, "4321", `"EXPORTED": "yes"`,
		},
		"sagemaker-runtime": {"us-west-2.amazonaws.com/sagemaker-spark-processing:3.5"},
	} {
		plan, err := captureStdout(t, "job", "run", "job.yaml", "--dry-run", "--pool", name)
		isMissing := func(fragment string) bool { return !strings.Contains(plan, fragment) }
		if err != nil || slices.ContainsFunc(fragments, isMissing) || strings.Contains(plan, pooltest.Secret) {
			t.Errorf("%s: got %s, %v, expected %q and no secret", name, plan, err, fragments)
		}
	}
}

func TestPoolsCommandPrintsATableAndJSON(t *testing.T) {
	pooltest.SetConfig(t, `pools."a&b".url = "https://livy.example.com"`)
	table, err := captureStdout(t, "pools")
	expected := "Name             Type   From      Where\n" +
		"local (default)  local  built in  this machine\n" +
		"a&b              livy   config    https://livy.example.com\n"
	if table != expected {
		t.Errorf("got\n%s%v", table, err)
	}
	text, err := captureStdout(t, "pools", "--json")
	var listings []pool.Listing
	if errors.Join(err, json.Unmarshal([]byte(text), &listings)) != nil || !strings.Contains(text, `"a&b"`) {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestSessionsCommandWithNoRecords(t *testing.T) {
	pooltest.SetConfig(t, "")
	for flag, expected := range map[string]string{"--json=false": render.NoSessions + "\n", "--json": "[]\n"} {
		if output, err := captureStdout(t, "sessions", flag); output != expected || err != nil {
			t.Errorf("%s: got %q, %v", flag, output, err)
		}
	}
	_, err := captureStdout(t, "sessions", "stop", "etl")
	pooltest.AssertError(t, err, `"etl"`)
}

type codedError int

func (codedError) Error() string   { return "failed" }
func (e codedError) ExitCode() int { return int(e) }

func TestGetExitCode(t *testing.T) {
	t.Parallel()
	for err, expected := range map[error]int{
		exec.ErrNotFound: 1, codedError(-1): 1, fmt.Errorf("job: %w", codedError(3)): 3,
	} {
		if code := getExitCode(err); code != expected {
			t.Errorf("%#v: got %d, expected %d", err, code, expected)
		}
	}
}
