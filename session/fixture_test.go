package session_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"synapsekernel/internal/cell"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/sessionstore"
	"synapsekernel/internal/testing/memorytransport"
	"synapsekernel/session"
)

const password = "hunter2-hunter2"

var (
	errNetwork = errors.New("network is unreachable")
	secretConf = map[string]string{"spark.example.password": password}
)

type fixture struct {
	t       *testing.T
	cluster *memorytransport.Cluster
	manager session.Manager
	pool    *pool.Pool
	// sessions are released at the end of the test.
	sessions []*session.Session

	mutex  sync.Mutex
	events []protocol.Event
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, cluster: memorytransport.NewCluster(), pool: memorytransport.NewPool("team")}
	f.manager = session.Manager{Store: sessionstore.Store{Directory: t.TempDir()}, Providers: f.cluster}
	t.Cleanup(func() {
		f.cluster.SetFault("Stop", nil)
		for _, started := range f.sessions {
			f.requireNoError(started.Release(context.Background()))
		}
		for _, driver := range f.cluster.Drivers() {
			driver.Crash("")
		}
	})
	return f
}

// runTest runs test in parallel, with a fake clock. It fails if a goroutine outlives the sessions.
func runTest(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newFixture(t)) })
}

func (f *fixture) requireNoError(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// checkError verifies that err matches target, unless that is nil, and has each fragment but not the password.
func (f *fixture) checkError(err, target error, fragments ...string) {
	f.t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) || strings.Contains(err.Error(), password) {
		f.t.Errorf("the error is %q; expected %q, without secrets", fmt.Sprint(err), fmt.Sprint(target))
	}
	for _, fragment := range fragments {
		if !strings.Contains(fmt.Sprint(err), fragment) {
			f.t.Errorf("the error %q lacks %q", fmt.Sprint(err), fragment)
		}
	}
}

func (f *fixture) checkState(s *session.Session, expected session.State) {
	f.t.Helper()
	if actual := s.Info().State; actual != expected {
		f.t.Errorf("the state is %s; expected %s", actual, expected)
	}
}

// checkRemaining verifies the numbers of running drivers and of records.
func (f *fixture) checkRemaining(driverCount, recordCount int) {
	f.t.Helper()
	records, err := f.manager.Store.All()
	f.requireNoError(err)
	runningCount := 0
	for _, driver := range f.cluster.Drivers() {
		if driver.IsRunning() {
			runningCount++
		}
	}
	if runningCount != driverCount || len(records) != recordCount {
		f.t.Errorf("%d drivers and %d records remain; expected %d and %d",
			runningCount, len(records), driverCount, recordCount)
	}
}

func (f *fixture) resolve(settings pool.Settings) pool.Resolved {
	f.t.Helper()
	resolved, err := f.pool.Resolve(settings, nil)
	f.requireNoError(err)
	return resolved
}

func (f *fixture) prepare(settings pool.Settings) *session.Session {
	f.t.Helper()
	prepared, err := f.manager.Prepare(f.t.Context(), f.resolve(settings))
	f.requireNoError(err)
	f.sessions = append(f.sessions, prepared)
	return prepared
}

func (f *fixture) start(settings pool.Settings) *session.Session {
	f.t.Helper()
	started := f.prepare(settings)
	f.requireNoError(started.Start(f.t.Context(), discardEvent))
	return started
}

func (f *fixture) find(name string) *session.Session {
	f.t.Helper()
	found, err := f.manager.Find(f.t.Context(), name)
	f.requireNoError(err)
	f.sessions = append(f.sessions, found)
	return found
}

func (f *fixture) getDriver() *memorytransport.Driver { return f.cluster.Drivers()[0] }

func (f *fixture) runCode(ctx context.Context, s *session.Session, code string) error {
	return s.RunCell(ctx, session.Cell{Language: cell.PySpark, Code: code}, f.recordEvent)
}

func (f *fixture) recordEvent(event protocol.Event) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.events = append(f.events, event)
}

// takeOutput returns the text and wait reasons that were recorded since the last call.
func (f *fixture) takeOutput() (text, reasons string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, event := range f.events {
		switch event := event.(type) {
		case protocol.TextEvent:
			text += string(event.Text)
		case protocol.WaitEvent:
			reasons += event.Reason + ";"
		}
	}
	f.events = nil
	return text, reasons
}

func discardEvent(protocol.Event) {}

func failWith(err error) func(context.Context) error {
	return func(context.Context) error { return err }
}

func blockUntilDone(ctx context.Context) error {
	<-ctx.Done()
	return context.Cause(ctx)
}

func runUntilInterrupted(ctx context.Context, _ *memorytransport.Task) protocol.DoneEvent {
	<-ctx.Done()
	return protocol.DoneEvent{Interrupted: true}
}

// runAsync starts call, and returns when every goroutine is blocked.
func runAsync(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	synctest.Wait()
	return result
}
