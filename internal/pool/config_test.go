package pool_test

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"synapsekernel/internal/cloud/azureml/locator"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/testing/pooltest"
)

type group struct {
	Name   string  `toml:"name"`
	Groups []group `toml:"groups"`
}

type fakeKeys struct {
	URL          string   `toml:"url"`
	Compute      string   `toml:"compute"`
	Workspace    string   `toml:"workspace"`
	Staging      string   `toml:"staging"`
	TokenEnv     string   `toml:"token_env"`
	TokenCommand []string `toml:"token_command"`
	AllowHTTP    bool     `toml:"allow_http"`
	Groups       []group  `toml:"groups"`
}

func openFake(target *pool.Pool, entry pool.Entry) (any, error) {
	var keys fakeKeys
	err := entry.Decode(target.Type, &keys)
	target.URL, target.Compute = keys.URL, keys.Compute
	target.Capabilities.WorkspaceJobs = target.Type == "workspace"
	if keys.Workspace != "" {
		target.Workspace = locator.Workspace{Subscription: "s", ResourceGroup: "r", Name: keys.Workspace}
	}
	return keys, err
}

// fakeTypes claim pool names in each way that pool.Type offers.
var fakeTypes = []pool.Type{
	{Name: "process", BuiltIn: pool.LocalName, Open: openFake},
	{Name: "workspace", BuiltIn: pool.ServerlessName, Open: openFake},
	{Name: "server", Schemes: []string{"https"}, Open: openFake},
	{Name: "vendor", MatchesHost: func(host string) bool { return host == "vendor.example.com" }, Open: openFake},
}

func loadConfig(t *testing.T) pool.Config {
	t.Helper()
	config, err := pool.LoadConfig(fakeTypes)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestLoadConfigReportsTheLineAndTheFix(t *testing.T) {
	const team = "[pools.team]\nurl = \"https://livy.example.com\"\n"
	pooltest.AssertConfigErrors(t, fakeTypes, map[string]string{
		"\ndefault = \"team\"":                  `:2: unknown key "default"`,
		"default_pool = 1":                      ":1: this value must be a quoted string",
		"pools = 1":                             ":1: this value must be a table",
		"[pools]\na = 1":                        ":2: this value must be a table",
		"[pools.a]":                             `:1: pool "a": it needs a type: process, workspace, server, vendor`,
		"[pools.a]\nURL = \"x\"":                `:2: pool "a": unknown key "URL"; did you mean "url"`,
		"[pools.a]\nurl = \"livy:8998\"":        ":2: pool \"a\": a pool's URL looks like https://",
		"[pools.a]\ntype = [1]":                 `:2: pool "a": the type "[1]" is not one of`,
		"[pools.local]\ntype = \"server\"":      `:2: pool "local": the name "local" is reserved for type "process"`,
		"[pools.serverless]\ncompute = \"big\"": "is reserved",
		team + "default_pool = \"team\"":        `:3: pool "team": default_pool belongs at the top`,
		team + "stagin = \"s3://b\"":            `:3: pool "team": unknown key "stagin"; did you mean "staging"`,
		team + "role = \"x\"":                   "The keys of type server are type, conf, conf_env, allow_http,",
		team + "type = \"servr\"":               `did you mean "server"`,
		team + "token = \"hunter2\"":            "Name a variable in token_env",
		team + "token_command = \"gcloud\"":     `:3: pool "team": token_command: this value must be a list`,
		team + "allow_http = \"yes\"":           `:3: pool "team": allow_http: this value must be true or false`,
		team + "conf = { a = [1] }":             "must be a string",
		team + "conf_env = \"A\"":               "conf_env must be a table",
		team + "url = \"again\"":                ":3: ",

		team + "[[pools.team.groups]]\nnme = \"a\"": `:4: pool "team": unknown key "nme" in groups; did`,

		team + "groups = [{ groups = [{ other = 1 }] }]":         `unknown key "other" in groups`,
		team + "[pools.team.conf]\n\"a.password\" = \"hunter2\"": `:4: pool "team": a.password holds a secret`,
	})
}

func TestLoadConfigNamesANonASCIICharacter(t *testing.T) {
	pooltest.AssertConfigErrors(t, fakeTypes, map[string]string{
		"\u00a0default_pool = \"a\"":              ":1: the character U+00A0",
		"# é\r\ndefault_pool\u00a0= \"a\"":        ":2: the character U+00A0",
		"default_pool =\u00a0\"a\"":               ":1: the character U+00A0",
		"\ufeffdefault_pool = \"é\"\u200b":        ":1: the character U+200B",
		"default_pool = “a”":                      ":1: the character U+201C",
		"[pools.a]\nconf = { a = 1,\u3000b = 2 }": ":2: the character U+3000",
		`default_pool = "C:\école"`:               ":1: invalid escape character U+00E9",
		"[pools.équipe]":                          ":1: the character U+00E9",
		"default_pool = \"é":                      ":1: ",
		"default_pool =":                          ":1: ",
		"default_pool = [\n":                      "config.toml:",
		"default_pool = \"\"\"a\r\n\r\n":          "config.toml:",
	})
}

func TestLoadConfigReportsALineForATruncatedFile(t *testing.T) {
	pooltest.SetConfig(t, "")
	const text = "# é\r\ndefault_pool = \"\"\"é\r\n\"\"\"\n[pools.'é']\r\nconf = { a = \"\\u00e9\", b = [\n1] }\n"
	for length := range text {
		pooltest.WriteFile(t, "config.toml", text[:length])
		_, err := pool.LoadConfig(fakeTypes)
		if err != nil && !regexp.MustCompile(`toml:\d+: `).MatchString(err.Error()) {
			t.Errorf("%q: got %v", text[:length], err)
		}
	}
}

func TestLoadConfigAcceptsBOMAndCRLFAndUnquotedConf(t *testing.T) {
	pooltest.SetConfig(t, "\ufeffdefault_pool = \" team \"\r\n[pools.team]\r\ntype = \" Server\"\r\n"+
		"conf = { spark.executor.cores = 4, \"spark.x\" = true, \"spark.y\" = 1.0, \"spark.z\" = 2e9 }\r\n")
	target := pooltest.Find(t, fakeTypes, "")
	expected := map[string]string{
		"spark.executor.cores": "4", "spark.x": "true", "spark.y": "1", "spark.z": "2000000000",
	}
	if target.Name != "team" || target.Type != "server" || !maps.Equal(target.Conf, expected) {
		t.Errorf("got %+v", target)
	}
}

func TestLoadConfigRequiresTheFileOnlyIfTheEnvironmentNamesIt(t *testing.T) {
	home := pooltest.SetConfig(t, "")
	t.Setenv("SYNAPSE_KERNEL_CONFIG", filepath.Join(home, "missing.toml"))
	_, err := pool.LoadConfig(fakeTypes)
	pooltest.AssertError(t, err, "missing.toml")

	t.Setenv("SYNAPSE_KERNEL_CONFIG", "")
	if names := loadConfig(t).Names(); !slices.Equal(names, []string{"local", "serverless"}) {
		t.Errorf("got names %v", names)
	}
}

func TestFindSelectsTheType(t *testing.T) {
	pooltest.SetConfig(t, "[pools.empty]\ntype = \"vendor\"\n[pools.team]\nurl = \"https://a.example.com\"\n"+
		"token_env = \"T\"\n[pools.serverless]")
	for name, expected := range map[string]string{
		"": "process", " local ": "process", "serverless": "workspace", "team": "server", "empty": "vendor",
		"https://b.example.com": "server", "https://Vendor.Example.com/x": "vendor",
	} {
		if target := pooltest.Find(t, fakeTypes, name); target.Type != expected {
			t.Errorf("%q has type %s, expected %s", name, target.Type, expected)
		}
	}
	if target := pooltest.Find(t, fakeTypes, "https://a.example.com"); target.Provider.(fakeKeys).TokenEnv != "T" {
		t.Errorf("a configured URL did not select its entry: %+v", target)
	}
	for name, expected := range map[string]string{
		"teem": `did you mean "team"`, "livy.example.com:8998": "begins with http", "sc://u:hunter2@host": "looks like",
	} {
		_, err := loadConfig(t).Find(pool.Selection{Name: name})
		pooltest.AssertError(t, err, expected)
	}
}

func TestFindTakesTheWorkspaceFromFlagsThenEntriesThenConfigJSON(t *testing.T) {
	pooltest.SetConfig(t, "")
	pooltest.WriteFile(t, "config.json", `{"subscription_id": "s", "resource_group": "r", "workspace_name": "file"}`)
	assertWorkspace := func(name string, selected locator.Workspace, expected string) {
		t.Helper()
		target, err := loadConfig(t).Find(pool.Selection{Name: name, Workspace: selected})
		if err != nil || target.Implied || target.Ref().Workspace.Name != expected {
			t.Errorf("%s with %+v: got %+v, %v", name, selected, target, err)
		}
	}
	assertWorkspace("alias", locator.Workspace{}, "file")
	assertWorkspace("local", locator.Workspace{}, "")
	pooltest.WriteFile(t, "config.toml",
		"[pools.serverless]\nworkspace = \"default\"\n[pools.own]\ntype = \"workspace\"\nworkspace = \"own\"")
	assertWorkspace("alias", locator.Workspace{}, "default")
	assertWorkspace("own", locator.Workspace{}, "own")
	assertWorkspace("own", locator.Workspace{ConfigFile: "config.json"}, "file")
	flags := locator.Workspace{Subscription: "s", ResourceGroup: "r", Name: "flags", ConfigFile: "config.json"}
	assertWorkspace("own", flags, "flags")
}

func TestListOmitsServerlessWithoutAWorkspace(t *testing.T) {
	pooltest.SetConfig(t, "[pools.team]\nurl = \"https://a.example.com\"")
	expected := []pool.Listing{
		{Name: "local", Type: "process", Source: "built in", Default: true},
		{Name: "team", Type: "server", Source: "config", Location: "https://a.example.com"},
	}
	if listings := loadConfig(t).List(locator.Workspace{}); !slices.Equal(listings, expected) {
		t.Errorf("got %+v", listings)
	}
}

func TestReopenReturnsTheOriginalPoolAfterItsEntryChanges(t *testing.T) {
	pooltest.SetConfig(t, `
		pools.team = { url = "https://old.example.com", token_env = "OLD" }
		pools.big = { type = "workspace", compute = "large", workspace = "w" }
		pools.laptop = { type = "process" }
		pools.other = { type = "vendor" }`)
	refs := map[string]pool.Ref{}
	for _, name := range []string{"team", "big", "laptop", "other"} {
		refs[name] = pooltest.Find(t, fakeTypes, name).Ref()
	}
	pooltest.WriteFile(t, "config.toml", `pools.team = { url = "https://new.example.com", token_env = "NEW" }`)
	_, err := loadConfig(t).Reopen(refs["other"])
	pooltest.AssertError(t, err, `no longer has the vendor pool "other"`)
	delete(refs, "other")
	for name, expected := range refs {
		target, err := loadConfig(t).Reopen(expected)
		if err != nil {
			t.Fatal(err)
		}
		expected.Name = target.Name
		if target.Ref() != expected || target.Provider.(fakeKeys).TokenEnv != "" {
			t.Errorf("%s: got %+v, expected %+v and no credentials", name, target, expected)
		}
	}
}
