package job_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"synapsekernel/internal/job"
	"synapsekernel/internal/testing/fakejob"
)

func TestFollowReportsEachChangeAndCopiesTheLogAfterTheLastPoll(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		backend := newBackend(queued, queued, running, succeeded)
		backend.logChunks = []string{"a", "b", "c", "d"}
		var log strings.Builder
		var changes []job.Status
		status, err := job.Follow(t.Context(), backend, job.Ref{}, &log, func(status job.Status) {
			changes = append(changes, status)
		})
		if status != succeeded || err != nil || log.String() != "abcd" ||
			!slices.Equal(changes, []job.Status{queued, running}) {
			t.Errorf("got %v, %v, the log %q and the changes %v", status, err, &log, changes)
		}
	})
}

func TestFollowReportsALogErrorOnceAndBacksOff(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		backend := newBackend(append(slices.Repeat([]job.Status{running}, 100), succeeded)...)
		backend.logErr = errUnavailable
		var log strings.Builder
		start := time.Now()
		status, err := job.Follow(t.Context(), backend, job.Ref{}, &log, func(job.Status) {})
		if status != succeeded || err != nil || log.String() != "[the service is unavailable]\n" {
			t.Errorf("got %v, %v and the log %q", status, err, &log)
		}
		if elapsed := time.Since(start); elapsed < 250*time.Second || elapsed > 300*time.Second {
			t.Errorf("100 polls took %v, expected nearly 3 s each", elapsed)
		}
	})
}

func TestCancelAndWaitTreatsADeletedJobAsCanceled(t *testing.T) {
	t.Parallel()
	backend := newBackend()
	backend.ignoresCancel = true
	if status, err := job.CancelAndWait(t.Context(), backend, job.Ref{}); status.State != job.Canceled || err != nil {
		t.Errorf("got %v, %v", status, err)
	}
}

func TestFileLogCopiesOnlyNewBytes(t *testing.T) {
	t.Parallel()
	log := job.FileLog{Path: filepath.Join(t.TempDir(), "log")}
	var output strings.Builder
	for _, content := range []string{"a", "ab", "ab"} {
		fakejob.Check(t, os.WriteFile(log.Path, []byte(content), 0o600))
		fakejob.Check(t, log.CopyNew(t.Context(), &output))
	}
	if output.String() != "ab" {
		t.Errorf("got %q", &output)
	}
}
