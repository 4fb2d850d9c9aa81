package pipe

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"synapsekernel/internal/localspark"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/transport"
	"synapsekernel/session"
)

var _ session.ConnectorFetcher = (*Transport)(nil)

const helperVariable = "PIPE_TEST_HELPER"

func TestMain(m *testing.M) {
	if os.Getenv(helperVariable) == "" {
		os.Exit(m.Run())
	}
	runHelper()
}

// runHelper echoes each request. It defers its reply to "defer" until after the next reply, and exits on "exit".
func runHelper() {
	input := bufio.NewReader(os.Stdin)
	if program, _ := input.ReadString('\n'); program == "fail\n" {
		fmt.Fprintln(os.Stderr, "Error: Invalid maximum heap size")
		os.Exit(1)
	}
	fmt.Print("output of a start-up hook\nno newline", readyLine)
	var deferred []byte
	for {
		var request header
		body, err := protocol.Read(input, &request)
		switch {
		case err != nil:
			return
		case string(body) == "defer":
			deferred = protocol.Pack(request, body)
			continue
		}
		fmt.Printf("%s%s", protocol.Pack(request, body), deferred)
		deferred = nil
		if string(body) == "exit" {
			fmt.Fprintln(os.Stderr, "last line")
			os.Exit(3)
		}
	}
}

func startTestHelper(t *testing.T, program string) (*Transport, error) {
	t.Helper()
	pipe, command := New(localspark.Options{}), exec.Command(os.Args[0])
	command.Env = append(os.Environ(), helperVariable+"=1")
	t.Cleanup(func() { _ = pipe.Stop(context.Background()) })
	return pipe, pipe.startHelper(t.Context(), command, program, t.TempDir())
}

func TestExchangeMatchesRepliesThatArriveOutOfOrder(t *testing.T) {
	t.Parallel()
	pipe, err := startTestHelper(t, "run")
	if err != nil {
		t.Fatal(err)
	}
	deferred := make(chan string, 1)
	go func() {
		reply, err := pipe.Exchange(t.Context(), []byte("defer"), nil)
		deferred <- fmt.Sprintf("%s %v", reply, err)
	}()
	for i := 0; len(deferred) == 0; i++ {
		request := fmt.Sprint(strings.Repeat("x", 100_000), i)
		if reply, err := pipe.Exchange(t.Context(), []byte(request), nil); string(reply) != request {
			t.Fatalf("Exchange() = %.20q, %v", reply, err)
		}
	}
	if reply := <-deferred; reply != "defer <nil>" {
		t.Errorf("the deferred Exchange() = %s", reply)
	}
}

func TestExchangeReturnsWhenItsContextIsDone(t *testing.T) {
	t.Parallel()
	pipe, err := startTestHelper(t, "run")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := pipe.Exchange(ctx, []byte("defer"), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("Exchange() = %v", err)
	}
	if reply, err := pipe.Exchange(t.Context(), []byte("next"), nil); string(reply) != "next" {
		t.Errorf("the next Exchange() = %q, %v", reply, err)
	}
}

func TestExchangeReportsTheHelpersExit(t *testing.T) {
	t.Parallel()
	pipe, err := startTestHelper(t, "run")
	if err != nil {
		t.Fatal(err)
	}
	if reply, err := pipe.Exchange(t.Context(), []byte("exit"), nil); string(reply) != "exit" {
		t.Errorf("the last Exchange() = %q, %v", reply, err)
	}
	sendErr := pipe.Send(t.Context(), []byte("late"))
	_, statusErr := pipe.GetStatus(t.Context())
	for _, err := range []error{sendErr, statusErr} {
		if _, ok := errors.AsType[*transport.TerminatedError](err); !ok {
			t.Errorf("expected a TerminatedError, got %v", err)
		}
	}
	log, err := pipe.ReadLog(t.Context())
	if !strings.Contains(log, "last line") || !strings.Contains(log, "process failed: exit status 3") {
		t.Errorf("ReadLog() = %q, %v", log, err)
	}
}

func TestStartReportsTheCauseInTheLog(t *testing.T) {
	t.Parallel()
	if _, err := startTestHelper(t, "fail"); err == nil || !strings.Contains(err.Error(), "--driver-memory") {
		t.Errorf("startHelper() = %v", err)
	}
}

func TestStopTerminatesTheHelper(t *testing.T) {
	t.Parallel()
	pipe, err := startTestHelper(t, "run")
	if err := errors.Join(err, pipe.Stop(t.Context())); err != nil {
		t.Fatal(err)
	}
	select {
	case <-pipe.exited:
	default:
		t.Error("the helper is still running")
	}
}
