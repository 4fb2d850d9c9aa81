package sagemaker

import (
	"strings"
	"testing"

	"synapsekernel/internal/pool"
	"synapsekernel/internal/pool/provider"
	"synapsekernel/internal/testing/pooltest"
)

const entry = "[pools.aws]\ntype = \"sagemaker\"\nregion = \"us-east-1\"\n"

var table = provider.Table{Type}

func TestResolveSettingsRejectsEverySession(t *testing.T) {
	pooltest.SetConfig(t, entry)
	for _, settings := range []pool.Settings{{}, {Keep: true}, {Environment: "env"}, {InstanceType: "ml.m5.large"}} {
		_, err := table.ResolveSettings(t.Context(), pooltest.Find(t, table, "aws"), settings)
		pooltest.AssertError(t, err, "runs jobs and has no sessions")
	}
}

func TestOpenDecodesNestedConfigurationInAnyCase(t *testing.T) {
	pooltest.SetConfig(t, entry+`[[pools.aws.configuration]]
		Classification = "spark-env"
		Configurations = [{ classification = "export", Properties = { NAME = "value" } }]`)
	configuration := pooltest.Find(t, table, "aws").Provider.(sageMakerProvider).Configuration
	if configuration[0].Classification != "spark-env" ||
		configuration[0].Configurations[0].Properties["NAME"] != "value" {
		t.Errorf("got %+v", configuration)
	}
	pooltest.AssertConfigErrors(t, table, map[string]string{
		entry + "[[pools.aws.configuration]]\npropertes = {}": `:5: pool "aws": unknown key "propertes" in`,
		entry + `instance_count = "2"`:                        "must be an integer",
	})
}

func TestCheckConnectionOnlyLooksForCredentials(t *testing.T) {
	pooltest.SetConfig(t, entry)
	_, err := table.CheckConnection(t.Context(), pooltest.Find(t, table, "aws"))
	pooltest.AssertError(t, err, "aws configure")
	t.Setenv("AWS_ACCESS_KEY_ID", "test")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test")
	note, err := table.CheckConnection(t.Context(), pooltest.Find(t, table, "aws"))
	if err != nil || !strings.Contains(note, "SageMaker was not called") {
		t.Errorf("got %q, %v", note, err)
	}
}
