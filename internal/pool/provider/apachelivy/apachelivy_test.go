package apachelivy

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"synapsekernel/internal/pool"
	"synapsekernel/internal/pool/provider"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/sparkconf"
	"synapsekernel/internal/testing/pooltest"
	"synapsekernel/internal/transport"
	"synapsekernel/livy"
)

var table = provider.Table{Type}

func TestOpenRejectsInvalidCredentialKeys(t *testing.T) {
	const team = "[pools.team]\nurl = \"https://livy.example.com\"\n"
	pooltest.AssertConfigErrors(t, table, map[string]string{
		team + `password = "hunter2"`:                       "password_env",
		team + `user = "u"`:                                 "user needs password_env",
		team + "user = \"u\"\ntoken_env = \"T\"":            "user needs password_env",
		team + `password_env = "P"`:                         "password_env needs a user",
		team + "token_env = \"A\"\ntoken_command = [\"b\"]": `:3: pool "team": give only one of`,
	})
}

func TestCheckConnectionSendsEachKindOfCredential(t *testing.T) {
	pooltest.SetConfig(t, "")
	t.Setenv("LIVY_SECRET", "hunter2\n")
	server := pooltest.NewLivyServer(t)
	server.Start()
	for keys, expectedHeader := range map[string][2]string{
		"user = \"u\"\npassword_env = \"LIVY_SECRET\"":             {"Authorization", "Basic dTpodW50ZXIy"},
		"user = \"u\"\npassword_command = [\"echo\", \"hunter2\"]": {"Authorization", "Basic dTpodW50ZXIy"},
		`token_env = "LIVY_SECRET"`:                                {"Authorization", "Bearer hunter2"},
		`token_command = ["echo", "$HOME;"]`:                       {"Authorization", "Bearer $HOME;"},
		`headers_env = { X-Api-Key = "LIVY_SECRET" }`:              {"X-Api-Key", "hunter2"},
		`headers = { x-requested-by = "team", X-Other = "yes" }`:   {"X-Requested-By", "team"},
	} {
		pooltest.WriteFile(t, "config.toml", fmt.Sprintf("[pools.team]\nurl = %q\n%s", server.URL, keys))
		if _, err := table.CheckConnection(t.Context(), pooltest.Find(t, table, "team")); err != nil {
			t.Fatal(err)
		}
		if value := (<-server.Requests).Header.Get(expectedHeader[0]); value != expectedHeader[1] {
			t.Errorf("%s: got %q", keys, value)
		}
	}
}

func TestOpenSparkmagicAppliesCredentialsAndSessionSettings(t *testing.T) {
	pooltest.SetConfig(t, "")
	server := pooltest.NewLivyServer(t)
	server.Start()
	pooltest.WriteFile(t, ".sparkmagic/config.json", `{
		"kernel_python_credentials":
			{"url": "`+server.URL+`", "username": "u", "base64_password": "aHVudGVyMg==", "auth": "Basic_Access"},
		"custom_headers": {"X-Team": "a", "Cookie": "id=1"},
		"session_configs_defaults": {"conf": {"spark.a": 1}, "executorCores": 8, "numExecutors": 1},
		"session_configs":
			{"driverMemory": "2g", "proxyUser": "p", "jars": ["hdfs:///a.jar"], "conf": {"spark.b": "x"}}}`)
	resolved, err := table.ResolveSettings(t.Context(), pooltest.Find(t, table, "sparkmagic"), pool.Settings{
		Conf: map[string]string{sparkconf.ExecutorInstances: "5"}, Resources: sparkconf.Resources{DriverCores: 3},
	})
	if err != nil {
		t.Fatal(err)
	}
	sessionTransport, err := table.NewTransport(t.Context(), resolved, "remote")
	if err != nil {
		t.Fatal(err)
	}
	err = sessionTransport.Start(t.Context(), protocol.HelperSettings{}, func(transport.Status) {})
	pooltest.AssertError(t, err, "400")

	expected := livy.Spec{
		Name: "remote", DriverMemory: "2g", DriverCores: 3, ExecutorCores: 8, NumExecutors: 5,
		ProxyUser: "p", Jars: []string{"hdfs:///a.jar"},
		Conf: map[string]string{
			"spark.a": "1", "spark.b": "x", sparkconf.ExecutorInstances: "5", "spark.scheduler.mode": "FAIR",
		},
	}
	if diff := cmp.Diff(expected, <-server.Specs); diff != "" {
		t.Error(diff)
	}
	header := (<-server.Requests).Header
	for name, value := range map[string]string{"Authorization": "Basic dTpodW50ZXIy", "X-Team": "a", "Cookie": "id=1"} {
		if header.Get(name) != value {
			t.Errorf("header %s is %q, expected %q", name, header.Get(name), value)
		}
	}
}

func TestOpenSparkmagicAcceptsKerberosOverHTTPWithTheEntryThatItsErrorNames(t *testing.T) {
	const sparkmagic = `{"kernel_python_credentials": {"url": "http://livy.example.com:8998", "auth": "Kerberos"},
		"session_configs": {"conf": {"spark.a": "1", "spark.b": "1", "db.password": "hunter2-hunter2"}}}`
	newTransport := func(config string) (pool.Resolved, error) {
		pooltest.SetConfig(t, config)
		pooltest.WriteFile(t, ".sparkmagic/config.json", sparkmagic)
		resolved, err := table.ResolveSettings(t.Context(), pooltest.Find(t, table, "sparkmagic"), pool.Settings{})
		if err == nil {
			_, err = table.NewTransport(t.Context(), resolved, "remote") // It sends no request.
		}
		return resolved, err
	}
	_, err := newTransport("")
	pooltest.AssertError(t, err, "set allow_http = true in [pools.sparkmagic] in ")
	resolved, err := newTransport("[pools.sparkmagic]\nallow_http = true\nconf = { 'spark.b' = '2' }")
	if conf := resolved.Effective().Conf; err != nil || conf["spark.a"] != "1" || conf["spark.b"] != "2" {
		t.Errorf("got %v, %v", conf, err)
	}
}

func TestOpenSparkmagicReportsItsMissingFileOnlyWhenItIsSelected(t *testing.T) {
	pooltest.SetConfig(t, "[pools.sparkmagic]\nallow_http = true\n[pools.a]\nurl = 'https://livy.example.com'")
	pooltest.Find(t, table, "a")
	_, err := table.Find(pool.Selection{Name: "sparkmagic"})
	pooltest.AssertError(t, err, "config.json")
}

func TestOpenSparkmagicRejectsACustomAuthenticator(t *testing.T) {
	pooltest.SetConfig(t, "")
	pooltest.WriteFile(t, ".sparkmagic/config.json", `{"kernel_python_credentials": {"auth": "Google"}}`)
	_, err := table.Find(pool.Selection{Name: "sparkmagic"})
	pooltest.AssertError(t, err, "config.json: its authentication method, Google")
}

func TestNewTransportSendsOnlyFlagsAsResourceFields(t *testing.T) {
	server := pooltest.NewLivyServer(t)
	server.Start()
	pooltest.SetConfig(t, "")
	conf := map[string]string{
		sparkconf.ExecutorMemory: "2g", sparkconf.DynamicAllocation: "true", sparkconf.MinExecutors: "1",
	}
	resolved, err := table.ResolveSettings(t.Context(), pooltest.Find(t, table, server.URL),
		pool.Settings{Conf: conf, Resources: sparkconf.Resources{DriverCores: 3}})
	if err != nil {
		t.Fatal(err)
	}
	sessionTransport, err := table.NewTransport(t.Context(), resolved, "remote")
	if err != nil {
		t.Fatal(err)
	}
	err = sessionTransport.Start(t.Context(), protocol.HelperSettings{}, func(transport.Status) {})
	pooltest.AssertError(t, err, "400")
	conf["spark.scheduler.mode"] = "FAIR"
	if diff := cmp.Diff(livy.Spec{Name: "remote", DriverCores: 3, Conf: conf}, <-server.Specs); diff != "" {
		t.Error(diff)
	}
}

func TestOpenSparkmagicSelectsEMRServerlessByItsHost(t *testing.T) {
	pooltest.SetConfig(t, "")
	const roleKey = "emr-serverless.session.executionRoleArn"
	pooltest.WriteFile(t, ".sparkmagic/config.json", `{
		"kernel_python_credentials":
			{"url": "https://00abc.livy.emr-serverless-services.eu-west-1.amazonaws.com", "auth": "Custom_Auth"},
		"session_configs": {"driverCores": 8, "conf": {"`+roleKey+`": "role"}}}`)
	target := pooltest.Find(t, table, "sparkmagic")
	resolved, err := table.ResolveSettings(t.Context(), target, pool.Settings{})
	if target.Type != "emr-serverless" || resolved.Effective().Conf[roleKey] != "role" {
		t.Errorf("got the type %q and %+v, %v", target.Type, resolved.Effective(), err)
	}
	if cores := resolved.Effective().Resources.DriverCores; cores != 8 {
		t.Errorf("the effective settings have %d driver cores, expected sparkmagic's 8", cores)
	}
}
