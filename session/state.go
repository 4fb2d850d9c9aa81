package session

import (
	"log/slog"
	"slices"
	"time"
)

// State is a session's position in its life cycle, from this process's point of view.
type State string

const (
	Prepared State = "prepared" // Validated; nothing exists on the pool.
	Detached State = "detached" // Found by its record; not attached.
	Starting State = "starting"
	Idle     State = "idle"
	Busy     State = "busy"     // One of this kernel's cells is running.
	Lost     State = "lost"     // The driver terminated without a Stop from this process.
	Released State = "released" // The driver continues without this kernel.
	Stopping State = "stopping" // The pool has not yet acknowledged a Stop.
	Stopped  State = "stopped"
)

var transitions = map[State][]State{
	Prepared: {Starting, Stopping},
	Detached: {Idle, Lost, Released, Stopping},
	Starting: {Idle, Stopping},
	Idle:     {Busy, Lost, Released, Stopping},
	Busy:     {Idle, Lost, Released, Stopping},
	Lost:     {Stopping},
	Released: {Stopping},
	Stopping: {Stopped},
}

// transition moves the session to next, and reports whether the current state allows that.
// A non-nil cause ends the session's lifetime, and becomes its Err unless it already has one.
func (s *Session) transition(next State, cause error) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !slices.Contains(transitions[s.current.state], next) {
		return false
	}
	slog.DebugContext(s.lifetime, "session state", "session", s.record.RemoteName,
		"from", s.current.state, "to", next, "cause", cause)
	// Round drops the monotonic reading, which does not advance while the machine is suspended.
	s.current.state, s.current.stateSince = next, time.Now().Round(0)
	if cause != nil {
		s.endLifetime(cause)
	}
	return true
}
