package codegen_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"synapsekernel/internal/export/codegen"
	"synapsekernel/internal/export/parameters"
	"synapsekernel/internal/export/program"
	"synapsekernel/internal/testing/notebooktest"
)

func generate(t *testing.T, text, schedule string) (map[string][]byte, *program.Report) {
	t.Helper()
	fixture := notebooktest.Read(t, text)
	fixture.Settings.Tags = map[string]string{}
	set := parameters.Find(fixture.Notebook, fixture.Code, nil, fixture.Report)
	files, err := codegen.Generate(codegen.Input{
		Input: fixture.Input, FileName: "a.ipynb", Arguments: codegen.ListArguments(set.Parameters, nil),
		Schedule: schedule,
	}, fixture.Report)
	if err != nil {
		t.Fatal(err)
	}
	return files, fixture.Report
}

// runPython runs code in the job's source directory, where a stub replaces PySpark.
func runPython(t *testing.T, files map[string][]byte, arguments ...string) (string, error) {
	t.Helper()
	directory := t.TempDir()
	files["pyspark.py"] = []byte("import sys, unittest.mock\n" +
		"for name in 'pyspark.sql', 'pyspark.errors', 'synapse_helper.jvm':\n" +
		"    sys.modules[name] = unittest.mock.MagicMock(DataFrame=())\n")
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(directory, filepath.Base(name)), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	command := exec.CommandContext(t.Context(), notebooktest.FindPython(), arguments...)
	command.Dir, command.Env = directory, append(os.Environ(), "PYTHONPATH=synapse_helper.zip")
	output, err := command.CombinedOutput()
	return string(output), err
}

func TestGenerateSeparatesLocalState(t *testing.T) {
	t.Parallel()
	files, _ := generate(t, `--- parameters
n = 1
---
import os
os.environ["SIDE"], t = "local", [n]
---
%%synapse -i t -o local_cells
import os
os.environ["SIDE"], args, local_cells = "spark", None, 5
t.append(0)
---
global t
v = f"{t=} {os.environ['SIDE']} {local_cells}"
---
%%synapse -i v
print(v, t)
---
assert n == 1, "in cell 6"
`, "")
	output, err := runPython(t, files, "a.py", "--n=2")
	if err == nil || !strings.HasPrefix(output, "t=[2] local 5 [2, 0]\n") || !strings.Contains(output, "in cell 6") {
		t.Errorf("got %v:\n%s", err, output)
	}
}

func TestGenerateInlinesConstants(t *testing.T) {
	t.Parallel()
	const sparkCell = "\n---\n%%synapse -i ids,pair\nids.append(0)\nids, pair"
	files, _ := generate(t, "--- parameters\nids = [1]\npair = 1, 2"+sparkCell+sparkCell, "")
	output, err := runPython(t, files, "a.py", "--pair=[3]")
	if err != nil || output != strings.Repeat("[1, 0] (3,)\n", 2) || files["src/a_local.py"] != nil {
		t.Errorf("got %v:\n%s", err, output)
	}
}

func TestGenerateFixesParameterInConf(t *testing.T) {
	t.Parallel()
	files, _ := generate(t, "--- parameters\nzone, n = 'UTC', 2\n---\n%synapse start --conf zone=$zone -n $n\n"+
		"---\n%%synapse -i zone,n\nzone, n", "")
	if output, err := runPython(t, files, "a.py", "--zone=UTC", "--n=3"); err != nil || output != "UTC 3\n" {
		t.Errorf("got %v:\n%s", err, output)
	}
	output, err := runPython(t, files, "a.py", "--zone=CET")
	if err == nil || !strings.Contains(output, "invalid choice") {
		t.Errorf("got %v:\n%s", err, output)
	}
}

func TestPathMap(t *testing.T) {
	t.Parallel()
	files, _ := generate(t, "---\ndisplay(1)", "")
	output, err := runPython(t, files, "-c", `
import os, pathlib
from notebook_helpers import PathMap
paths = PathMap({"in.csv": os.path.abspath("in.csv"), "out": "s3://it's/x", "out/a": "s3://y"})
for path in ["./in.csv", "out/b/", pathlib.Path("out/a/c"), "outer", [os.path.abspath("out")], "{}", 3]:
    print(paths.resolve(path))
print(paths.resolve_sql("insert overwrite directory 'out' select 'directory \"out\"' from csv.`+"`out/a`"+`"))`)
	expected := "./in.csv\ns3://it's/x/b/\ns3://y/c\nouter\n[\"s3://it's/x\"]\n{}\n3\n" +
		`insert overwrite directory 's3://it\'s/x' select 'directory "out"' from csv.` + "`s3://y`\n"
	if err != nil || output != expected {
		t.Errorf("got %v:\n%s", err, output)
	}
}

func TestRequirePath(t *testing.T) {
	t.Parallel()
	files, _ := generate(t, "---\ndisplay(1)", "")
	output, err := runPython(t, files, "-c", `
import os
from notebook_helpers import require_path
require_path(os.path.abspath("out") + "/", "out", "cell 1")
require_path("s3://b/a/", "s3://b/a", "cell 2")
require_path("s3://b/out", "out", "cell 3")`)
	if err == nil || !strings.HasPrefix(output, "The job cannot use s3://b/out in place of out, because cell 3 ") {
		t.Errorf("got %v:\n%s", err, output)
	}
}

func TestGenerateValidatesSchedule(t *testing.T) {
	t.Parallel()
	for schedule, expected := range map[string]string{
		"30 6 * * 1-5": "", "0 0 * * 7": "", "0 0 * * 5-7": "", "*/7 0 * * MON,SUN": "",
		"0 0 * * abc": "not a valid cron", "0 0 * * 17": "not a valid cron", "@daily": "five fields",
	} {
		_, report := generate(t, "---\nspark", schedule)
		notebooktest.RequireMessage(t, report, program.Error, expected)
	}
}
