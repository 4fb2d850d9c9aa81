//go:build unix

package session_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"synapsekernel/internal/pool"
)

func TestWatchdogRunsUntilAStartOrStopHasSucceeded(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	fifo := filepath.Join(t.TempDir(), "fifo")
	f.requireNoError(syscall.Mkfifo(fifo, 0o600))
	// The watchdog writes the session's name to the FIFO, and holds that open for as long as it runs.
	f.manager.WatchdogCommand = []string{"sh", "-c", `exec >"$0"; printf %s "$1"; read line`, fifo}
	s := f.prepare(pool.Settings{})
	var output *os.File
	awaitWatchdog := func(context.Context) (err error) {
		output, err = os.Open(fifo)
		f.requireNoError(err)
		name := make([]byte, len(s.Info().RemoteName))
		if _, err := io.ReadFull(output, name); string(name) != s.Info().RemoteName {
			t.Errorf("the watchdog's argument is %q, %v", name, err)
		}
		return nil
	}
	checkRunning := func(expected bool) {
		t.Helper()
		descriptor := int(output.Fd())
		f.requireNoError(syscall.SetNonblock(descriptor, true))
		if _, err := syscall.Read(descriptor, make([]byte, 1)); errors.Is(err, syscall.EAGAIN) != expected {
			t.Errorf("reading from the watchdog returned %v; expected it to be running: %v", err, expected)
		}
	}

	f.cluster.SetFault("Start", awaitWatchdog)
	f.requireNoError(s.Start(t.Context(), discardEvent))
	checkRunning(false)
	f.requireNoError(output.Close())

	f.cluster.SetFault("Stop", awaitWatchdog)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	f.checkError(s.Release(cancelled), context.Canceled)
	checkRunning(true)

	f.cluster.SetFault("Stop", nil)
	f.requireNoError(s.Stop(t.Context()))
	checkRunning(false)
	f.requireNoError(output.Close())
}

func TestStopByNameStartsNoWatchdog(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.start(pool.Settings{Name: "etl"})
	marker := filepath.Join(t.TempDir(), "started")
	f.manager.WatchdogCommand = []string{"sh", "-c", `: >"$0"`, marker}
	f.cluster.SetFault("Stop", failWith(errNetwork))
	_, err := f.manager.StopByName(t.Context(), "etl")
	f.checkError(err, errNetwork, "may still be running")
	f.checkRemaining(1, 1)
	time.Sleep(500 * time.Millisecond)
	if _, err := os.Stat(marker); err == nil {
		t.Error("a watchdog was started")
	}
}
