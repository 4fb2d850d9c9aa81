// Package magics runs %synapse and %%synapse: it calls package session, and converts its events to outputs.
package magics

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"synapsekernel/internal/cell"
	"synapsekernel/internal/notice"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/protocol"
	"synapsekernel/session"
)

// Notebook is the local Python, for the duration of one call. Its methods are safe for concurrent use.
type Notebook interface {
	// Emit adds a text, display, result or clear event to the cell's output, or buffers a chunk for Assign.
	Emit(protocol.Event)
	// Encode serializes a local variable.
	Encode(EncodeRequest) ([]byte, error)
	// PrepareAssign lets the local Python import the libraries that Assign may need, while it waits for the chunks.
	PrepareAssign()
	// Assign decodes the buffered chunks, and sets either all of the local variables or none.
	// With preview, it returns a table of the first one.
	Assign(names []string, preview bool) (protocol.Bundle, error)
	GetHistory() (History, error)
	// RunLocal runs a cell in the local Python. The label names it in tracebacks.
	RunLocal(source, label string) error
}

// EncodeRequest selects a local variable, or its first MaxRows rows if that is positive.
type EncodeRequest struct {
	Name     string `json:"name"`
	MaxRows  int    `json:"max_rows"`
	MaxBytes int64  `json:"max_bytes"`
	// ToSpark converts a pandas frame to Spark's types. If Directory is set, the rows are then written there.
	ToSpark   bool   `json:"to_spark"`
	Directory string `json:"directory"`
}

// History describes the cells that the kernel has run.
type History struct {
	// Path is the notebook's file, if the front end named it.
	Path string `json:"path"`
	// LauncherPaths has the notebooks on the command lines of the kernel's ancestors, if Path is empty.
	LauncherPaths []string `json:"launcher_paths"`
	// RunTimes has the time at which each source text last ran.
	RunTimes map[string]time.Time `json:"run_times"`
}

// Form is the syntax of a Call.
type Form string

const (
	LineMagic  Form = "line"       // %synapse Line
	CellMagic  Form = "cell"       // %%synapse Line, and Body
	FullCell   Form = "full_cell"  // Body is a cell of the synapse-spark kernel, with or without a magic
	Parameters Form = "parameters" // Body is papermill's cell, which has just run locally
)

type Call struct {
	Form           Form   `json:"form"`
	Line           string `json:"line"`
	Body           string `json:"body"`
	ExecutionCount int    `json:"execution_count"`
}

type Pools interface {
	Find(pool.Selection) (*pool.Pool, error)
	List(context.Context, pool.Selection) ([]pool.Listing, error)
	// ListNames calls no service.
	ListNames() []string
	ResolveSettings(context.Context, *pool.Pool, pool.Settings) (pool.Resolved, error)
	ResolveURI(ctx context.Context, target *pool.Pool, reference string) (string, error)
}

type Options struct {
	Sessions session.Manager
	Pools    Pools
	// SparkFirst runs cells with no magic on Spark, and lets the first of them start a session.
	SparkFirst bool
	// RunCommandLine runs `synapse-kernel ARGS` in this process.
	RunCommandLine func(ctx context.Context, args []string, stdout, stderr io.Writer) error
}

// Magics is one kernel's state: at most one session.
type Magics struct {
	options Options
	// lifetime is cancelled when the kernel shuts down.
	lifetime context.Context
	cancel   context.CancelFunc
	// transition is held while a session is started, attached or stopped.
	transition sync.Mutex

	mutex sync.Mutex
	// current remains set after the session is lost, so that its log can be read.
	current *session.Session
	// configured has the settings of the last %%configure.
	configured cell.Settings
	// restartPool is the pool of a session that `%%configure -f` stopped and could not start again.
	restartPool *pool.Pool
	// lastSparkCell is the execution count of the latest cell that ran on Spark.
	lastSparkCell int
	startTimeout  time.Duration
	queryCache    map[string]*cachedQuery
}

func New(options Options) *Magics {
	m := &Magics{options: options, lastSparkCell: -1}
	m.lifetime, m.cancel = context.WithCancel(context.Background())
	return m
}

// Shutdown cancels a start, and stops the session unless it outlives the kernel. It retries an interrupted stop.
func (m *Magics) Shutdown(ctx context.Context) error {
	m.cancel()
	m.transition.Lock()
	defer m.transition.Unlock()
	if current := m.getSession(); current != nil {
		return current.Release(ctx)
	}
	return nil
}

func (m *Magics) getSession() *session.Session {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.current
}

func (m *Magics) setSession(current *session.Session, startTimeout time.Duration) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.current, m.startTimeout = current, startTimeout
	m.restartPool, m.queryCache = nil, map[string]*cachedQuery{}
}

// invocation is the state of one call.
type invocation struct {
	*Magics
	call     Call
	notebook Notebook
	status   *statusDisplay
}

// handlers has one entry for each verb in the command table of package cell.
var handlers = map[cell.Verb]func(*invocation, context.Context, cell.Command) error{
	cell.Start:     (*invocation).startSession,
	cell.Stop:      (*invocation).stopSession,
	cell.Attach:    (*invocation).attachSession,
	cell.Configure: (*invocation).configureSession,
	cell.Meta:      (*invocation).showMetadata,
	cell.List:      (*invocation).listPools,
	cell.Sessions:  (*invocation).manageSessions,
	cell.Logs:      (*invocation).showLog,
	cell.Help:      (*invocation).showHelp,
	cell.Execute:   (*invocation).executeCell,
	cell.Push:      (*invocation).transferVariables,
	cell.Pull:      (*invocation).transferVariables,
	cell.Local:     (*invocation).transferVariables,
	cell.Resolve:   (*invocation).resolveURIs,
	cell.Run:       (*invocation).runFile,
	cell.Add:       (*invocation).addPackages,
	cell.Export:    (*invocation).exportNotebook,
	cell.Job:       (*invocation).runCommandLine,
	cell.Client:    (*invocation).ignoreCommand,
	cell.Telemetry: (*invocation).ignoreCommand,
}

// Run executes call, and returns nil on success. Cancelling ctx interrupts it.
func (m *Magics) Run(ctx context.Context, call Call, notebook Notebook) *Failure {
	status := &statusDisplay{notebook: notebook, started: time.Now()}
	in := &invocation{Magics: m, call: call, notebook: notebook, status: status}
	defer in.status.finish()
	defer m.invalidateQueries()
	return newFailure(ctx, in.dispatchCall(notice.WithListener(ctx, in.showNotice)))
}

func (in *invocation) dispatchCall(ctx context.Context) error {
	var command cell.Command
	var err error
	switch in.call.Form {
	case LineMagic:
		command, err = cell.ParseLine(in.call.Line)
	case CellMagic:
		command, err = cell.ParseCell(in.call.Line, in.call.Body)
	case FullCell:
		command, err = cell.ParseHosted(in.call.Body)
	case Parameters:
		return in.pushParameters(ctx)
	}
	if err != nil {
		return usageError{err}
	}
	handle, found := handlers[command.Verb]
	if !found {
		return fmt.Errorf("there is no handler for the command %q, in the form %q", command.Verb, in.call.Form)
	}
	started := time.Now()
	err = handle(in, ctx, command)
	slog.DebugContext(ctx, "magic", "verb", command.Verb, "failed", err != nil, "duration", time.Since(started))
	return err
}

func (in *invocation) printf(format string, values ...any) {
	in.notebook.Emit(protocol.TextEvent{Stream: "stdout", Text: fmt.Appendf(nil, format+"\n", values...)})
}

func (in *invocation) warnf(format string, values ...any) {
	in.notebook.Emit(protocol.TextEvent{Stream: "stderr", Text: fmt.Appendf(nil, format+"\n", values...)})
}

func (in *invocation) showNotice(received notice.Notice) {
	switch received.Kind {
	case notice.Retrying:
		in.status.setReason(received.Text)
	case notice.Recovered:
		in.status.setReason("")
	default:
		in.printf("%s", received.Text)
	}
}
