package job_test

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"testing"
	"time"

	"synapsekernel/internal/job"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/rest"
	"synapsekernel/internal/testing/fakejob"
)

func newRun(t *testing.T, extraYAML string) job.Run {
	return job.Run{Name: "nightly", File: fakejob.LoadFile(t, fakejob.JobYAML+extraYAML), Messages: io.Discard}
}

func submit(t *testing.T, backend *fakeBackend) error {
	_, err := job.Submit(t.Context(), backend, backend.pool, newRun(t, ""))
	return err
}

func assertNoRecord(t *testing.T) {
	t.Helper()
	if record, err := job.ReadRecord("nightly"); !errors.Is(err, job.ErrNotFound) {
		t.Errorf("got the record %v, %v", record, err)
	}
}

func TestSubmitRecordsTheJobBeforeSendingIt(t *testing.T) {
	fakejob.IsolateUser(t)
	backend := newBackend()
	backend.onSubmit = func(context.Context) error {
		_, err := job.ReadRecord("nightly")
		return err
	}
	fakejob.Check(t, submit(t, backend))
	record, err := job.ReadRecord("nightly")
	if err != nil || record.ID != "7" || record.State != job.Queued || record.Pool.Name != "remote" {
		t.Errorf("got %+v, %v", record, err)
	}
	fakejob.AssertContains(t, submit(t, backend), "there is already a job named nightly")
}

func TestSubmitCreatesOneJobForConcurrentRunsWithOneName(t *testing.T) {
	fakejob.IsolateUser(t)
	backend, run := newBackend(), newRun(t, "")
	backend.onSubmit = func(context.Context) error {
		time.Sleep(50 * time.Millisecond) // The upload, during which the pool does not have the job.
		return nil
	}
	var group sync.WaitGroup
	errs := make([]error, 8)
	for index := range errs {
		group.Go(func() { _, errs[index] = job.Submit(t.Context(), backend, backend.pool, run) })
	}
	group.Wait()
	successCount := 0
	for _, err := range errs {
		if err == nil {
			successCount++
		} else {
			fakejob.AssertContains(t, err, "there is already a job named nightly")
		}
	}
	if backend.submitCount != 1 || successCount != 1 {
		t.Errorf("got %d jobs and %d successful calls", backend.submitCount, successCount)
	}
}

func TestSubmitDeletesTheFilesOfAJobWithNoRecord(t *testing.T) {
	fakejob.IsolateUser(t)
	fakejob.Check(t, os.MkdirAll(job.StatePath("nightly"), 0o700))
	fakejob.Check(t, os.WriteFile(job.StatePath("nightly", "cancel"), nil, 0o600))
	fakejob.Check(t, submit(t, newBackend()))
	if _, err := os.Stat(job.StatePath("nightly", "cancel")); err == nil {
		t.Error("a stale cancel file would cancel the new job")
	}
}

func TestSubmitLeavesTheNameAvailableAfterARejection(t *testing.T) {
	fakejob.IsolateUser(t)
	backend, errForbidden := newBackend(), errors.New("forbidden")
	backend.onSubmit = func(context.Context) error { return errForbidden }
	if err := submit(t, backend); !errors.Is(err, errForbidden) {
		t.Errorf("got %v", err)
	}
	assertNoRecord(t)
	fakejob.Check(t, submit(t, newBackend()))
}

func TestSubmitQueriesThePoolWhenTheOutcomeIsUnknown(t *testing.T) {
	for _, test := range []struct {
		name            string
		submitErr       error // Nil for an interrupt.
		backend         *fakeBackend
		expected        string
		exitCode        int
		isNameAvailable bool
	}{
		{"created", job.ErrOutcomeUnknown, newBackend(running), "was created on remote, and is running", 1, false},
		{"interrupted", nil, newBackend(queued), "interrupted\nJob nightly was created", 130, false},
		{"not created", rest.MarkTransient(errUnavailable), newBackend(), "has not been started", 1, true},
		{"unavailable", job.ErrOutcomeUnknown, &fakeBackend{pool: new(pool.Pool), statusErr: errUnavailable},
			"It is not known whether job nightly was started", 1, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			fakejob.IsolateUser(t)
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			test.backend.onSubmit = func(context.Context) error {
				if test.submitErr == nil {
					interrupt()
				}
				return errors.Join(test.submitErr, ctx.Err())
			}
			_, err := job.Submit(ctx, test.backend, test.backend.pool, newRun(t, ""))
			fakejob.AssertContains(t, err, test.expected)
			if getExitCode(err) != test.exitCode {
				t.Errorf("got the exit code %d", getExitCode(err))
			}
			_, err = job.ReadRecord("nightly")
			fakejob.Check(t, err)
			test.backend.onSubmit = nil
			if err := submit(t, test.backend); (err == nil) != test.isNameAvailable {
				t.Errorf("the next submit returned %v", err)
			}
		})
	}
}
