package job_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"synapsekernel/internal/job"
	"synapsekernel/internal/job/spec"
)

func TestGenerateNameIsValidOnEveryPool(t *testing.T) {
	t.Parallel()
	sageMakerName := regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	rapid.Check(t, func(r *rapid.T) {
		title := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a-z_ ]{0,80}`))
		name := job.GenerateName(&spec.File{Job: &spec.Job{DisplayName: title.Draw(r, "title")}}, time.Now())
		stepName := job.FormatStepName(name, 1000, title.Draw(r, "step"))
		if !sageMakerName.MatchString(name) || !sageMakerName.MatchString(stepName) {
			r.Fatalf("got %q and %q", name, stepName)
		}
	})
}

func TestGenerateNameUsesTheTitleAndTheTime(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, 1, 31, 2, 3, 4, 0, time.UTC)
	for expected, file := range map[string]*spec.File{
		"daily-totals": {Job: &spec.Job{DisplayName: "Daily Totals!", Entry: spec.Entry{File: "main.py"}}},
		"count":        {Job: &spec.Job{Entry: spec.Entry{File: "app/count.py"}}},
		"nightly":      {Path: "/jobs/nightly.yaml", Pipeline: &spec.Pipeline{}},
		"job":          {Path: "日本.yaml", Pipeline: &spec.Pipeline{}},
	} {
		if name := job.GenerateName(file, now); !strings.HasPrefix(name, expected+"-20260131-020304-") {
			t.Errorf("got %q, expected the prefix %q", name, expected)
		}
	}
}
