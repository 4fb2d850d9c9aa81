package job_test

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"synapsekernel/internal/job"
	"synapsekernel/internal/testing/fakejob"
)

// openTracker records a running job whose file has extraYAML, and opens it.
func openTracker(t *testing.T, backend *fakeBackend, extraYAML string) *job.Tracker {
	record := &job.Record{Name: "nightly", File: newRun(t, extraYAML).File.Path, Status: running}
	fakejob.Check(t, record.Save())
	tracker, err := job.Open(backend, record)
	fakejob.Check(t, err)
	return tracker
}

func readState(t *testing.T) job.State {
	record, err := job.ReadRecord("nightly")
	fakejob.Check(t, err)
	return record.State
}

func TestRefreshSavesATerminalStateAndStopsPolling(t *testing.T) {
	fakejob.IsolateUser(t)
	backend := newBackend(succeeded)
	tracker := openTracker(t, backend, "")
	fakejob.Check(t, errors.Join(tracker.Refresh(t.Context()), tracker.Refresh(t.Context())))
	if state := readState(t); state != job.Succeeded || backend.pollCount != 1 {
		t.Errorf("got %s after %d polls", state, backend.pollCount)
	}
}

func TestTrackerRedactsKnownSecretsWhenAConfEnvVariableIsUnset(t *testing.T) {
	fakejob.IsolateUser(t)
	t.Setenv("LAKE_KEY", "from-variable")
	const text, redacted = "saw from-variable and from-job-file", "saw ******** and ********"
	backend := newBackend(job.Status{State: job.Failed, Detail: text})
	backend.pool.ConfEnv = map[string]string{"spark.lake.key": "LAKE_KEY", "spark.db.password": "UNSET_VARIABLE"}
	tracker := openTracker(t, backend, "conf: {spark.api.token: from-job-file}")
	for _, follow := range []bool{false, true} {
		backend.logChunks = []string{text}
		var output strings.Builder
		_ = tracker.PrintLog(t.Context(), &output, follow) // The job has failed.
		fakejob.AssertContains(t, output.String(), redacted)
	}
	for _, name := range []string{"record.json", "log-copy"} {
		stored, err := os.ReadFile(job.StatePath("nightly", name))
		fakejob.Check(t, err)
		fakejob.AssertContains(t, string(stored), redacted)
	}

	backend.statusErr = errors.New(text)
	err := openTracker(t, backend, "conf: {spark.api.token: from-job-file}").Refresh(t.Context())
	fakejob.AssertContains(t, err, redacted)
	if !errors.Is(err, backend.statusErr) {
		t.Errorf("%v does not wrap its cause", err)
	}
}

func TestOpenRedactsASecretThatAPipelineInputSupplies(t *testing.T) {
	fakejob.IsolateUser(t)
	file := fakejob.LoadFile(t, `
type: pipeline
inputs: {login: from-input}
jobs:
  load:
    type: spark
    entry: {file: "s3://code/main.py"}
    conf: {spark.db.password: "${{parent.inputs.login}}"}
`)
	backend := newBackend(succeeded)
	backend.logChunks = []string{"saw from-input"}
	tracker, err := job.Open(backend, &job.Record{Name: "nightly", File: file.Path})
	fakejob.Check(t, err)
	var output strings.Builder
	fakejob.Check(t, tracker.PrintLog(t.Context(), &output, false))
	fakejob.AssertContains(t, output.String(), "saw ********")
}

func TestTrackerFollowReturnsTheOutcome(t *testing.T) {
	for _, test := range []struct {
		status   job.Status
		expected string
		exitCode int
	}{
		{job.Status{State: job.Failed, Detail: "exit code 7", ExitCode: 7}, "job nightly failed: exit code 7", 7},
		{job.Status{State: job.Failed}, "job nightly failed", 1},
		{job.Status{State: job.Canceled}, "job nightly was canceled", 0},
	} {
		fakejob.IsolateUser(t)
		err := openTracker(t, newBackend(test.status), "").Follow(t.Context(), io.Discard, false)
		fakejob.AssertContains(t, err, test.expected)
		if getExitCode(err) != test.exitCode || readState(t) != test.status.State {
			t.Errorf("%v: got the exit code %d and the state %s", test.status, getExitCode(err), readState(t))
		}
	}
}

func TestTrackerFollowCancelsOnInterruptOnlyIfRequested(t *testing.T) {
	for cancelOnInterrupt, expected := range map[bool]string{
		true: "is no longer running; its state is canceled", false: "is still running on remote.\n  Follow it:",
	} {
		fakejob.IsolateUser(t)
		synctest.Test(t, func(t *testing.T) {
			backend := newBackend(running)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			err := openTracker(t, backend, "").Follow(ctx, io.Discard, cancelOnInterrupt)
			fakejob.AssertContains(t, err, expected)
			if getExitCode(err) != 130 || (backend.cancelCount == 1) != cancelOnInterrupt {
				t.Errorf("got the exit code %d after %d cancel requests", getExitCode(err), backend.cancelCount)
			}
		})
	}
}

func TestTrackerFollowReportsThatAnUnreachableJobMayStillRun(t *testing.T) {
	fakejob.IsolateUser(t)
	backend := newBackend()
	backend.statusErr = errUnavailable
	tracker, err := job.OpenExternal(backend, backend.pool, "nightly")
	fakejob.Check(t, err)
	err = tracker.Follow(t.Context(), io.Discard, true)
	fakejob.AssertContains(t, err, "may still be running", "job cancel nightly -c remote")
}

func TestOpenExternalStoresNothing(t *testing.T) {
	fakejob.IsolateUser(t)
	backend := newBackend(succeeded)
	tracker, err := job.OpenExternal(backend, backend.pool, "nightly")
	fakejob.Check(t, errors.Join(err, tracker.PrintLog(t.Context(), io.Discard, true)))
	if _, err := os.Stat(job.StatePath("nightly")); err == nil {
		t.Error("the job has a state directory")
	}
}

func TestPrintLogUsesTheLocalCopyWhenThePoolHasDeletedTheJob(t *testing.T) {
	fakejob.IsolateUser(t)
	backend := newBackend(succeeded)
	backend.logChunks = []string{"first line\n"}
	tracker := openTracker(t, backend, "")
	fakejob.Check(t, tracker.Follow(t.Context(), io.Discard, false))
	backend.statuses = nil
	var output strings.Builder
	fakejob.Check(t, tracker.PrintLog(t.Context(), &output, true))
	fakejob.AssertContains(t, output.String(), "first line\n[remote no longer has this job", "Job nightly succeeded.")
}

func TestTrackerCancelTimesOut(t *testing.T) {
	fakejob.IsolateUser(t)
	synctest.Test(t, func(t *testing.T) {
		backend := newBackend(running)
		backend.ignoresCancel = true
		start := time.Now()
		fakejob.AssertContains(t, openTracker(t, backend, "").Cancel(t.Context()), "it has not stopped yet")
		if elapsed := time.Since(start); elapsed != time.Minute || readState(t) != job.Running {
			t.Errorf("got the state %s after %v", readState(t), elapsed)
		}
	})
}
