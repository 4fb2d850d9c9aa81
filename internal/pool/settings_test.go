package pool_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"synapsekernel/internal/pool"
	"synapsekernel/internal/secret"
	"synapsekernel/internal/sparkconf"
	"synapsekernel/internal/testing/pooltest"
)

type conf = map[string]string

func TestMergeConfMergesKeyByKey(t *testing.T) {
	target := &pool.Pool{Conf: conf{"a": "pool", "b": "pool", "c": "pool"}, ConfEnv: conf{"d": "POOL_TEST_VALUE"}}
	_, err := target.MergeConf()
	pooltest.AssertError(t, err, "POOL_TEST_VALUE, which is not set")
	if _, err := target.MergeConf(conf{"d": "given"}); err != nil {
		t.Errorf("an overridden key needs no variable: %v", err)
	}
	t.Setenv("POOL_TEST_VALUE", "variable")
	merged, _ := target.MergeConf(conf{"b": "body", "c": "body"}, conf{"c": "flag"})
	if !maps.Equal(merged, conf{"a": "pool", "b": "body", "c": "flag", "d": "variable"}) || target.Conf["b"] != "pool" {
		t.Errorf("got %v", merged)
	}
}

func TestNewScrubberWorksWithAnUnsetVariable(t *testing.T) {
	t.Setenv("POOL_TEST_KEY", "from-variable")
	t.Setenv("POOL_TEST_PLAIN", "under-a-plain-key\n")
	target := &pool.Pool{ConfEnv: conf{
		"fs.account.key": "POOL_TEST_KEY", "spark.app.db": "POOL_TEST_PLAIN", "spark.token": "POOL_TEST_UNSET",
	}}
	scrubber := target.NewScrubber(conf{"spark.db.password": "from-job-file"})
	scrubbed := scrubber.Scrub("from-variable, under-a-plain-key, from-job-file, other")
	if scrubbed != strings.Repeat(secret.Mask+", ", 3)+"other" {
		t.Errorf("got %q", scrubbed)
	}
}

func TestNewScrubberKeepsPlainConfEnvValues(t *testing.T) {
	scrub := func(key, variable, value string) string {
		t.Setenv(variable, value)
		return (&pool.Pool{ConfEnv: conf{key: variable}}).NewScrubber().Scrub("at " + value)
	}
	for _, value := range []string{
		"production", "db01.example.com:5432", "/Users/Ann/data", "s3://bucket/2027/logs", "jdbc:mysql://db/sales",
		"abfss://lake@account.dfs.core.windows.net/trips",
	} {
		if scrubbed := scrub("spark.app.source", "POOL_TEST_SOURCE", value); scrubbed != "at "+value {
			t.Errorf("%s became %q", value, scrubbed)
		}
		scrubbed := scrub("spark.app.key", "POOL_TEST_SOURCE", value) + scrub("spark.a", "POOL_TEST_PASS", value)
		if strings.Contains(scrubbed, value) {
			t.Errorf("a value that is named like a secret became %q", scrubbed)
		}
	}
	for _, value := range []string{
		"hunter2", "123456", "correct-horse-battery", "Pa55.word", "/k7MDENG/bPxRfiCY", "https://u:hunter@host",
		"https://example.com/in/0123456789abcdef", "https://example.com/in?code=x", "abcdefghijklmnopqrstuvwxyz",
	} {
		if scrubbed := scrub("spark.app.source", "POOL_TEST_SOURCE", value); scrubbed != "at "+secret.Mask {
			t.Errorf("%s became %q", value, scrubbed)
		}
	}
}

func TestRedactConfMasksEveryConfEnvValue(t *testing.T) {
	t.Setenv("POOL_TEST_PIN", "1234")
	t.Setenv("POOL_TEST_PLAIN", "plain-value")
	target := &pool.Pool{ConfEnv: conf{"pin": "POOL_TEST_PIN", "db": "POOL_TEST_PLAIN", "set": "POOL_TEST_UNSET"}}
	redacted := target.RedactConf(conf{
		"pin": "1234", "db": "plain-value", "copy": "a plain-value", "set": "visible", "a.password": "other-value",
	})
	expected := conf{
		"pin": secret.Mask, "db": secret.Mask, "copy": "a " + secret.Mask, "set": "visible", "a.password": secret.Mask,
	}
	if !maps.Equal(redacted, expected) {
		t.Errorf("got %v", redacted)
	}
}

func TestResolveAppliesPrecedenceAndRedacts(t *testing.T) {
	t.Setenv("POOL_TEST_PLAIN", pooltest.Secret)
	target := &pool.Pool{
		Capabilities: pool.Capabilities{Persistent: true},
		Conf:         conf{sparkconf.DriverMemory: "1g", sparkconf.ExecutorCores: "2", sparkconf.DriverCores: "2"},
		ConfEnv:      conf{"db": "POOL_TEST_PLAIN"},
	}
	requested := pool.Settings{
		Conf: conf{sparkconf.ExecutorCores: "3"}, Resources: sparkconf.Resources{DriverMemory: "8g"},
	}
	resolved, err := target.Resolve(requested, nil)
	if err != nil {
		t.Fatal(err)
	}
	expected := pool.Settings{
		Conf: conf{
			sparkconf.DriverMemory: "8g", sparkconf.ExecutorCores: "3", sparkconf.DriverCores: "2",
			"db": pooltest.Secret,
		},
		Resources:   sparkconf.Resources{DriverMemory: "8g", DriverCores: 2, ExecutorCores: 3},
		IdleTimeout: 30 * time.Minute,
	}
	if !resolved.Effective().Equal(expected) || !resolved.Requested().Equal(requested) {
		t.Errorf("got effective %+v, requested %+v", resolved.Effective(), resolved.Requested())
	}
	expected.Conf["db"] = secret.Mask
	if !resolved.Redacted().Equal(expected) || resolved.Scrubber().Scrub(pooltest.Secret) != secret.Mask {
		t.Errorf("got redacted %+v", resolved.Redacted())
	}
}

func TestResolvedIsImmutable(t *testing.T) {
	t.Parallel()
	requested := pool.Settings{Conf: conf{"a": "1"}}
	resolved, _ := new(pool.Pool).Resolve(requested, nil)
	format := func() string { return fmt.Sprint(resolved.Requested(), resolved.Effective(), resolved.Redacted()) }
	expected := format()
	copies := []pool.Settings{requested, resolved.Requested(), resolved.Effective(), resolved.Redacted()}
	for _, settings := range copies {
		settings.Conf["a"] = "2"
	}
	if format() != expected {
		t.Errorf("got %s, expected %s", format(), expected)
	}
}

func TestResolveRejectsInvalidSettings(t *testing.T) {
	t.Parallel()
	for expected, settings := range map[string]pool.Settings{
		`"my etl" cannot name a session`: {Name: "my etl"},
		"--keep needs a remote pool":     {Keep: true},
		"spark.driver.cores must be":     {Conf: conf{sparkconf.DriverCores: "many"}},
	} {
		_, err := new(pool.Pool).Resolve(settings, nil)
		pooltest.AssertError(t, err, expected)
	}
}

func TestSettingsAndRefKeepTheirJSONKeys(t *testing.T) {
	t.Parallel()
	for expected, value := range map[string]any{
		`{"Name":"n","Conf":{"a":"b"},"Sizes":{"driverMemory":"1g","driverCores":1,"executorMemory":"2g",` +
			`"executorCores":2,"numExecutors":3},"Environment":"e","EnvironmentVersion":"4","InstanceType":"i",` +
			`"RuntimeVersion":"3.5","Keep":true,"IdleTimeout":60000000000}`: new(pool.Settings),
		`{"name":"n","type":"azureml","url":"u","compute":"c","workspace":{"subscription_id":"s",` +
			`"resource_group":"r","workspace_name":"w"},"cloud":"AzureCloud","tenant":"t"}`: new(pool.Ref),
	} {
		if err := json.Unmarshal([]byte(expected), value); err != nil {
			t.Fatal(err)
		}
		if encoded, err := json.Marshal(value); string(encoded) != expected {
			t.Errorf("got %s, %v, expected %s", encoded, err, expected)
		}
	}
}
