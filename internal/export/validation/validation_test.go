package validation_test

import (
	"slices"
	"strings"
	"testing"

	"synapsekernel/internal/export/program"
	"synapsekernel/internal/export/validation"
	"synapsekernel/internal/testing/notebooktest"
)

func TestCheck(t *testing.T) {
	t.Parallel()
	const (
		setsMode  = "import os\nos.environ['MODE'] = 'a'\n"
		readsMode = "\n---\n%%synapse\nimport os\nos.getenv('MODE')"
	)
	for text, expected := range map[string]string{
		"\nprint(later)\n---\nlater = 1":                       "later is used before cell 2",
		"\nn = 1\n---\n%%synapse\nn":                           "n is a local variable",
		"\ntry: x\nexcept NameError: pass":                     "",
		"\ndef f(x: Missing) -> Missing: pass":                 "",
		"\n%%synapse -i id\nspark":                             "no cell in the job defines id",
		"\ninput()":                                            "nobody can answer input()",
		"\ndef f(input): input()":                              "",
		"\n%%synapse\nprint(\n---\n%%synapse\nx":               "cell 1, line 2: Python cannot parse this",
		" kernel=python3\nprint(1)":                            `its kernel is "python3" and no cell uses Spark`,
		" kernel=python3\nimport pyspark":                      "",
		"\n" + setsMode + "%synapse start" + readsMode:         "inherited the environment variable MODE",
		"\n%synapse start\n" + setsMode + readsMode:            "",
		"\nload_dotenv()\n%synapse start" + readsMode:          "inherited the environment from",
		"\nimport os\nos.environ.update(MODE='a')" + readsMode: "inherited the environment variable MODE",
		"\n%run main.py\n---\n%%synapse\nspark":                "main.py, line 2: IPython goes on after",
		"\n%run part.py\nrate = 2\n---\n%%synapse\nspark":      "%run gave this file its own rate",
		"\n%run -i part.py\nrate = 2\n---\n%%synapse\n1":       "",

		"\nglobals()['a'] = 1\nget_ipython().user_ns['b'] = 2": "line 2: a job has no get_ipython",
		"\ntry: get_ipython()\nexcept NameError: pass":         "",

		"\n" + setsMode + "---\n%%synapse\nimport os\nos.getenv(sc.appName)": "inherited the environment variable MODE",
	} {
		fixture := notebooktest.Read(t, "---"+text, "part.py", "rate = 1\ndef f(): return rate",
			"main.py", "import sys\nsys.exit(print())")
		validation.Check(fixture.Input, fixture.Report)
		notebooktest.RequireMessage(t, fixture.Report, program.Error, expected)
	}
}

func TestCheckRejectsVariablesThatLibrariesMayRead(t *testing.T) {
	t.Parallel()
	const rejection = "cell 1, line 2: the session inherited the environment"
	for text, expected := range map[string]string{
		"%env TZ=UTC": rejection + " variable TZ",
		"os.environ['TZ'] = 'UTC'\ntry:\n    %synapse start\nfinally: pass": rejection,
		"os.environ.update({'AWS_PROFILE': 'a', 'TZ': 'UTC'})":              rejection + " variable TZ",
		"os.environ.update({'AWS_PROFILE': 'a', **os.environ})":             rejection,
		"del os.environ['TZ']": rejection,
		"os.environ.update({'AWS_PROFILE': 'a'}, AZURE_TENANT_ID='b')":     "",
		"%env SYNAPSE_KERNEL_CONFIG=a.toml":                                "",
		"%env TZ=UTC\n%synapse start -c attached":                          "",
		"%env TZ=UTC\n---\n%%synapse\nimport os\nos.environ['TZ'] = 'UTC'": "",
	} {
		fixture := notebooktest.Read(t, "---\nimport os\n"+text+"\n---\n%%synapse\nspark")
		fixture.Settings.IsRemote = fixture.Notebook.Session.Settings.Pool != ""
		validation.Check(fixture.Input, fixture.Report)
		notebooktest.RequireMessage(t, fixture.Report, program.Error, expected)
	}
}

func TestCheckListsEnvironmentVariables(t *testing.T) {
	t.Parallel()
	fixture := notebooktest.Read(t, "---\nimport os\nos.environ['C'] = os.environ['B'] + os.getenv('A')")
	if actual := validation.Check(fixture.Input, fixture.Report); !slices.Equal(actual, []string{"A", "B"}) {
		t.Errorf("got %q", actual)
	}
}

func TestCheckSecrets(t *testing.T) {
	t.Parallel()
	const value = "q7Zr2mXv9KpL4tWn8sYb"
	fixture := notebooktest.Read(t, "--- markdown\n# password="+value+"\n---\nx = 1\njdbcPwd = '"+value+"'\n"+
		"---\n%%sql\nselect 1\n-- password="+value+"\nfrom t\n---\npassword = '<Secret>'")
	fixture.Settings.Conf = map[string]string{"spark.executorEnv.DB_PWD": value}
	fixture.Bundle.Sources = map[string][]byte{"pack/db.ini": []byte("[db]\npassword = " + value)}
	validation.CheckSecrets(fixture.Input, fixture.Report)
	messages := fixture.Report.List(program.Error)
	prefixes := []string{"the conf", "cell 1, line 1", "cell 2, line 2", "cell 3, line 3", "pack/db.ini, line 2"}
	if !slices.EqualFunc(messages, prefixes, strings.HasPrefix) {
		t.Fatalf("got %q, expected the prefixes %q", messages, prefixes)
	}
	for _, message := range messages {
		if strings.Contains(message, value) || !strings.Contains(message, "--allow-secrets") {
			t.Errorf("got %q", message)
		}
	}
}
