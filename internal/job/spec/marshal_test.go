package spec_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"synapsekernel/internal/job/spec"
)

func marshal[T *spec.Job | *spec.Component | *spec.Pipeline | *spec.Schedule](t *testing.T, file T) string {
	t.Helper()
	text, err := spec.Marshal(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestMarshalRoundTripsEachKind(t *testing.T) {
	directory := enterTestDirectory(t)
	const code = "code: DIRECTORY/src\nentry:\n  file: main.py\n"
	for _, text := range []string{
		"type: spark\n" + code + `environment:
  conda_file: conda.yaml
conf:
  spark.a: true
  spark.b: "007"
  spark.c: 2g
args: >-
  --day=${{inputs.day}} ${{outputs.result}}
inputs:
  day: "2024-01-01"
  limit: 5
  optional: null
  source:
    type: uri_file
    path: s3://bucket/a.csv
    mode: direct
outputs:
  result: {}
resources:
  instance_type: standard_e4s_v3
  runtime_version: "3.5"
identity:
  type: managed
`,
		"name: clean\nis_deterministic: false\n" + code + `environment: azureml:base@latest
inputs:
  enabled:
    type: boolean
    default: false
  limit:
    type: integer
    default: 0
`,
		`type: pipeline
inputs:
  source:
    type: uri_folder
    path: s3://raw/
outputs:
  final: {}
jobs:
  first:
    component: DIRECTORY/component.yaml
    inputs:
      data:
        path: ${{parent.inputs.source}}
        mode: direct
    outputs:
      result: ${{parent.outputs.final}}
  second:
    component: azureml:report:1
    inputs:
      data: ${{parent.jobs.first.outputs.result}}
`,
		"name: nightly\ntrigger:\n  type: cron\n  expression: \"0 1 * * *\"\ncreate_job: azureml:job\n",
		`name: nightly
trigger:
  type: recurrence
  frequency: day
  interval: 1
  schedule:
    hours:
      - 0
create_job:
  job: azureml:job
  display_name: other
`,
	} {
		expected := strings.ReplaceAll(text, "DIRECTORY", directory)
		switch file := mustLoad(t, expected); {
		case file.Job != nil:
			assertEqual(t, marshal(t, file.Job), expected)
		case file.Component != nil:
			assertEqual(t, marshal(t, file.Component), expected)
		case file.Pipeline != nil:
			assertEqual(t, marshal(t, file.Pipeline), expected)
		default:
			assertEqual(t, marshal(t, file.Schedule), expected)
		}
	}
}

func TestMarshalWritesScalarsForYAML11(t *testing.T) {
	t.Parallel()
	expectedByValue := map[spec.Scalar]string{
		spec.Number("1e-05"): "1.0e-05", spec.Number("2.5E3"): "2.5E+3", spec.Number("-.5"): "-0.5",
		spec.Number("1.10"): "1.10", spec.Number("-7"): "-7", spec.Number("007"): `"007"`, spec.Bool(true): "true",
	}
	for _, text := range []string{"no", "On", "y", "null", "~", "12:30", "1_000", "0o7", "=", "<<", "2024-01-01", ""} {
		expectedByValue[spec.String(text)] = `"` + text + `"`
	}
	for value, expected := range expectedByValue {
		job := &spec.Job{Inputs: map[string]spec.Input{"on": {Literal: &value}}}
		assertEqual(t, marshal(t, job), "inputs:\n  \"on\": "+expected+"\n")
	}
}

func TestMarshalFoldsArgs(t *testing.T) {
	t.Parallel()
	assertEqual(t, marshal(t, &spec.Job{Args: "--a 1\n--b 2"}), "args: >-\n  --a 1\n  --b 2\n")
}

func TestMarshalPreservesAnyString(t *testing.T) {
	enterTestDirectory(t)
	rapid.Check(t, func(r *rapid.T) {
		value := rapid.OneOf(rapid.String(), rapid.StringMatching(`[ \t\n#:|>'"a-]*`)).Draw(r, "value")
		job := &spec.Job{
			Code: "src", Entry: spec.Entry{File: "main.py"}, Conf: map[string]spec.Scalar{"key": spec.String(value)},
		}
		if actual := mustLoad(t, marshal(t, job)).Job.ConfText()["key"]; actual != value {
			r.Fatalf("got %q", actual)
		}
	})
}
