// Package retry provides the backoff schedule and the poll loop that all clients share.
package retry

import (
	"context"
	"iter"
	"math"
	"time"
)

// Backoff is a schedule of delays between attempts.
type Backoff struct {
	// Initial is the first delay. Each later one is Factor times the previous one, up to Max.
	// With a zero Factor or Max, every delay is Initial.
	Initial, Max time.Duration
	Factor       float64
	// Timeout ends Attempts after the first attempt that finishes later than this. Zero means no limit.
	Timeout time.Duration
}

// Delay returns the delay that follows the zero-based attempt.
func (b Backoff) Delay(attempt int) time.Duration {
	delay := float64(b.Initial) * math.Pow(max(b.Factor, 1), float64(attempt))
	return max(b.Initial, time.Duration(min(delay, float64(b.Max))))
}

// Attempts yields 0 immediately, and then each further attempt number after its delay. The sequence ends when ctx
// is done or Timeout has elapsed; context.Cause(ctx) distinguishes the two.
func (b Backoff) Attempts(ctx context.Context) iter.Seq[int] {
	return func(yield func(int) bool) {
		start := time.Now()
		for attempt := 0; yield(attempt); attempt++ {
			if b.Timeout > 0 && time.Since(start) >= b.Timeout || Sleep(ctx, b.Delay(attempt)) != nil {
				return
			}
		}
	}
}

// Sleep waits for duration. It returns context.Cause(ctx) as soon as ctx is done.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
