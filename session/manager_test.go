package session_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"synapsekernel/internal/pool"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/sessionstore"
	"synapsekernel/internal/testing/memorytransport"
	"synapsekernel/internal/transport"
	"synapsekernel/session"
)

func (f *fixture) checkListed(expected string) {
	f.t.Helper()
	listings, err := f.manager.List(f.t.Context())
	var rows []string
	for _, listing := range listings {
		rows = append(rows, strings.TrimSpace(listing.Name+" "+listing.State+" "+listing.Problem))
	}
	if actual := strings.Join(rows, ", "); actual != expected || err != nil || listings == nil {
		f.t.Errorf("List() = %q, %v; expected %q", actual, err, expected)
	}
}

func TestListRemovesOnlyTheRecordsOfTerminatedSessions(t *testing.T) {
	runTest(t, func(_ *testing.T, f *fixture) {
		f.checkListed("")
		for _, name := range []string{"dead", "older", "newer"} {
			f.start(pool.Settings{Name: name})
			time.Sleep(time.Second)
		}
		f.getDriver().Crash("")
		f.checkListed("older idle, newer idle")
		f.cluster.SetFault("GetStatus", blockUntilDone)
		f.checkListed("older unknown context deadline exceeded, newer unknown context deadline exceeded")
		f.checkRemaining(2, 2)
	})
}

func TestListRetainsARecordWhoseSessionMayStillBeCreated(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		record := sessionstore.Record{Name: "new", RemoteName: "new-1", Started: time.Now()}
		record.ProtocolVersion = protocol.Version
		f.requireNoError(f.manager.Store.Save(record))
		f.checkListed("new requested")
		f.checkError(f.find("new").Attach(t.Context()), nil, "still starting")
		time.Sleep(5 * time.Minute)
		f.checkListed("")
		f.checkRemaining(0, 0)
	})
}

func TestAttachRejectsAReleasedHelperThatCanStillBeListedAndStopped(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		record, err := sessionstore.Store{Directory: "../internal/sessionstore/testdata"}.Get("etl")
		f.requireNoError(err)
		driver, err := f.cluster.NewTransport(t.Context(), pool.Resolved{}, record.RemoteName)
		f.requireNoError(err)
		f.requireNoError(driver.Start(t.Context(), protocol.HelperSettings{}, func(transport.Status) {}))
		f.requireNoError(f.manager.Store.Save(record))

		f.checkListed("etl idle")
		f.checkError(f.find("etl").Attach(t.Context()), session.ErrVersionMismatch, "version 1", "sessions stop etl")
		if count := f.cluster.CountCalls("Exchange"); count != 0 {
			t.Errorf("the helper received %d requests", count)
		}
		_, err = f.manager.StopByName(t.Context(), "etl")
		f.requireNoError(err)
		f.checkRemaining(0, 0)
	})
}

func TestAttachLeavesTheSessionDetachedAfterAnError(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		f.start(pool.Settings{Name: "etl"})
		found := f.find("etl")
		f.cluster.SetFault("Exchange", failWith(errNetwork))
		f.checkError(found.Attach(t.Context()), errNetwork, "sessions stop etl")
		f.checkState(found, session.Detached)
		f.checkRemaining(1, 1)
	})
}

func TestResumeCellStreamsTheCellThatAnEarlierKernelLeftRunning(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		f.cluster.Handle = func(ctx context.Context, task *memorytransport.Task) protocol.DoneEvent {
			task.Print("before ")
			time.Sleep(time.Minute)
			task.Print(fmt.Sprint("after ", ctx.Err()))
			return protocol.DoneEvent{}
		}
		first := f.start(pool.Settings{Name: "etl", Keep: true})
		// Jupyter interrupts the kernel just before it requests the shutdown.
		ctx, interrupt := context.WithCancel(t.Context())
		result := runAsync(func() error { return f.runCode(ctx, first, "long") })
		interrupt()
		time.Sleep(100 * time.Millisecond)
		f.requireNoError(first.Release(t.Context()))
		f.checkError(<-result, nil, "detached")
		f.takeOutput()

		second := f.find("etl")
		f.requireNoError(second.Attach(t.Context()))
		if !second.HasUnreadCell() {
			t.Fatal("HasUnreadCell() = false")
		}
		f.requireNoError(second.ResumeCell(t.Context(), f.recordEvent))
		if text, _ := f.takeOutput(); text != "before after <nil>" || second.HasUnreadCell() {
			t.Errorf("the resumed output is %q, and HasUnreadCell() = %v", text, second.HasUnreadCell())
		}
	})
}

func TestMatchesSettings(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		settings := pool.Settings{Name: "etl", Conf: secretConf}
		own, found := f.start(settings), f.find("etl")
		same := f.resolve(settings)
		otherSecret := f.resolve(pool.Settings{Name: "etl", Conf: map[string]string{"spark.example.password": "other"}})
		otherConf := f.resolve(pool.Settings{Name: "etl"})
		f.pool = memorytransport.NewPool("other")
		for name, test := range map[string]struct {
			settings                 pool.Resolved
			matchesOwn, matchesFound bool
		}{
			"same": {same, true, true}, "other secret": {otherSecret, false, true},
			"other conf": {otherConf, false, false}, "other pool": {f.resolve(settings), false, false},
		} {
			if own.MatchesSettings(test.settings) != test.matchesOwn ||
				found.MatchesSettings(test.settings) != test.matchesFound {
				t.Errorf("%s: expected %v for the own session and %v for the found one",
					name, test.matchesOwn, test.matchesFound)
			}
		}
	})
}

type fixedPoolProviders struct {
	*memorytransport.Cluster
	pool *pool.Pool
}

func (p fixedPoolProviders) Reopen(pool.Ref) (*pool.Pool, error) { return p.pool, nil }

func TestFindScrubsSecretsEvenIfAnotherConfVariableIsUnset(t *testing.T) {
	t.Setenv("SESSION_TEST_SET", password)
	f := newFixture(t)
	f.start(pool.Settings{Name: "etl"})
	f.getDriver().AppendLog("connecting with " + password)
	reopened := memorytransport.NewPool("team")
	reopened.ConfEnv = map[string]string{"spark.a": "SESSION_TEST_SET", "spark.b": "SESSION_TEST_UNSET"}
	f.manager.Providers = fixedPoolProviders{f.cluster, reopened}
	if log, err := f.find("etl").ReadLog(t.Context()); log != "connecting with ********" {
		t.Errorf("ReadLog() = %q, %v", log, err)
	}
}
