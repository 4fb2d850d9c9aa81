package retry

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestDelay(t *testing.T) {
	growing := Backoff{Initial: time.Second, Factor: 1.5, Max: time.Minute}
	for _, test := range []struct {
		backoff  Backoff
		attempt  int
		expected time.Duration
	}{
		{growing, 0, time.Second}, {growing, 2, 2250 * time.Millisecond}, {growing, 1_000_000, time.Minute},
		{Backoff{Initial: time.Second}, 9, time.Second}, {Backoff{Factor: 2, Max: time.Minute}, 1_000_000, 0},
	} {
		if got := test.backoff.Delay(test.attempt); got != test.expected {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestAttemptsEndsAfterTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backoff := Backoff{Initial: time.Second, Factor: 2, Max: 4 * time.Second, Timeout: 10 * time.Second}
		start := time.Now()
		var seconds []float64
		for range backoff.Attempts(t.Context()) {
			seconds = append(seconds, time.Since(start).Seconds())
		}
		if !slices.Equal(seconds, []float64{0, 1, 3, 7, 11}) {
			t.Errorf("got attempts at %v", seconds)
		}
	})
}

func TestAttemptsEndsWhenTheContextIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		start := time.Now()
		attempts := slices.Collect(Backoff{Initial: time.Minute}.Attempts(ctx))
		if !slices.Equal(attempts, []int{0, 1}) || time.Since(start) != 90*time.Second {
			t.Errorf("got %v after %s", attempts, time.Since(start))
		}
	})
}

func TestSleepReturnsTheCauseEvenWithoutADelay(t *testing.T) {
	cause := errors.New("interrupted")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	for range 100 {
		if err := Sleep(ctx, 0); !errors.Is(err, cause) {
			t.Fatalf("got %v", err)
		}
	}
}
