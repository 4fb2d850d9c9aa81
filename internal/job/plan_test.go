package job_test

import (
	"testing"

	"synapsekernel/internal/job"
	"synapsekernel/internal/job/spec"
	"synapsekernel/internal/secret"
	"synapsekernel/internal/testing/fakejob"
)

func TestMarshalRequestScrubsEveryString(t *testing.T) {
	t.Parallel()
	request := struct {
		File  string `json:"file"`
		Count int    `json:"count,omitempty"`
		Other any    `json:"other"`
	}{File: "https://host/app.jar?sv=1&sig=c2lnbmF0dXJl", Other: map[string]any{"b": []any{"<swordfish>", 1}, "a": nil}}
	text, err := job.Plan{Request: request}.MarshalRequest(new(secret.Scrubber).With("swordfish"))
	const expected = `{"file":"https://host/app.jar?sv=1&sig=********","other":{"a":null,"b":["<********>",1]}}`
	if string(text) != expected {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestGetStepTagsPrefersTheStepThenItsComponent(t *testing.T) {
	t.Parallel()
	const pipeline = `
type: pipeline
tags: {team: data, synapse_kernel.working_folder: pipeline}
jobs:
  inline: {code: src, entry: {file: main.py}}
  exported: {component: component.yaml}
  overridden: {component: component.yaml, tags: {synapse_kernel.working_folder: step}}
`
	const component = fakejob.JobYAML + "name: c\nversion: 1\n" +
		"tags: {team: other, synapse_kernel.working_folder: component, synapse_kernel.default_sizes: a=1}"
	file := fakejob.LoadFile(t, pipeline, "component.yaml", component)
	for stepName, expected := range map[string][3]string{
		"inline": {"data", "pipeline", ""}, "exported": {"data", "component", "a=1"},
		"overridden": {"data", "step", "a=1"},
	} {
		tags := job.GetStepTags(file, stepName)
		actual := [3]string{tags["team"], tags[spec.WorkingDirectoryTag], tags[spec.DefaultResourcesTag]}
		if actual != expected {
			t.Errorf("%s: got %q, expected %q", stepName, actual, expected)
		}
	}
}
