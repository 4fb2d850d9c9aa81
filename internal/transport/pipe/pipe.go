// Package pipe runs the driver helper and Spark in a child process, and communicates over its standard streams.
package pipe

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"synapsekernel/internal/localspark"
	"synapsekernel/internal/procgroup"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/python"
	"synapsekernel/internal/sparklog"
	"synapsekernel/internal/transport"
)

const (
	// exitTimeout is how long Spark has to remove its temporary files and close its event log.
	exitTimeout = 3 * time.Second
	// The helper is too long for a command line, so it is the first line of the input.
	bootstrapCode = "exec(__import__('sys').stdin.buffer.readline(), {})"
	hostModule    = "hosts.local_host"
	readyLine     = "synapse-ready\n"
	// readyCall is the call ID that readyLine replies to.
	readyCall = 0
)

var errExited = &transport.TerminatedError{Reason: "the driver's process exited"}

type header struct {
	Call int64 `json:"call"`
}

// Transport is Spark on this machine.
type Transport struct {
	options localspark.Options
	launch  *localspark.Launch
	group   *procgroup.Group
	log     transport.LogTail

	writeMutex sync.Mutex
	requests   io.WriteCloser
	callCount  atomic.Int64
	// pendingCalls maps the ID of each call that awaits its reply to a chan []byte.
	pendingCalls sync.Map
	// disconnected is closed when the helper has exited, and exited when the JVM has too.
	disconnected, exited chan struct{}
}

func New(options localspark.Options) *Transport {
	return &Transport{options: options, disconnected: make(chan struct{}), exited: make(chan struct{})}
}

func (t *Transport) Start(ctx context.Context, settings protocol.HelperSettings, report func(transport.Status)) error {
	launch, err := localspark.Prepare(ctx, t.options)
	if err != nil {
		return err
	}
	t.launch = launch
	report(transport.Status{ID: "local", State: "starting", Detail: "starting the JVM"})
	// Compressing the helper takes about as long as Spark's launcher.
	loadStatement := make(chan string, 1)
	go func() { loadStatement <- python.Load(hostModule) }()
	javaCommand, err := launch.BuildGatewayCommand(ctx)
	if err != nil {
		return err
	}
	for index, argument := range javaCommand {
		javaCommand[index] = python.Literal(argument)
	}
	call := python.Call(hostModule, "main", python.Literal(settings.String()),
		"["+strings.Join(javaCommand, ", ")+"]", python.Literal(launch.ConfDirectory()))
	command := exec.Command(launch.Python, "-c", bootstrapCode)
	command.Env = launch.Env
	if err := t.startHelper(ctx, command, <-loadStatement+"; "+call, launch.ConfDirectory()); err != nil {
		return err
	}
	launch.ScheduleArchiveBuild()
	return nil
}

func (t *Transport) startHelper(ctx context.Context, command *exec.Cmd, program, scratchDirectory string) error {
	if err := t.spawnProcess(command, scratchDirectory); err != nil {
		return err
	}
	_, err := t.call(ctx, readyCall, []byte(program+"\n"))
	if errors.Is(err, errExited) {
		log, _ := t.ReadLog(ctx)
		return sparklog.NewStartError("dead", nil, []string{log})
	}
	return err
}

func (t *Transport) spawnProcess(command *exec.Cmd, scratchDirectory string) (err error) {
	t.requests, err = command.StdinPipe()
	if err != nil {
		return err
	}
	// Wait would close a StdoutPipe with a reply still unread.
	replies, childOutput, err := os.Pipe()
	if err != nil {
		return err
	}
	defer childOutput.Close()
	command.Stdout, command.Stderr = childOutput, &t.log
	t.group, err = procgroup.Start(command, scratchDirectory)
	if err != nil {
		return errors.Join(err, replies.Close())
	}
	go t.readReplies(replies)
	go func() {
		defer close(t.exited)
		err := command.Wait()
		slog.Debug("local driver exited", "error", err)
		if err != nil {
			fmt.Fprintf(&t.log, "The driver's Python process failed: %v\n", err)
		}
	}()
	return nil
}

func (t *Transport) readReplies(replies io.ReadCloser) {
	defer close(t.disconnected)
	defer replies.Close()
	stream := bufio.NewReader(replies)
	// Start-up hooks, such as sitecustomize, may print before the helper takes over the stream.
	var err error
	for line := ""; err == nil && !strings.HasSuffix(line, readyLine); {
		line, err = stream.ReadString('\n')
	}
	reply, body := header{Call: readyCall}, []byte(nil)
	for err == nil {
		if pending, ok := t.pendingCalls.LoadAndDelete(reply.Call); ok {
			pending.(chan []byte) <- body
		}
		body, err = protocol.Read(stream, &reply)
	}
	slog.Debug("local driver disconnected", "error", err)
}

// call writes message, and waits for the reply with this ID.
func (t *Transport) call(ctx context.Context, id int64, message []byte) ([]byte, error) {
	reply := make(chan []byte, 1)
	t.pendingCalls.Store(id, reply)
	// The write may block, since a driver that holds the GIL reads nothing.
	go func() {
		t.writeMutex.Lock()
		defer t.writeMutex.Unlock()
		_, _ = t.requests.Write(message) // readReplies detects the helper's exit.
	}()
	select {
	case body := <-reply:
		return body, nil
	case <-t.disconnected:
		if len(reply) > 0 {
			return <-reply, nil
		}
		return nil, errExited
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Exchange ignores the schedule, since a request costs nothing.
func (t *Transport) Exchange(ctx context.Context, request []byte, _ *transport.PollSchedule) ([]byte, error) {
	id := t.callCount.Add(1)
	return t.call(ctx, id, protocol.Pack(header{id}, request))
}

func (t *Transport) Send(ctx context.Context, request []byte) error {
	_, err := t.Exchange(ctx, request, nil)
	return err
}

// Limits only bounds the memory of one message.
func (t *Transport) Limits() transport.Limits {
	return transport.Limits{RequestBytes: 8 << 20, ReplyBytes: 8 << 20, PollTimeout: time.Second}
}

func (t *Transport) GetStatus(context.Context) (transport.Status, error) {
	select {
	case <-t.disconnected:
		return transport.Status{}, errExited
	default:
		return transport.Status{ID: "local", State: "idle"}, nil
	}
}

// ReadLog returns the end of Spark's log. If the helper has exited, it waits for the JVM's last lines.
func (t *Transport) ReadLog(ctx context.Context) (string, error) {
	if _, err := t.GetStatus(ctx); err != nil {
		t.waitForExit()
	}
	return t.log.String(), nil
}

func (t *Transport) FetchConnectors(ctx context.Context, text string) (string, error) {
	return t.launch.LoadConnectors(ctx, text)
}

// Stop terminates Spark and its descendants.
func (t *Transport) Stop(ctx context.Context) error {
	if t.group != nil {
		_ = t.requests.Close()
		t.group.Terminate()
		t.waitForExit()
		t.group.Kill()
	}
	if t.launch != nil {
		slog.DebugContext(ctx, "removed the local driver's directory", "error", t.launch.Close())
	}
	return nil
}

func (t *Transport) waitForExit() {
	select {
	case <-t.exited:
	case <-time.After(exitTimeout):
	}
}
