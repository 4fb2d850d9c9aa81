package livyserver

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

type statement struct {
	ID        int     `json:"id"`
	Code      string  `json:"code"`
	State     string  `json:"state"`
	Output    *output `json:"output"`
	Progress  float64 `json:"progress"`
	Started   int64   `json:"started"`
	Completed int64   `json:"completed"`

	kind string
}

func (t *statement) jobGroup() string { return strconv.Itoa(t.ID) }

func (t *statement) finish(state string) {
	t.State, t.Progress, t.Completed = state, 1, time.Now().UnixMilli()
}

// submit queues code. Above the retention limit it evicts the oldest statement, even one that is running.
func (s *session) submit(code, kind string) statement {
	s.mu.Lock()
	defer s.mu.Unlock()
	code = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(code)
	added := &statement{ID: s.nextID, Code: code, State: "waiting", kind: kind}
	s.nextID++
	s.queue = append(s.queue, added)
	s.statements = append(s.statements, added)
	s.statements = slices.Delete(s.statements, 0, max(len(s.statements)-s.maxRetained, 0))
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return *added
}

// processQueue runs the queued statements until the driver exits.
func (s *session) processQueue() {
	for {
		select {
		case <-s.wake:
			for next := s.dequeue(); next != nil; next = s.dequeue() {
				s.run(next)
			}
		case <-s.driver.process.Done:
			return
		}
	}
}

func (s *session) dequeue() *statement {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		return nil
	}
	next := s.queue[0]
	s.queue = slices.Delete(s.queue, 0, 1)
	s.transition("busy")
	return next
}

func (s *session) run(target *statement) {
	s.driver.setJobGroup(target.kind, target.jobGroup())

	s.mu.Lock()
	defer s.mu.Unlock()
	if target.State == "waiting" {
		target.State, target.Started = "running", time.Now().UnixMilli()
		s.mu.Unlock()
		result := s.driver.execute(target.kind, target.Code)
		s.mu.Lock()
		result.ExecutionCount, target.Output = target.ID, result
		if target.State == "running" {
			target.finish("available")
		} else {
			target.finish("cancelled")
		}
		if result.interpreterDied {
			s.transition("error")
			return
		}
	}
	if len(s.queue) == 0 {
		s.transition("idle")
	}
}

// cancel cancels a waiting statement. For a running one it cancels only the Spark jobs, and reports "cancelled" after
// cancelTimeout even if the code is still running.
func (s *session) cancel(id int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch target := s.findStatement(id); {
	case target == nil:
	case target.State == "waiting":
		target.finish("cancelled")
	case target.State == "running":
		target.State = "cancelling"
		deadline := time.Now().Add(s.cancelTimeout)
		go func() {
			for s.updateCancelling(target, deadline) {
				s.driver.cancelJobGroup(target.jobGroup())
				time.Sleep(100 * time.Millisecond)
			}
		}()
	}
}

func (s *session) updateCancelling(target *statement, deadline time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if target.State == "cancelling" && time.Now().After(deadline) {
		target.finish("cancelled")
	}
	return target.State == "cancelling"
}

func (s *session) findStatement(id int) *statement {
	if index := slices.IndexFunc(s.statements, func(item *statement) bool { return item.ID == id }); index >= 0 {
		return s.statements[index]
	}
	return nil
}

// getStatement returns a copy of a retained statement.
func (s *session) getStatement(id int) (statement, bool) {
	s.mu.Lock()
	var found statement
	target := s.findStatement(id)
	if target != nil {
		found = *target
	}
	s.mu.Unlock()
	// A JVM query is slow relative to a poll, so progress is not computed in the first second.
	if found.State == "running" && time.Since(time.UnixMilli(found.Started)) > time.Second {
		found.Progress = s.driver.getProgress(found.jobGroup())
	}
	return found, target != nil
}

func (s *session) listRetainedStatements() []statement {
	s.mu.Lock()
	defer s.mu.Unlock()
	copies := make([]statement, len(s.statements))
	for index, item := range s.statements {
		copies[index] = *item
	}
	return copies
}
