package transport

import (
	"context"
	"time"

	"synapsekernel/internal/retry"
)

const eagerDuration = 9500 * time.Millisecond

// PollSchedule spaces one task's requests, at an interval that grows with the task's age.
// It is not safe for concurrent use.
type PollSchedule struct {
	// IsBulk reports that replies may be large and already compressed.
	IsBulk bool
	// IsStreaming reports that the last reply carried bulk data, so more is likely to be ready.
	IsStreaming bool
	// HasLowQuota reports that the pool allows only about two requests a second.
	HasLowQuota bool
	// MinInterval is a lower bound for the interval, for a task whose polls are expensive.
	MinInterval time.Duration

	isInterrupted        bool
	started, lastRequest time.Time
}

// NewPollSchedule returns the schedule of a task that starts now.
func NewPollSchedule(isBulk bool) *PollSchedule {
	return &PollSchedule{IsBulk: isBulk, started: time.Now()}
}

// MarkInterrupted restarts the schedule the first time, since the user is waiting for the task's end.
func (p *PollSchedule) MarkInterrupted() {
	if !p.isInterrupted {
		p.isInterrupted, p.started = true, time.Now()
	}
}

// IsInterrupted reports whether the task's requests carry an interrupt.
func (p *PollSchedule) IsInterrupted() bool { return p.isInterrupted }

// IsEager reports whether requests may overlap, to save a round trip.
func (p *PollSchedule) IsEager() bool { return p.IsStreaming || time.Since(p.started) < eagerDuration }

// Delay returns the time until the next request is due.
func (p *PollSchedule) Delay() time.Duration {
	interval := 400 * time.Millisecond
	switch elapsed := time.Since(p.started); {
	case p.HasLowQuota && (elapsed < time.Minute || p.IsStreaming):
		interval = min(max(elapsed/2, 100*time.Millisecond), 750*time.Millisecond)
	case p.HasLowQuota:
		interval = 1200 * time.Millisecond
	case p.IsEager():
		interval = min(2*time.Millisecond+elapsed/8, 20*time.Millisecond)
	case elapsed < 59*time.Second:
		interval = 125 * time.Millisecond
	}
	return time.Until(p.lastRequest.Add(max(interval, p.MinInterval)))
}

// RecordRequest starts the next interval.
func (p *PollSchedule) RecordRequest() { p.lastRequest = time.Now() }

// Wait sleeps until the next request is due, and records it.
func (p *PollSchedule) Wait(ctx context.Context) error {
	defer p.RecordRequest()
	return retry.Sleep(ctx, p.Delay())
}
