package magics

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"synapsekernel/internal/cell"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/testing/memorytransport"
)

func TestHandlersCoverCommandTable(t *testing.T) {
	t.Parallel()
	for _, verb := range cell.ListVerbs() {
		if handlers[verb] == nil {
			t.Errorf("%s has no handler", verb)
		}
	}
	if len(handlers) != len(cell.ListVerbs()) {
		t.Errorf("there are %d handlers for %d verbs", len(handlers), len(cell.ListVerbs()))
	}
}

func TestRunFailsWithoutHandler(t *testing.T) {
	runWithKernel(t, func(t *testing.T, kernel *testKernel) {
		failure := kernel.Run(t.Context(), Call{Form: "unknown"}, kernel)
		if failure == nil || !strings.Contains(failure.Message, "no handler") {
			t.Errorf("got %+v", failure)
		}
	})
}

func TestStartSessionReusesRejectsOrReplaces(t *testing.T) {
	runWithKernel(t, func(_ *testing.T, kernel *testKernel) {
		kernel.expectFailure("%%synapse\nx", "there is no Spark session")
		kernel.expectOutput("%synapse start --name etl", "Session etl started")
		kernel.expectOutput("%synapse start --name etl", "Session etl is already running")
		kernel.expectFailure("%synapse start --name etl -n 2", "add --replace")
		kernel.expectDrivers(true)
		kernel.expectOutput("%synapse start --name etl -n 2 --replace", "Session etl is stopped", "Session etl started")
		kernel.expectDrivers(false, true)
		kernel.expectOutput("%synapse stop", "Session etl is stopped")
		kernel.expectOutput("%synapse stop", "There is no session")
		kernel.expectDrivers(false, false)
	})
}

func TestStartSessionValidatesBeforeReplacing(t *testing.T) {
	runWithKernel(t, func(_ *testing.T, kernel *testKernel) {
		kernel.expectOutput("%synapse start --name other --keep")
		kernel = kernel.restart()
		kernel.expectOutput("%synapse start")
		kernel.expectFailure("%synapse start --replace --name 'my etl'", "cannot name a session")
		kernel.expectFailure("%synapse start --replace -e missing.yml", "rejects")
		kernel.expectFailure("%synapse start --replace -c local --keep", "--keep needs a remote pool")
		kernel.expectFailure("%synapse start --replace -c $pool", "was not expanded")
		kernel.expectFailure(`%%configure -f {"name": "my etl"}`, "cannot name a session")
		kernel.expectFailure(`%%configure -f {"numExecutors": 101}`, "rejects")
		kernel.expectFailure("%synapse start --replace --driver-memory 1k", "spark.driver.memory must be at least 450m")
		kernel.expectFailure("%synapse start --replace --driver-memory lots", "is not a size")
		kernel.expectFailure("%synapse start --replace --conf spark.executor.memory=lots", "must be an integer")
		kernel.expectFailure("%synapse start --replace -c local --driver-memory 8gb", "must be an integer")
		kernel.expectFailure(`%%configure -f {"executorMemory": "100m"}`, "at least 450m")
		kernel.expectFailure(`%%configure -f {"conf": {"spark.driver.memory": "1.5g"}}`, "must be an integer")
		for _, method := range []string{"NewTransport", "OpenTransport"} {
			kernel.cluster.SetFault(method, func(context.Context) error { return errors.New("no credentials") })
			kernel.expectFailure("%synapse start --replace --name other", "no credentials")
			kernel.cluster.SetFault(method, nil)
		}
		kernel.expectDrivers(true, true)
		kernel.expectOutput("%synapse start --replace --name other")
		kernel.expectDrivers(false, false, true)
	})
}

func TestStartSessionIsCancelled(t *testing.T) {
	runWithKernel(t, func(t *testing.T, kernel *testKernel) {
		kernel.cluster.SetFault("Start", blockUntilCancelled)
		kernel.expectFailure("%synapse start --start-timeout 5", "did not start within --start-timeout (5s)")
		kernel.expectInterrupt("%synapse start", "Interrupted")
		go kernel.execute(t.Context(), "%synapse start")
		synctest.Wait()
		kernel.expectDrivers(false, false, true)
		kernel.cancel()
		synctest.Wait()
		kernel.expectDrivers(false, false, false)
	})
}

func TestStartTimeoutCoversPreparationAndStartTogether(t *testing.T) {
	runWithKernel(t, func(t *testing.T, kernel *testKernel) {
		kernel.cluster.SetFault("NewTransport", func(context.Context) error {
			time.Sleep(4 * time.Second)
			return nil
		})
		kernel.cluster.SetFault("Start", blockUntilCancelled)
		startTime := time.Now()
		kernel.expectFailure("%synapse start --start-timeout 5", "did not start within --start-timeout (5s)")
		if elapsed := time.Since(startTime); elapsed != 5*time.Second {
			t.Errorf("the start was cancelled after %v, expected 5s", elapsed)
		}
	})
}

func TestConfigureSessionKeepsPool(t *testing.T) {
	runWithKernel(t, func(t *testing.T, kernel *testKernel) {
		kernel.expectOutput("%synapse start -c b")
		kernel.expectFailure(`%%configure {"numExecutors": 3}`, "%%configure -f")
		kernel.expectOutput(`%%configure -f {"numExecutors": 3}`)
		kernel.expectOutput(`%%configure {"numExecutors": 3}`)
		kernel.cluster.Drivers()[1].Crash("")
		kernel.expectFailure("%%synapse\nx", "has ended on the pool")
		kernel.expectOutput(`%%configure -f {"numExecutors": 3}`)
		kernel.expectDrivers(false, false, true)
		for _, driver := range kernel.cluster.Drivers()[1:] {
			name, count := driver.Settings.Pool().Name, driver.Settings.Effective().Resources.NumExecutors
			if name != "b" || count != 3 {
				t.Errorf("restarted on %s with %d executors", name, count)
			}
		}
	})
}

func TestConfigureSessionKeepsSettingsAndPoolAfterFailedRestart(t *testing.T) {
	runWithKernel(t, func(t *testing.T, kernel *testKernel) {
		kernel.options.SparkFirst = true
		kernel.expectOutput("%synapse start -c b", "started")
		kernel.cluster.SetFault("Start", func(context.Context) error { return errors.New("no capacity") })
		kernel.expectFailure(`%%configure -f {"name": "second"}`, "no capacity")
		kernel.cluster.SetFault("Start", nil)
		kernel.expectOutput("x = 1", "Session second started")
		drivers := kernel.cluster.Drivers()
		if name := drivers[len(drivers)-1].Settings.Pool().Name; name != "b" {
			t.Errorf("restarted on %s, expected b", name)
		}
	})
}

func TestRequireSessionStartsWithConfiguredSettings(t *testing.T) {
	runWithKernel(t, func(_ *testing.T, kernel *testKernel) {
		kernel.options.SparkFirst = true
		kernel.expectOutput(`%%configure {"name": "hosted"}`)
		kernel.expectFailure("%synapse meta", "there is no Spark session")
		kernel.expectDrivers()
		kernel.expectOutput("x = 1", "Session hosted started")
	})
}

func TestShutdownRetriesInterruptedStop(t *testing.T) {
	for _, flags := range []string{"", "--keep"} {
		t.Run(flags, func(t *testing.T) {
			runWithKernel(t, func(_ *testing.T, kernel *testKernel) {
				kernel.expectOutput("%synapse start " + flags)
				kernel.cluster.SetFault("Stop", blockUntilCancelled)
				kernel.expectInterrupt("%synapse stop", "may still be running")
				kernel.cluster.SetFault("Stop", nil)
				kernel.expectDrivers(true)
				kernel.restart().expectDrivers(false)
			})
		})
	}
}

func TestStartSessionCompletesInterruptedStop(t *testing.T) {
	runWithKernel(t, func(_ *testing.T, kernel *testKernel) {
		kernel.expectOutput("%synapse start --name etl")
		kernel.cluster.SetFault("Stop", blockUntilCancelled)
		kernel.expectInterrupt("%synapse stop", "may still be running")
		kernel.cluster.SetFault("Stop", nil)
		kernel.expectOutput("%synapse start --name etl", "started")
		kernel.expectDrivers(false, true)
	})
}

func TestLostSessionKeepsLogUntilNextStart(t *testing.T) {
	runWithKernel(t, func(_ *testing.T, kernel *testKernel) {
		kernel.expectOutput("%synapse start")
		kernel.cluster.Drivers()[0].Crash("java.lang.OutOfMemoryError")
		kernel.expectFailure("%%synapse\nx", "has ended on the pool")
		kernel.expectFailure("%synapse start -e missing.yml", "rejects")
		kernel.expectOutput("%synapse logs", "OutOfMemoryError")
		kernel.expectOutput("%synapse start", "started")
		kernel.expectOutput("%%synapse\nx")
	})
}

func TestStopSessionReportsUnlistedSession(t *testing.T) {
	runWithKernel(t, func(_ *testing.T, kernel *testKernel) {
		kernel.expectOutput("%synapse start --name etl -t 5")
		kernel.cluster.Drivers()[0].Unlist()
		kernel.expectOutput("%synapse stop", "no longer lists session etl", "(5 min")
	})
}

func TestRejoiningResumesRunningCell(t *testing.T) {
	for _, source := range []string{"%synapse attach etl", "%synapse start --name etl --keep"} {
		t.Run(source, func(t *testing.T) {
			runWithKernel(t, func(t *testing.T, kernel *testKernel) {
				kernel.cluster.Handle = func(_ context.Context, task *memorytransport.Task) protocol.DoneEvent {
					time.Sleep(time.Hour)
					task.Print("finished")
					return protocol.DoneEvent{}
				}
				kernel.expectOutput("%synapse start --name etl --keep")
				go kernel.execute(t.Context(), "%%synapse\nslow()")
				synctest.Wait()
				kernel = kernel.restart()
				kernel.expectOutput(source, "Session etl is attached", "finished")
				kernel.expectOutput(source, "already")
				kernel.restart().expectDrivers(true)
			})
		})
	}
}

func TestAttachSessionProtectsOwnSession(t *testing.T) {
	runWithKernel(t, func(_ *testing.T, kernel *testKernel) {
		kernel.expectOutput("%synapse start --name kept --keep")
		kernel = kernel.restart()
		kernel.expectFailure("%synapse start --name kept", "`%synapse attach kept`")
		kernel.expectOutput("%synapse start -c local --name own")
		kernel.expectFailure("%synapse attach kept", "its own session, own")
		kernel.expectOutput("%synapse sessions", "kept  a", "own   local")
		kernel.expectOutput("%synapse sessions stop kept", "Session kept is stopped")
		kernel.expectDrivers(false, true)
		kernel.expectOutput("%synapse sessions stop own")
		kernel.expectOutput("%synapse sessions", "no running sessions")
	})
}

func TestShowMetadataHasResolvedSettingsAndNoSecret(t *testing.T) {
	runWithKernel(t, func(t *testing.T, kernel *testKernel) {
		kernel.expectOutput("%synapse start --conf spark.executor.cores=3 --conf db.password=hunter2-hunter2")
		var metadata struct {
			ExecutorCores int               `json:"executor_cores"`
			DriverCores   *int              `json:"driver_cores"`
			SessionID     int               `json:"session_id"`
			Conf          map[string]string `json:"spark_conf"`
		}
		text := kernel.expectOutput("%synapse meta", `"db.password"`)
		err := json.Unmarshal([]byte(text), &metadata)
		hasResources := metadata.ExecutorCores == 3 && metadata.DriverCores == nil
		if err != nil || !hasResources || metadata.Conf["from.pool"] != "1" {
			t.Errorf("%v in %s", err, text)
		}
		if events := string(memorytransport.Marshal(kernel.events)); strings.Contains(events, "hunter2") {
			t.Errorf("the secret is in %s", events)
		}
	})
}

func TestCommandsWithoutSession(t *testing.T) {
	runWithKernel(t, func(_ *testing.T, kernel *testKernel) {
		kernel.expectOutput("%synapse", "%synapse attach NAME")
		kernel.expectOutput("%synapse help START", "--start-timeout SECONDS")
		kernel.expectOutput("%synapse help export", "command line: [export --help]")
		kernel.expectFailure("%synapse help starx", `UsageError: unknown command "starx"`)
		kernel.expectOutput("%synapse job status 'a b'", "command line: [job status a b]")
		kernel.expectOutput("%synapse list", "a (default)")
		kernel.expectOutput("%synapse telemetry off", "sends no telemetry")
		kernel.expectFailure("%synapse logs", "there is no Spark session")
	})
}
