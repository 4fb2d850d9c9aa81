package protocol

import (
	"bufio"
	"encoding/json"
	"fmt"
)

// Event is an element of a task's event stream. Its dynamic type is one of this file's Event structs.
type Event interface{ Type() string }

// Bundle is one output's content, or its metadata, by MIME type.
type Bundle = map[string]json.RawMessage

// TextEvent is output on "stdout" or "stderr".
type TextEvent struct {
	Stream string `json:"stream"`
	Text   []byte `json:"-"`
}

// DisplayEvent is a rich output. With Update, it replaces the output that has the same ID.
type DisplayEvent struct {
	ID       string `json:"id"`
	Update   bool   `json:"update"`
	Data     Bundle `json:"data"`
	Metadata Bundle `json:"metadata"`
}

// ResultEvent is the value of a cell's last expression.
type ResultEvent struct {
	Data     Bundle `json:"data"`
	Metadata Bundle `json:"metadata"`
}

// ClearEvent clears the cell's output; with Wait, when the next output arrives.
type ClearEvent struct {
	Wait bool `json:"wait"`
}

// ProgressEvent describes the most recent of the JobCount Spark jobs that the cell has started.
type ProgressEvent struct {
	Jobs     []Job `json:"jobs"`
	JobCount int   `json:"job_count"`
}

// ChunkEvent is a part of the encoded variable Name. The event with Last has no Data.
type ChunkEvent struct {
	Name string `json:"name"`
	Last bool   `json:"last"`
	Data []byte `json:"-"`
	// Directory tells the IPython extension the task's TransferDirectory. The kernel sets it.
	Directory string `json:"directory"`
}

// PartialEvent is an intermediate result of an ExploreQuery.
type PartialEvent struct {
	Result json.RawMessage `json:"result"`
}

// HandleEvent identifies the frame of a SQL result that is being pulled, for an ExploreQuery.
type HandleEvent struct {
	Handle string `json:"handle"`
}

// DroppedEvent counts the output that exceeded the helper's buffer limits.
type DroppedEvent struct {
	Characters int64 `json:"characters"`
	Displays   int64 `json:"displays"`
}

// WaitEvent reports what the kernel is waiting for; the zero value ends the wait. The helper never sends one.
type WaitEvent struct {
	Reason, Link string
	Fraction     float64
}

// DoneEvent is the last event of every task.
type DoneEvent struct {
	// Exceptions is empty on success. Otherwise the raised exception is last, after its causes.
	Exceptions    []Exception `json:"exceptions"`
	Interrupted   bool        `json:"interrupted"`
	JVMTerminated bool        `json:"jvm_terminated"`
	// AbandonedCells are the labels of interrupted cells whose threads are still running.
	AbandonedCells []string `json:"abandoned_cells"`
	// Names are the session's variables, or nil if they are unchanged.
	Names  []string        `json:"names"`
	Result json.RawMessage `json:"result"`
}

func (TextEvent) Type() string     { return "text" }
func (DisplayEvent) Type() string  { return "display" }
func (ResultEvent) Type() string   { return "result" }
func (ClearEvent) Type() string    { return "clear" }
func (ProgressEvent) Type() string { return "progress" }
func (ChunkEvent) Type() string    { return "chunk" }
func (PartialEvent) Type() string  { return "partial" }
func (HandleEvent) Type() string   { return "handle" }
func (DroppedEvent) Type() string  { return "dropped" }
func (WaitEvent) Type() string     { return "wait" }
func (DoneEvent) Type() string     { return "done" }

// ReadEvent decodes the next event of stream.
func ReadEvent(stream *bufio.Reader) (Event, error) {
	next, err := readFrame(stream)
	if err != nil {
		return nil, err
	}
	switch next.Type {
	case TextEvent{}.Type():
		return decodeEvent(next, TextEvent{Text: next.body})
	case DisplayEvent{}.Type():
		return decodeEvent(next, DisplayEvent{})
	case ResultEvent{}.Type():
		return decodeEvent(next, ResultEvent{})
	case ClearEvent{}.Type():
		return decodeEvent(next, ClearEvent{})
	case ProgressEvent{}.Type():
		return decodeEvent(next, ProgressEvent{})
	case MetricsEvent{}.Type():
		return decodeEvent(next, MetricsEvent{})
	case ChunkEvent{}.Type():
		return decodeEvent(next, ChunkEvent{Data: next.body})
	case PartialEvent{}.Type():
		return decodeEvent(next, PartialEvent{})
	case HandleEvent{}.Type():
		return decodeEvent(next, HandleEvent{})
	case CallEvent{}.Type():
		return decodeEvent(next, CallEvent{})
	case EncryptedChunkEvent{}.Type():
		return decodeEvent(next, EncryptedChunkEvent{Data: next.body})
	case DroppedEvent{}.Type():
		return decodeEvent(next, DroppedEvent{})
	case DoneEvent{}.Type():
		return decodeEvent(next, DoneEvent{})
	}
	return nil, fmt.Errorf("malformed message: unknown event type %q", next.Type)
}

func decodeEvent[E Event](next frame, event E) (Event, error) {
	err := next.decodeHeader(&event)
	return event, err
}

// Job is one Spark job's progress.
type Job struct {
	ID     int     `json:"id"`
	Status string  `json:"status"`
	Stages []Stage `json:"stages"`
}

// Stage counts a Spark stage's tasks by state.
type Stage struct {
	ID      int    `json:"id"`
	Name    string `json:"name"`
	Done    int    `json:"done"`
	Running int    `json:"running"`
	Failed  int    `json:"failed"`
	Total   int    `json:"total"`
}

// Exception is one exception of a failed task's chain.
type Exception struct {
	Name    string `json:"name"`
	Message string `json:"message"`
	// SourceExcerpt is the source that a SyntaxError points at.
	SourceExcerpt string  `json:"source_excerpt"`
	JVMTrace      string  `json:"jvm_trace"`
	ExplicitCause bool    `json:"explicit_cause"`
	Frames        []Frame `json:"frames"`
	// MissingVariable is the undefined variable that an output or an SQL parameter names.
	MissingVariable string `json:"missing_variable"`
	// Statement is the one-based number of the SQL statement that failed, or 0.
	Statement int `json:"statement"`
}

// Frame is one entry of a Python traceback.
type Frame struct {
	File     string `json:"file"`
	Line     int    `json:"line"`
	Function string `json:"function"`
	Code     string `json:"code"`
}
