package session_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"synapsekernel/internal/pool"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/testing/memorytransport"
	"synapsekernel/session"
)

// captureLog replaces the default logger, so its caller must not be parallel.
func captureLog(t *testing.T) *bytes.Buffer {
	t.Helper()
	var log bytes.Buffer
	previous := slog.Default()
	t.Cleanup(func() { slog.SetDefault(previous) })
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	return &log
}

func TestPrepareAndStartLogTheirErrorWithoutSecrets(t *testing.T) {
	for _, method := range []string{"NewTransport", "Start", "Exchange"} {
		log, f := captureLog(t), newFixture(t)
		f.cluster.SetFault(method, failWith(fmt.Errorf("%w: %s", errNetwork, password)))
		s, err := f.manager.Prepare(t.Context(), f.resolve(pool.Settings{Conf: secretConf}))
		if err == nil {
			err = s.Start(t.Context(), discardEvent)
		}
		f.checkError(err, errNetwork)
		if text := log.String(); !strings.Contains(text, errNetwork.Error()) || strings.Contains(text, password) {
			t.Errorf("after an error from %s, the log is:\n%s", method, text)
		}
	}
}

func TestSessionLogsEachTransition(t *testing.T) {
	log, f := captureLog(t), newFixture(t)
	s := f.start(pool.Settings{})
	f.requireNoError(f.runCode(t.Context(), s, "1"))
	f.requireNoError(s.Stop(t.Context()))
	actual := strings.Join(regexp.MustCompile(` to=\w+`).FindAllString(log.String(), -1), "")
	if expected := " to=starting to=idle to=busy to=idle to=stopping to=stopped"; actual != expected {
		t.Errorf("the transitions are%s; expected%s", actual, expected)
	}
}

func TestPrepareCreatesNothing(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		s := f.prepare(pool.Settings{})
		f.checkError(f.runCode(t.Context(), s, "1"), nil, "it is prepared")
		f.requireNoError(s.Stop(t.Context()))
		f.checkError(s.Start(t.Context(), discardEvent), nil, "it is stopped")

		f.cluster.SetFault("NewTransport", failWith(fmt.Errorf("%w: %s", errNetwork, password)))
		_, err := f.manager.Prepare(t.Context(), f.resolve(pool.Settings{Conf: secretConf}))
		f.checkError(err, errNetwork)
		f.checkRemaining(0, 0)
		if count := f.cluster.CountCalls("Stop"); count != 0 {
			t.Errorf("the pool received %d stop requests", count)
		}
	})
}

func TestStartRecordsTheSessionWithoutItsSecrets(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		f.cluster.SetFault("Start", func(context.Context) error {
			f.checkRemaining(1, 1)
			return nil
		})
		s := f.prepare(pool.Settings{Name: "etl", Conf: secretConf})
		f.requireNoError(s.Start(t.Context(), f.recordEvent))
		f.checkState(s, session.Idle)
		record, err := f.manager.Store.Get("etl")
		if err != nil || record.RemoteID != "0" || strings.Contains(fmt.Sprint(record, s.Info()), password) {
			t.Errorf("the record is %+v, %v, and Info() is %+v", record, err, s.Info())
		}
		if seconds := f.getDriver().HelperSettings.IdleTimeoutSeconds; seconds != 1800 {
			t.Errorf("the helper's idle timeout is %v s", seconds)
		}
		if _, reasons := f.takeOutput(); !strings.Contains(reasons, "Starting Spark on team: starting") {
			t.Errorf("the wait reasons are %q", reasons)
		}
		f.checkError(s.Start(t.Context(), discardEvent), nil, "it is idle")
		f.checkRemaining(1, 1)
	})
}

func TestStartWritesNoRecordForAPoolThatIsNotPersistent(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		f.pool.Capabilities.Persistent = false
		if listing := f.start(pool.Settings{}).Listing(); listing.State != "idle" || listing.IdleMinutes != 0 {
			t.Errorf("Listing() = %+v", listing)
		}
		f.checkRemaining(1, 0)
	})
}

func TestStartCreatesNoSessionThatItCannotRecord(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		f.manager.Store.Directory += "/file"
		f.requireNoError(os.WriteFile(f.manager.Store.Directory, nil, 0o600))
		f.checkError(f.prepare(pool.Settings{}).Start(t.Context(), discardEvent), nil, "cannot be recorded")
		if drivers := f.cluster.Drivers(); len(drivers) > 0 {
			t.Error("a driver was created")
		}
	})
}

func TestStartLeavesNothingAfterAnError(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		method   string
		fault    func(context.Context) error
		expected error
	}{
		"create fails":        {"Start", failWith(fmt.Errorf("%w: %s", errNetwork, password)), errNetwork},
		"create times out":    {"Start", blockUntilDone, context.DeadlineExceeded},
		"handshake fails":     {"Exchange", failWith(errNetwork), errNetwork},
		"handshake times out": {"Exchange", blockUntilDone, context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			runTest(t, func(t *testing.T, f *fixture) {
				f.cluster.SetFault(test.method, test.fault)
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				s := f.prepare(pool.Settings{Keep: true, Conf: secretConf})
				f.checkError(s.Start(ctx, discardEvent), test.expected)
				f.checkState(s, session.Stopped)
				f.checkRemaining(0, 0)
			})
		})
	}
}

func TestStartRejectsAHelperOfAnotherVersion(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		f.cluster.Status.ProtocolVersion = protocol.Version + 1
		f.checkError(f.prepare(pool.Settings{}).Start(t.Context(), discardEvent), session.ErrVersionMismatch)
		f.checkRemaining(0, 0)
	})
}

func TestStopCancelsAStartInProgress(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		f.cluster.SetFault("Start", blockUntilDone)
		s := f.prepare(pool.Settings{})
		result := runAsync(func() error { return s.Start(t.Context(), discardEvent) })
		f.checkState(s, session.Starting)
		f.requireNoError(s.Stop(t.Context()))
		f.checkError(<-result, nil, "was stopped")
		f.checkRemaining(0, 0)
	})
}

func TestStopEndsTheRunningAndTheQueuedCell(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		f.cluster.Handle = runUntilInterrupted
		s := f.start(pool.Settings{})
		running := runAsync(func() error { return f.runCode(t.Context(), s, "1") })
		queued := runAsync(func() error { return f.runCode(t.Context(), s, "2") })
		f.requireNoError(s.Stop(t.Context()))
		f.checkError(<-running, nil, "was stopped")
		f.checkError(<-queued, nil, "was stopped")
		f.requireNoError(s.Stop(t.Context()))
		f.checkState(s, session.Stopped)
		f.checkRemaining(0, 0)
		if s.Info().StopUnconfirmed || f.cluster.CountCalls("Stop") != 1 {
			t.Errorf("Info() = %+v after %d stop requests", s.Info(), f.cluster.CountCalls("Stop"))
		}
	})
}

func TestReleaseCompletesAnInterruptedStop(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		for _, keep := range []bool{false, true} {
			s := f.start(pool.Settings{Keep: keep})
			f.cluster.SetFault("Stop", blockUntilDone)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			f.checkError(s.Stop(ctx), context.DeadlineExceeded, "may still be running")
			cancel()
			f.checkState(s, session.Stopping)
			f.checkRemaining(1, 1)

			f.cluster.SetFault("Stop", nil)
			f.requireNoError(s.Release(t.Context()))
			f.checkState(s, session.Stopped)
			f.checkRemaining(0, 0)
		}
	})
}

func TestReleaseStopsOnlyASessionThatEndsWithTheKernel(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		own, kept := f.start(pool.Settings{Name: "own"}), f.start(pool.Settings{Keep: true})
		attached := f.find("own")
		f.requireNoError(attached.Attach(t.Context()))
		for _, s := range []*session.Session{attached, kept, kept} {
			f.requireNoError(s.Release(t.Context()))
			f.checkState(s, session.Released)
		}
		f.checkRemaining(2, 2)
		f.requireNoError(own.Release(t.Context()))
		f.checkRemaining(1, 1)
	})
}

func TestStopIsUnconfirmedAfterAServerRestart(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		f.cluster.Handle = runUntilInterrupted
		s := f.start(pool.Settings{})
		result := runAsync(func() error { return f.runCode(t.Context(), s, "1") })
		f.getDriver().Unlist()
		f.checkError(<-result, session.ErrLost, "may still run")
		if err := s.Stop(t.Context()); err != nil || !s.Info().StopUnconfirmed {
			t.Errorf("Stop() = %v, and Info() = %+v", err, s.Info())
		}

		f.start(pool.Settings{Name: "other"})
		f.cluster.Drivers()[1].Unlist()
		if info, err := f.manager.StopByName(t.Context(), "other"); err != nil || !info.StopUnconfirmed {
			t.Errorf("StopByName() = %+v, %v", info, err)
		}
	})
}

func TestReadLogWorksAfterALoss(t *testing.T) {
	t.Parallel()
	for name, detectLoss := range map[string]func(*fixture, *session.Session) error{
		"cell":  func(f *fixture, s *session.Session) error { return f.runCode(f.t.Context(), s, "1") },
		"check": func(f *fixture, s *session.Session) error { return s.Check(f.t.Context()) },
		"query": func(f *fixture, s *session.Session) error {
			_, err := s.ListMembers(f.t.Context(), "")
			return err
		},
		"keep-alive": func(_ *fixture, s *session.Session) error {
			time.Sleep(61 * time.Second)
			return s.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			runTest(t, func(t *testing.T, f *fixture) {
				s := f.start(pool.Settings{Conf: secretConf})
				f.getDriver().Crash("INFO started\njava.lang.OutOfMemoryError: " + password + "\n\tat a.B\n")
				f.checkError(detectLoss(f, s), session.ErrLost, "its state is dead", "OutOfMemoryError")
				f.checkState(s, session.Lost)
				f.checkRemaining(0, 0)
				log, err := s.ReadLog(t.Context())
				if !strings.Contains(log, "INFO started") || strings.Contains(log, password) {
					t.Errorf("ReadLog() = %q, %v", log, err)
				}
			})
		})
	}
}

func TestRunCellMarksTheSessionLostWhenTheJVMTerminates(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		f.cluster.Handle = func(context.Context, *memorytransport.Task) protocol.DoneEvent {
			return protocol.DoneEvent{JVMTerminated: true, Exceptions: []protocol.Exception{
				{JVMTrace: "java.lang.OutOfMemoryError: Java heap space"}, {Name: "ConnectionRefusedError"},
			}}
		}
		s := f.start(pool.Settings{})
		f.checkError(f.runCode(t.Context(), s, "1"), session.ErrLost, "JVM terminated", "Java heap space")
		f.checkError(s.Check(t.Context()), session.ErrLost)
		f.checkRemaining(0, 0)
	})
}

func TestReleaseRetriesTheCleanupOfALostSession(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		s := f.start(pool.Settings{Keep: true})
		f.cluster.SetFault("Stop", failWith(errNetwork))
		f.getDriver().Crash("")
		f.checkError(s.Check(t.Context()), session.ErrLost)
		f.checkRemaining(0, 1)
		f.cluster.SetFault("Stop", nil)
		f.requireNoError(s.Release(t.Context()))
		f.checkRemaining(0, 0)
	})
}

func TestKeepAliveContinuesThroughAnOutageUntilRelease(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		s := f.start(pool.Settings{Keep: true})
		f.cluster.SetFault("GetStatus", failWith(errNetwork))
		time.Sleep(time.Hour + time.Second)
		f.cluster.SetFault("GetStatus", nil)
		time.Sleep(10 * time.Minute)
		f.checkState(s, session.Idle)
		f.requireNoError(s.Release(t.Context()))
		time.Sleep(time.Hour)
		if count := f.cluster.CountCalls("KeepAlive"); count != 10 {
			t.Errorf("the pool received %d keep-alive requests; expected 10", count)
		}
	})
}

func TestKeepAliveEnforcesTheIdleTimeoutIfTheHelperCannot(t *testing.T) {
	runTest(t, func(t *testing.T, f *fixture) {
		f.cluster.Status.IdleTimeoutEnforced = false
		f.cluster.Handle = func(context.Context, *memorytransport.Task) protocol.DoneEvent {
			time.Sleep(15 * time.Minute)
			return protocol.DoneEvent{}
		}
		s := f.start(pool.Settings{IdleTimeout: 10 * time.Minute})
		f.requireNoError(f.runCode(t.Context(), s, "long"))
		time.Sleep(9 * time.Minute)
		f.checkState(s, session.Idle)
		time.Sleep(3 * time.Minute)
		f.checkError(s.Err(), session.ErrLost, "idle timeout")
		f.checkRemaining(0, 0)
	})
}
