package spec_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"synapsekernel/internal/job/spec"
)

const program = "code: src\nentry:\n  file: main.py\n"

const component = "name: clean\nversion: 1\n" + program + `inputs:
  data: {type: uri_folder, mode: direct}
  limit: {type: integer, default: 5, min: 1, max: 9}
  kind: {type: string, enum: [full, part], optional: true}
outputs:
  result: {type: uri_folder, mode: direct}
args: ${{inputs.data}} ${{outputs.result}} ${{inputs.limit}} $[[--kind ${{inputs.kind}}]]
`

// enterTestDirectory changes to a new directory that holds code and a component.
func enterTestDirectory(t *testing.T) string {
	t.Helper()
	directory := t.TempDir()
	t.Chdir(directory)
	for name, text := range map[string]string{
		"src/main.py": "", "src/app.jar": "", "component.yaml": component, "conda.yaml": "dependencies: [numpy]",
	} {
		writeFile(t, name, text)
	}
	return directory
}

func writeFile(t *testing.T, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func loadText(t *testing.T, text string) (*spec.File, error) {
	t.Helper()
	writeFile(t, "job.yaml", text)
	return spec.Load("job.yaml")
}

func mustLoad(t *testing.T, text string) *spec.File {
	t.Helper()
	file, err := loadText(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func assertErrorContains(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("got the error %v, expected one with %q", err, expected)
	}
}

func assertEqual[T any](t *testing.T, actual, expected T) {
	t.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("-expected +actual:\n%s", diff)
	}
}

func TestLoadReportsLineAndHint(t *testing.T) {
	enterTestDirectory(t)
	const node = "jobs:\n  a:\n    component: component.yaml\n"
	for _, test := range []struct{ text, expected string }{
		{program + "pyfiles: []", `job.yaml:4: unknown key "pyfiles"; did you mean "py_files"?`},
		{program + "inputs:\n  a:\n    pth: x", `job.yaml:6: unknown key "pth"; did you mean "path"?`},
		{
			program + "environment_variables: {}",
			`job.yaml:4: unknown key "environment_variables": set spark.executorEnv.NAME`,
		},
		{"type: command\ncommand: ls", `job.yaml:1: "command" is not allowed here; expected one of spark, pipeline`},
		{"code: src\nentry:\n  file: mian.py", `; did you mean "main.py"?`},
		{"code: src\nentry:\n  file: ../job.yaml", "job.yaml:3: ../job.yaml must be a path inside the code directory"},
		{"code: nowhere\nentry: {file: main.py}", "job.yaml:1: code must be a directory"},
		{"code: src\nentry: {file: app.jar}", "job.yaml:2: a jar needs the `class_name:`"},
		{"code: src\nentry: {class_name: App}", "job.yaml:2: list the jar that holds App"},
		{"code: src\nentry: main.py", "job.yaml:2: entry must hold indented"},
		{program + "jars:\n- app.jar\n- ./app.jar", "job.yaml:6: jars lists app.jar twice"},
		{program + "jars: app.jar", "job.yaml:4: jars must be a list"},
		{program + "conf:\n  spark.a:", "job.yaml:5: spark.a has no value"},
		{program + "inputs:\n  a: [1]", "job.yaml:5: a cannot be a list"},
		{program + "inputs:\n  a-b: 1", `job.yaml:5: "a-b" cannot name an input`},
		{
			program + "inputs: {day: 1}\nargs: ${{inputs.dya}}",
			`job.yaml:5: args: there is no input "dya"; did you mean "day"?`,
		},
		{program + "args: ${{outputs.x}}", `job.yaml:4: args: there is no output "x"`},
		{program + "args: a 'b", "job.yaml:4: args: a ' quote is never closed"},
		{program + "args: a $[[b", "job.yaml:4: args: a $[[ is never closed"},
		{
			program + "compute: a\nresources: {}",
			"job.yaml:5: give compute (an attached pool) or resources (serverless), not both",
		},
		{program + "identity: {type: manged}", `job.yaml:4: "manged" is not allowed here; did you mean "managed"?`},
		{program + "name: a b", "job.yaml:4: a job's name has only"},
		{program + "environment: {conda_file: no.yaml}", "no.yaml: no such file"},
		{program + "code: again", `job.yaml:4: invalid YAML: mapping key "code" already defined`},
		{program + "conf:\n\tspark.a: 1", "job.yaml:5: invalid YAML: this line is indented with a tab"},
		{program + "args:\u00a0x\nname: y", "job.yaml:4: invalid YAML: this line has a no-break space"},
		{"```yaml\n" + program + "```", "job.yaml:1: invalid YAML: remove Markdown's"},
		{"@", "job.yaml:1: invalid YAML: found character"},
		{program + "---\n" + program, "job.yaml:4: a job file holds one YAML document"},
		{program + "---\n[", "invalid YAML"},
		{"a: &a [*a]", "invalid YAML"},
		{"# nothing", "job.yaml is empty"},
		{"- a", "job.yaml:1: this is not a job file"},
		{"type: pipeline", "job.yaml:1: a pipeline needs at least one entry"},
		{node, "job.yaml:2: the component's input data is required"},
		{node + "    inputs:\n      dat: x", `job.yaml:5: the component has no input "dat"; did you mean "data"?`},
		{node + "    inputs:\n      data: ${{parent.inputs.x}}", `job.yaml:5: the pipeline has no input "x"`},
		{
			node + "    inputs:\n      data: ${{parent.jobs.a.outputs.reslt}}",
			`job.yaml:5: a has no output "reslt"; did you mean "result"?`,
		},
		{
			node + "    inputs:\n      data: ${{parent.jobs.a.outputs.result}}",
			"job.yaml:2: these jobs wait for each other: a -> a",
		},
		{strings.Replace(component, "default: 5", "default: 10", 1), "job.yaml:8: limit must be at most 9"},
		{
			"name: s\ntrigger: {type: cron, expression: '* *'}\ncreate_job: azureml:j",
			"job.yaml:2: a cron expression has five fields",
		},
		{"name: s\ntrigger: {type: cron}\ncreate_job: job.yaml", "is a schedule, and a job or pipeline is needed here"},
	} {
		_, err := loadText(t, test.text)
		assertErrorContains(t, err, test.expected)
	}
}

func TestLoadRejectsNotebookAndDirectory(t *testing.T) {
	enterTestDirectory(t)
	writeFile(t, "a.ipynb", "{}")
	_, err := spec.Load("a.ipynb")
	assertErrorContains(t, err, "`synapse-kernel export` makes a job file of it")
	_, err = spec.Load("src")
	assertErrorContains(t, err, "src is a directory")
}

func TestLoadEnforcesSizeLimits(t *testing.T) {
	enterTestDirectory(t)
	_, err := loadText(t, program+"#"+strings.Repeat("x", 1<<20))
	assertErrorContains(t, err, "larger than 1 MiB")
	text := program + "conf:\n"
	for number := range 2000 {
		text += fmt.Sprintf("  k%d: 1\n", number)
	}
	assertEqual(t, len(mustLoad(t, text).Job.Conf), 2000)
	_, err = loadText(t, text+"  more: 1")
	assertErrorContains(t, err, "job.yaml:5: there are more than 2000 keys")
}

func TestLoadNormalizesEncodingAndCase(t *testing.T) {
	directory := enterTestDirectory(t)
	const clean = "type: spark\n" + program + "inputs:\n  a: é\n  b: {type: uri_file, path: data/x.csv}\n" +
		"args: >-\n  ${{inputs.a}}\n  ${{inputs.b}}\n"
	utf16Text := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(clean)) {
		utf16Text += string([]byte{byte(unit), byte(unit >> 8)})
	}
	for _, text := range []string{
		clean, utf16Text, "\ufeff" + clean, "---\n" + clean + "---\n",
		strings.ReplaceAll(clean, "\n", "\r\n"),
		strings.NewReplacer("spark", "Spark  ", "uri_file", "URI_FILE", "data/", `.\data\`).Replace(clean),
	} {
		expected := [][]string{{"é", filepath.Join(directory, "data", "x.csv")}}
		assertEqual(t, mustBuildArguments(t, mustLoad(t, text)), expected)
	}
}

func TestLoadAcceptsEveryJobKey(t *testing.T) {
	enterTestDirectory(t)
	job := mustLoad(t, program+`$schema: https://azuremlschemas.azureedge.net/latest/sparkJob.schema.json
type: spark
name: nightly_1
display_name: Nightly run
experiment_name: tests
description: All keys
tags: {team: data, tier: 1}
properties: {a: b}
services: {studio: {type: studio}}
py_files: [main.py]
jars: [app.jar]
files: ["s3://bucket/a.txt"]
archives: ["app.jar#unpacked"]
conf: {spark.flag: True, spark.version: 1.10}
environment: {conda_file: conda.yaml, image: unused}
args: x
inputs: {table: {type: mltable, path: "azureml:people@latest", mode: direct}}
outputs: {result: {name: people, version: 2}}
compute: azureml:attached
identity: {type: managed_identity, client_id: id}
`).Job
	assertEqual(t, job.ConfText(), map[string]string{"spark.flag": "true", "spark.version": "1.10"})
	assertEqual(t, job.Tags, map[string]string{"team": "data", "tier": "1"})
	assertEqual(t, job.Environment.Conda, "dependencies: [numpy]")
	assertEqual(t, job.Inputs["table"].Path, "azureml:people@latest")
	identity := &spec.Identity{Type: "managed", ClientID: "id"}
	assertEqual(t, job.Placement, spec.Placement{Compute: "attached", Identity: identity})
}

func TestLoadAcceptsFilesExportedByReleasedVersion(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"job.yaml", "component.yaml", "pipeline.yaml", "schedule.yaml"} {
		file, err := spec.Load("../../../tests/export/testdata/released/job/" + name)
		if err != nil {
			t.Fatal(err)
		}
		assertEqual(t, file.CheckForAzure(), nil)
		assertEqual(t, file.Pool(), "local")
	}
}

func TestPoolPrefersTagToPlacement(t *testing.T) {
	enterTestDirectory(t)
	for extra, expected := range map[string]string{
		"":                "",
		"compute: shared": "shared",
		"resources: {instance_type: standard_e4s_v3}":                                     "serverless",
		"resources: {instance_type: standard_e4s_v3}\ntags: {synapse_kernel.pool: local}": "local",
	} {
		assertEqual(t, mustLoad(t, program+extra).Pool(), expected)
	}
}

func TestCheckForAzure(t *testing.T) {
	enterTestDirectory(t)
	const (
		resources = "conf:\n  spark.driver.cores: 1\n  spark.driver.memory: 2g\n" +
			"  spark.executor.cores: 1\n  spark.executor.memory: 2g\n"
		fixed  = resources + "  spark.executor.instances: 2\n"
		bounds = "  spark.dynamicAllocation.minExecutors: 3\n  spark.dynamicAllocation.maxExecutors: 4\n"
		on     = "  spark.dynamicAllocation.enabled: true\n"
	)
	if err := mustLoad(t, program+resources+bounds+on+"compute: a").CheckForAzure(); err != nil {
		t.Error(err)
	}
	for _, test := range []struct{ text, expected string }{
		{fixed, "needs compute (an attached pool) or resources"},
		{resources + "compute: a", "needs spark.executor.instances"},
		{
			fixed + "resources: {instance_type: standard_e8_v3, runtime_version: '3.5'}",
			`did you mean "standard_e8s_v3"?`,
		},
		{fixed + "resources: {instance_type: Standard_E8S_V3}", "needs a runtime_version"},
		{fixed + bounds + "compute: a", "needs spark.dynamicAllocation.enabled: true"},
		{fixed + bounds + on + "compute: a", "must be between minExecutors and maxExecutors"},
		{fixed + "compute: a\ninputs: {a: {path: x}}", "`mode: direct` on a"},
	} {
		assertErrorContains(t, mustLoad(t, program+test.text).CheckForAzure(), test.expected)
	}
}
