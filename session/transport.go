package session

import (
	"context"
	"encoding/json"

	"synapsekernel/internal/notebookutils"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/sessionstore"
	"synapsekernel/internal/transport"
)

// Providers constructs transports. Its methods create nothing on a pool.
type Providers interface {
	Reopen(ref pool.Ref) (*pool.Pool, error)
	NewTransport(ctx context.Context, settings pool.Resolved, remoteName string) (Transport, error)
	OpenTransport(ctx context.Context, target *pool.Pool, record sessionstore.Record) (Transport, error)
	OpenCredentials(target *pool.Pool) notebookutils.Credentials
}

// Transport controls one Spark driver, and carries messages to its helper.
// After the driver has terminated, its methods return a *transport.TerminatedError.
type Transport interface {
	// Start returns when the helper is ready. It reports the ID as soon as there is one. Stop cleans up after an error.
	Start(ctx context.Context, settings protocol.HelperSettings, report func(transport.Status)) error
	// Exchange delivers request at least once, and returns a reply to it.
	Exchange(ctx context.Context, request []byte, schedule *transport.PollSchedule) ([]byte, error)
	// Send delivers request at least once, ahead of any later Exchange.
	Send(ctx context.Context, request []byte) error
	Limits() transport.Limits
	GetStatus(ctx context.Context) (transport.Status, error)
	ReadLog(ctx context.Context) (string, error)
	// Stop is idempotent. It returns a TerminatedError only if the pool does not list the session.
	Stop(ctx context.Context) error
}

// KeepAliver is a Transport whose pool has an idle timer of its own.
type KeepAliver interface {
	KeepAlive(ctx context.Context) error
}

// StateMarshaler is a Transport that cannot be reopened from the session's name and ID alone.
type StateMarshaler interface {
	MarshalState() json.RawMessage
}

// FileSharer is a Transport whose driver runs on this machine.
type FileSharer interface {
	// GetPartitionWriterSource returns the Java class with which Spark's tasks write to a transfer directory.
	GetPartitionWriterSource() string
	// CreateTransferDirectory returns a new directory that only this user can read, and a function that removes it.
	CreateTransferDirectory() (directory string, remove func(), err error)
}

// ScalaRunner is a Transport that runs Scala outside the helper.
type ScalaRunner interface {
	// RunScala calls queued once the pool has the code. When ctx is done, it cancels the code's Spark jobs.
	RunScala(ctx context.Context, code string, queued func(), progress func(float64)) (transport.ScalaResult, error)
}

// ConnectorFetcher is a Transport whose Spark has no cloud storage connectors until they are needed.
type ConnectorFetcher interface {
	// FetchConnectors returns Python that loads the missing connectors for the URIs in text, or "".
	FetchConnectors(ctx context.Context, text string) (string, error)
}
