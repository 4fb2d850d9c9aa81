package cell

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"synapsekernel/internal/cloud/azureml/locator"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/sparkconf"
)

// parseMagic parses a line magic or a cell magic, with its name.
func parseMagic(source string) (Command, error) {
	if header, ok := FindHeader(source); ok {
		return ParseCell(header.Line, source[header.BodyStart:])
	}
	return ParseLine(strings.TrimPrefix(source, "%synapse"))
}

func checkCommands(t *testing.T, parse func(string) (Command, error), cases map[string]Command) {
	t.Helper()
	for source, expected := range cases {
		got, err := parse(source)
		if err != nil {
			t.Errorf("%q: %v", source, err)
		} else if diff := cmp.Diff(expected, got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%q (-expected +got):\n%s", source, diff)
		}
	}
}

func checkErrors(t *testing.T, parse func(string) (Command, error), cases map[string]string) {
	t.Helper()
	for source, expected := range cases {
		if _, err := parse(source); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: got %v, expected an error containing %q", source, err, expected)
		}
	}
}

func newStart(settings pool.Settings) Command {
	return Command{Verb: Start, Settings: Settings{Settings: settings}}
}

func newStartOn(name string) Command { return Command{Verb: Start, Settings: Settings{Pool: name}} }

var startWithAllFlags = Command{Verb: Start, Settings: Settings{
	Pool: "pool", StartTimeout: 1000 * time.Second,
	Workspace: locator.Workspace{
		Subscription: "sub", ResourceGroup: "group", Name: "space", ConfigFile: `C:\a\config.json`,
	},
	Environment: "env", EnvironmentVersion: "3", IdleTimeout: 45 * time.Minute,
	Resources: sparkconf.Resources{
		DriverMemory: "8g", DriverCores: 2, ExecutorMemory: "512M", ExecutorCores: 4, NumExecutors: 5,
	},
}}

const otherFlags = " --driver-memory 8g --driver-cores 2 --executor-memory 512M --executor-cores 4" +
	" --start-timeout 1000 --environment-version 3"

func newExecute(language Language, body string) Command {
	return Command{Verb: Execute, Language: language, Body: body, BodyLine: 1}
}

func newStartWithConf(conf map[string]string) Command { return newStart(pool.Settings{Conf: conf}) }

var validMagics = map[string]Command{
	"%synapse":               {Verb: Help},
	"%synapse ?":             {Verb: Help},
	"%synapse help":          {Verb: Help},
	"%synapse start --help":  {Verb: Help, Args: []string{"start"}},
	"%synapse STOP":          {Verb: Stop},
	"%synapse meta # note":   {Verb: Meta},
	"%synapse client":        {Verb: Client},
	"%synapse telemetry off": {Verb: Telemetry, Args: []string{"off"}},
	"%synapse list --subscription a -r b -w c": {
		Verb: List, Settings: Settings{Workspace: locator.Workspace{Subscription: "a", ResourceGroup: "b", Name: "c"}},
	},

	`%synapse start -c pool -s sub -r group -w space -f C:\a\config.json -e env -n 5 -t 45` +
		otherFlags: startWithAllFlags,
	`%synapse start --compute-target pool --subscription-id=sub --resource-group group --workspace-name space ` +
		`--config-file C:\a\config.json --environment env --num-executors 5 --session-timeout 45` +
		otherFlags: startWithAllFlags,
	"%synapse Start -cpool":              newStartOn("pool"),
	"%synapse start --compute 'my pool'": newStartOn("my pool"),
	"%synapse start\u00a0-c\tpool  ":     newStartOn("pool"),
	"%synapse start --start-timeout 0":   {Verb: Start},
	"%synapse start --name n --keep":     newStart(pool.Settings{Name: "n", Keep: true}),
	"%synapse start --replace":           {Verb: Start, Replace: true},
	"%%synapse start -c pool\n# empty\n": newStartOn("pool"),

	`%synapse start --conf a=1 --conf "b=x=y z"`: newStartWithConf(map[string]string{"a": "1", "b": "x=y z"}),
	"%%synapse start --conf b=flag\r\n{\"a\": 1.50, \"b\": \"body\", // why\r\n\"c\": true,}\r\n": newStartWithConf(
		map[string]string{"a": "1.50", "b": "flag", "c": "true"}),

	"%%synapse\nx = 1":                 newExecute(PySpark, "x = 1"),
	"\n\n%% synapse\n\nx = 1":          newExecute(PySpark, "\nx = 1"),
	"%%synapse PySpark\r\n  a\r\n   b": newExecute(PySpark, "a\n b"),
	"%%synapse scala\nval x = 1":       newExecute(Scala, "val x = 1"),
	"%%synapse spark\nval x = 1":       newExecute(Scala, "val x = 1"),
	"%%synapse -i a, b -i a -o x sql\nselect '$a'": {
		Verb: Execute, Language: SQL, Body: "select '$a'", BodyLine: 1,
		Inputs: []string{"a", "b"}, Outputs: []string{"x"},
	},

	"%synapse push a b,größe":                   {Verb: Push, Inputs: []string{"a", "b", "größe"}},
	"%synapse pull x --limit 5 --max-size 1.5k": {Verb: Pull, Outputs: []string{"x"}, MaxRows: 5, MaxBytes: 1536},
	"%synapse push a --to-spark":                {Verb: Push, Inputs: []string{"a"}, ToSpark: true},
	"%synapse logs":                             {Verb: Logs},
	"%synapse sessions":                         {Verb: Sessions},
	"%synapse job status a":                     {Verb: Job, Args: []string{"status", "a"}},
	"%synapse start -e conda.yml":               newStart(pool.Settings{Environment: "conda.yml"}),
	"%synapse start --instance-type e8":         newStart(pool.Settings{InstanceType: "e8"}),
	"%synapse start --runtime-version 3.5":      newStart(pool.Settings{RuntimeVersion: "3.5"}),
	"%synapse attach nightly":                   {Verb: Attach, Args: []string{"nightly"}},
	"%synapse sessions stop nightly":            {Verb: Sessions, Args: []string{"stop", "nightly"}},
	`%synapse run "my steps.py"`:                {Verb: Run, Args: []string{"my steps.py"}},
	"%synapse add a.py lib":                     {Verb: Add, Args: []string{"a.py", "lib"}},
	"%synapse resolve a=azureml:x:1":            {Verb: Resolve, Args: []string{"a=azureml:x:1"}},
	"%synapse export -o job --check":            {Verb: Export, Args: []string{"-o", "job", "--check"}},
}

var invalidMagics = map[string]string{
	"%synapse statr":                   `did you mean "start"`,
	"%synapse frobnicate":              "%synapse help lists them",
	"%%synapse pyspakr\nx":             `did you mean "pyspark"`,
	"%synapse sql":                     "write %%synapse sql",
	"%synapse start --compute-taget a": `did you mean "--compute-target"`,
	"%synapse start -keep":             `did you mean "--keep"`,
	"%synapse start --executor 4":      "unknown flag --executor",
	"%synapse stop --now":              "takes none",
	"%synapse start -c":                "-c needs a value",
	"%synapse start -c -e env":         "-c needs a value",
	"%synapse start pool":              "write it as %synapse start",
	"%synapse start -n 0":              "not a positive integer",
	"%synapse start -t nan":            "not a positive number",
	"%synapse start --driver-memory 8": "not a size",
	"%synapse start --conf a":          "KEY=VALUE",
	"%synapse start -c 'pool":          "never closed",
	"%%synapse start\n{'a': 1}":        "not JSON",
	"%%synapse start\n[1]":             "must be a JSON object",
	"%%synapse start\n{\"a\": null}":   `the value of "a"`,
	"%%synapse stop\nx = 1":            "would ignore the rest of the cell",
	"%%synapse -i a b\nx":              "joined by commas",
	"%%synapse sql -o a,b\nselect 1":   "one result",
	"%%synapse scala -i a\nval b = a":  "temporary view",
	"%synapse push df.head":            "not the name of a variable",
	"%synapse sessions stop":           "sessions [stop NAME]",
	"%synapse sessions end x":          "sessions [stop NAME]",
	"%synapse local":                   "unknown command",
	"%synapse ''":                      "unknown command",
	"%synapse resolve azureml:x":       "NAME=azureml:",
	"%synapse pull x --max-size lots":  "not a size",
}

func TestParseLineAndParseCell(t *testing.T) {
	t.Parallel()
	checkCommands(t, parseMagic, validMagics)
}

func TestParseLineAndParseCellErrors(t *testing.T) {
	t.Parallel()
	checkErrors(t, parseMagic, invalidMagics)
}

func TestParseErrorsQuoteNoConfValue(t *testing.T) {
	t.Parallel()
	for _, source := range []string{
		"%synapse start --conf hunter2", "%synapse start --cnof=a=hunter2",
		"%%synapse start\n{\"password\": hunter2}", "%%synapse start\n{\"password\": [\"hunter2\"]}",
	} {
		if _, err := parseMagic(source); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", source, err)
		}
	}
}

func TestIsInjectedParameters(t *testing.T) {
	t.Parallel()
	for source, expected := range map[string][]string{
		"# Parameters\nn = 5\nname = \"a = b\"\n":             {"n", "name"},
		"# Parameters\r\nids = [\r\n    1,\r\n]\r\nk = 2\r\n": {"ids", "k"},
		"# Parameters\n":                nil,
		"# Parameters\nprint(n)":        nil,
		"# Parameters\nn = 1\nlaunch()": nil,
		"n = 5":                         nil,
	} {
		isInjected, names := IsInjectedParameters(source), ListInjectedNames(source)
		if isInjected != (expected != nil) || isInjected && !cmp.Equal(names, expected) {
			t.Errorf("%q: got %v and %v, expected %v", source, isInjected, names, expected)
		}
	}
}

func FuzzParseMagic(f *testing.F) {
	for _, cases := range []map[string]Command{validMagics, validHostedCells} {
		for source := range cases {
			f.Add(source)
		}
	}
	for source := range invalidMagics {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		for _, parse := range []func(string) (Command, error){parseMagic, ParseHosted} {
			command, err := parse(source)
			if err != nil {
				continue
			}
			if command.Verb == "" || command.Verb == Execute && command.Language == "" || command.MaxRows < 0 {
				t.Errorf("got %+v", command)
			}
			// These names are pasted into code.
			for _, name := range append(command.Inputs, command.Outputs...) {
				if !IsName(name) {
					t.Errorf("%q is not a name", name)
				}
			}
		}
	})
}
