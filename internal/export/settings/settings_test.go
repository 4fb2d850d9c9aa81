package settings_test

import (
	"testing"

	"synapsekernel/internal/export/program"
	"synapsekernel/internal/export/settings"
	"synapsekernel/internal/job/spec"
	"synapsekernel/internal/pool/provider"
	"synapsekernel/internal/pool/provider/local"
	"synapsekernel/internal/sparkconf"
	"synapsekernel/internal/testing/notebooktest"
	"synapsekernel/internal/testing/pooltest"
)

func resolve(t *testing.T, text string, options settings.Options) (settings.Settings, *program.Report) {
	t.Helper()
	pooltest.SetConfig(t, "")
	config, err := provider.Table{local.Type}.LoadConfig()
	if err != nil {
		t.Fatal(err)
	}
	options.Pools = config
	fixture := notebooktest.Read(t, text+"\n---\n%%synapse\nspark")
	return settings.Resolve(fixture.Notebook, options, fixture.Report), fixture.Report
}

func TestResolveAppliesFlagsOverNotebook(t *testing.T) {
	var options settings.Options
	options.Flags.Resources.NumExecutors = 9
	result, report := resolve(t, "---\n%synapse start -c attached -n 3 --driver-cores 8 -e myenv", options)
	notebooktest.RequireMessage(t, report, program.Error, "")
	if result.Compute != "attached" || !result.IsRemote || result.Environment.Ref != "azureml:myenv@latest" ||
		result.Conf[sparkconf.ExecutorInstances] != "9" || result.Conf[sparkconf.DriverCores] != "8" {
		t.Errorf("got %+v", result)
	}
}

func TestResolvePinsRecordedSession(t *testing.T) {
	result, _ := resolve(t, "--- spark=4.0.1\n%synapse start", settings.Options{})
	if result.IsRemote || result.Tags[spec.PoolTag] != "local" || result.Conf["spark.sql.ansi.enabled"] != "true" ||
		result.Conf["spark.sql.session.timeZone"] != "Europe/Warsaw" {
		t.Errorf("got %+v", result)
	}
}

func TestResolveRequiresDynamicFlags(t *testing.T) {
	const text = "---\nn = input()\n%synapse start --num-executors $n -s $n"
	_, report := resolve(t, text, settings.Options{})
	notebooktest.RequireMessage(t, report, program.Error, "give it to export with -n")
	_, report = resolve(t, text, settings.Options{GivenFlags: []string{"--num-executors"}})
	notebooktest.RequireMessage(t, report, program.Error, "")
}
