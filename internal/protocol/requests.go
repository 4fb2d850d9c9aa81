package protocol

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"

	"synapsekernel/internal/cell"
)

// HelperSettings is passed to the helper once, when it is installed.
type HelperSettings struct {
	IdleTimeoutSeconds float64 `json:"idle_timeout_seconds"`
	// PartitionWriterSource is the Java class that writes to a TransferTask's TransferDirectory.
	PartitionWriterSource string `json:"partition_writer_source,omitzero"`
}

// String returns the settings as JSON.
func (s HelperSettings) String() string { return string(mustMarshal(s)) }

// TaskID makes a repeated or delayed request idempotent: the helper starts a task only if Number is the highest that
// it has seen from Client, and retains only that task.
type TaskID struct {
	Client string `json:"client"`
	Number int64  `json:"number"`
}

// Request is the header of every message to the helper. The body, if any, is one part of a packed Task.
type Request struct {
	TaskID
	PartOffset int  `json:"part_offset"`
	TaskBytes  int  `json:"task_bytes"`
	Interrupt  bool `json:"interrupt"`
	// If MaxReplyBytes is positive, the reply's body is the task's event stream from EventOffset.
	EventOffset   int64 `json:"event_offset"`
	MaxReplyBytes int   `json:"max_reply_bytes"`
	// The helper waits up to PollSeconds for an event, and may spend BatchSeconds of that on buffering more.
	PollSeconds  float64 `json:"poll_seconds"`
	BatchSeconds float64 `json:"batch_seconds"`
}

// Reply is the header of every message from the helper.
type Reply struct {
	// EventOffset exceeds the requested offset if another reader has consumed the events.
	EventOffset int64 `json:"event_offset"`
	// Superseded reports that the client has since sent a task with a higher number.
	Superseded bool `json:"superseded"`
}

// Task is a unit of work for the helper. The types named Query run concurrently with the others, and do not reset
// the idle timer.
type Task interface{ Kind() string }

// PackTask frames task and its payload.
func PackTask(task Task, payload []byte) []byte {
	return Pack(jsontext.Value(appendMembers(fmt.Appendf(nil, `{"kind":%q`, task.Kind()), mustMarshal(task))), payload)
}

func mustMarshal(value any) []byte {
	object, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // The values are this package's own structs.
	}
	return object
}

// TransferTask assigns Inputs, and then sends the variables named by Outputs as ChunkEvents.
type TransferTask struct {
	// Label names the task in tracebacks and in the Spark UI.
	Label   string   `json:"label"`
	Inputs  []Input  `json:"inputs"`
	Outputs []string `json:"outputs"`
	// The limits apply to each output. Zero disables MaxRows and SampleFraction.
	MaxRows        int     `json:"max_rows"`
	SampleFraction float64 `json:"sample_fraction"`
	MaxBytes       int64   `json:"max_bytes"`
	// TransferDirectory, if it is set, may receive the rows of Spark frames, as files that the chunks refer to.
	TransferDirectory string `json:"transfer_directory,omitzero"`
}

// Input describes the next Size bytes of a task's payload: one encoded value.
type Input struct {
	Name    string `json:"name"`
	Size    int    `json:"size"`
	ToSpark bool   `json:"to_spark"`
}

// PythonTask runs Code, which starts at FirstLine of its cell, between the two halves of a transfer.
type PythonTask struct {
	TransferTask
	Code      string `json:"code"`
	FirstLine int    `json:"first_line"`
}

// SQLTask runs Statements. The last result is the value of each output, and is displayed unless Quiet is set.
type SQLTask struct {
	TransferTask
	Statements []cell.Statement `json:"statements"`
	FirstLine  int              `json:"first_line"`
	Quiet      bool             `json:"quiet"`
}

// AddPackagesTask makes Packages importable. Its payload is their zip archive.
type AddPackagesTask struct {
	Label    string   `json:"label"`
	Packages []string `json:"packages"`
}

// ResetIdleTimerTask counts as activity, for a Scala statement that runs outside the helper.
type ResetIdleTimerTask struct{}

// StatusQuery returns a Status.
type StatusQuery struct{}

// MembersQuery returns the attribute names of the value at the dotted Path, or the built-in names if it is empty.
type MembersQuery struct {
	Path string `json:"path"`
}

// DocumentationQuery returns a description of the value at the dotted Path.
type DocumentationQuery struct {
	Path string `json:"path"`
}

// ExploreQuery runs Operation on the displayed frame that Handle identifies, in its own job group. Unlike the other
// queries, it resets the idle timer, reports progress, and can be interrupted.
type ExploreQuery struct {
	Handle    string         `json:"handle"`
	Operation string         `json:"operation"`
	Arguments jsontext.Value `json:"arguments"`
}

func (ExploreQuery) Kind() string       { return "explore" }
func (TransferTask) Kind() string       { return "transfer" }
func (PythonTask) Kind() string         { return "python" }
func (SQLTask) Kind() string            { return "sql" }
func (AddPackagesTask) Kind() string    { return "add_packages" }
func (ResetIdleTimerTask) Kind() string { return "reset_idle_timer" }
func (StatusQuery) Kind() string        { return "status" }
func (MembersQuery) Kind() string       { return "members" }
func (DocumentationQuery) Kind() string { return "documentation" }

type Status struct {
	DriverInfo
	ProtocolVersion int      `json:"protocol_version"`
	Names           []string `json:"names"`
	// Unread identifies the last cell and its first retained event, if no kernel has read its DoneEvent.
	Unread *Request `json:"unread"`
}

// DriverInfo describes the Spark application that hosts the helper.
type DriverInfo struct {
	SparkVersion  string `json:"spark_version"`
	PythonVersion string `json:"python_version"`
	ApplicationID string `json:"application_id"`
	UIURL         string `json:"ui_url"`
	TimeZone      string `json:"time_zone"`
	ANSI          bool   `json:"ansi"`
	HeapBytes     int64  `json:"heap_bytes"`
	// ThreadError, if set, is why the pool's shell cannot run cells on a thread.
	ThreadError         string `json:"thread_error"`
	IdleTimeoutEnforced bool   `json:"idle_timeout_enforced"`
	// SharesFiles is set if all tasks run on the kernel's machine, and rows may be written there unencrypted.
	SharesFiles bool `json:"shares_files,omitzero"`
}
