// Package transport holds the types that the implementations of session.Transport, its subpackages, have in common.
package transport

import (
	"bytes"
	"context"
	"sync"
	"time"
)

// TerminatedError reports that the session's driver has terminated.
type TerminatedError struct {
	Reason string
	// IsUnlisted reports that the pool has no such session, so the termination is only presumed.
	IsUnlisted bool
}

func (e *TerminatedError) Error() string { return "the Spark session has ended: " + e.Reason }

// Limits are a transport's constant parameters.
type Limits struct {
	RequestBytes, ReplyBytes int
	// RetainedReplies is the number of past replies that the driver's JVM retains in its heap.
	RetainedReplies int
	// PollTimeout is how long the helper may wait for an event before it replies. An interrupt may queue behind it.
	PollTimeout time.Duration
	// BatchWindow is the maximum time, within PollTimeout, that the helper buffers a long task's events.
	// Set it for a transport with a high cost per reply.
	BatchWindow time.Duration
	// KeepAliveInterval is the interval between status checks. IdleTimeout is the pool's own, or 0.
	KeepAliveInterval, IdleTimeout time.Duration
}

// Status is the pool's description of a session.
type Status struct {
	ID, State, SparkUIURL, DriverLogURL string
	// Detail is what a start is waiting for. Link is the URL of the pool's page for the session.
	Detail, Link string
}

// IsStarting reports that the helper cannot respond yet.
func (s Status) IsStarting() bool {
	return s.State == "requested" || s.State == "not_started" || s.State == "starting"
}

// ScalaResult is a Scala statement's output or, if it Failed, its error message.
type ScalaResult struct {
	Text   string
	Failed bool
}

// WithGracePeriod returns a context that is cancelled gracePeriod after ctx.
func WithGracePeriod(ctx context.Context, gracePeriod time.Duration) (context.Context, func()) {
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	unlink := context.AfterFunc(ctx, func() { time.AfterFunc(gracePeriod, cancel) })
	return extended, func() {
		unlink()
		cancel()
	}
}

const logTailBytes = 64 << 10

// LogTail is a writer that retains the last complete lines. It is safe for concurrent use.
type LogTail struct {
	mutex sync.Mutex
	text  []byte
}

func (l *LogTail) Write(data []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.text = append(l.text, data...)
	if len(l.text) > 2*logTailBytes {
		_, lines, _ := bytes.Cut(l.text[len(l.text)-logTailBytes:], []byte("\n"))
		l.text = bytes.Clone(lines)
	}
	return len(data), nil
}

func (l *LogTail) String() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return string(l.text)
}
