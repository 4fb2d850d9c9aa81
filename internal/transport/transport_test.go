package transport

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestPollScheduleSlowsWithTheTasksAge(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		age, expected time.Duration
		isStreaming   bool
	}{
		{0, 2 * time.Millisecond, false},
		{time.Second, 20 * time.Millisecond, false},
		{10 * time.Second, 125 * time.Millisecond, false},
		{time.Minute, 400 * time.Millisecond, false},
		{time.Minute, 20 * time.Millisecond, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			schedule := NewPollSchedule(true)
			schedule.IsStreaming = test.isStreaming
			time.Sleep(test.age)
			schedule.RecordRequest()
			start := time.Now()
			if err := schedule.Wait(t.Context()); err != nil || time.Since(start) != test.expected {
				t.Errorf("%+v: Wait() took %v, and returned %v", test, time.Since(start), err)
			}
		})
	}
}

func TestLogTailRetainsTheLastCompleteLines(t *testing.T) {
	t.Parallel()
	var tail LogTail
	for i := range 50_000 {
		fmt.Fprintf(&tail, "line %d\n", i)
	}
	text := tail.String()
	if len(text) > 2*logTailBytes || !strings.HasPrefix(text, "line ") || !strings.HasSuffix(text, "line 49999\n") {
		t.Errorf("the tail has %d bytes, and starts with %.20q", len(text), text)
	}
}
