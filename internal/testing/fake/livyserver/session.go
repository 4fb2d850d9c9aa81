package livyserver

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	"synapsekernel/internal/testing/fake/web"
)

type sessionRequest struct {
	launchRequest
	Kind        string `json:"kind"`
	Heartbeat   int    `json:"heartbeatTimeoutInSecond"`
	TTL         string `json:"ttl"`
	IdleTimeout string `json:"idleTimeout"`
}

// session is an interactive session: one driver, and one queue for statements of every kind.
type session struct {
	request                         sessionRequest
	driver                          *driver
	idleTimeout, ttl, cancelTimeout time.Duration
	maxRetained                     int
	wake                            chan struct{}

	mu                                             sync.Mutex
	state                                          string
	started, lastActivity, lastHeartbeat, finished time.Time
	nextID                                         int
	statements, queue                              []*statement
}

func (s *Server) newSession(request sessionRequest) (*session, error) {
	kind, found := kinds[cmp.Or(request.Kind, "shared")]
	if !found {
		return nil, fmt.Errorf("Invalid kind: %s", request.Kind)
	}
	request.Kind = kind
	conf, err := request.buildSparkConf()
	if err != nil {
		return nil, err
	}
	idleTimeout, idleErr := parseDuration(request.IdleTimeout, s.idleTimeout)
	ttl, ttlErr := parseDuration(request.TTL, 8*time.Hour)
	cancelTimeout, cancelErr := parseDuration(conf["livy.rsc.job-cancel.timeout"], 30*time.Second)
	maxRetained, retainedErr := strconv.Atoi(cmp.Or(conf["livy.rsc.retained-statements"], "100"))
	if err := errors.Join(idleErr, ttlErr, cancelErr, retainedErr); err != nil {
		return nil, err
	}
	now := time.Now()
	return &session{
		request:       request,
		driver:        &driver{spark: s.spark, scripts: s.scripts, conf: conf},
		idleTimeout:   idleTimeout,
		ttl:           ttl,
		cancelTimeout: cancelTimeout,
		maxRetained:   maxRetained,
		wake:          make(chan struct{}, 1),
		state:         "starting",
		started:       now,
		lastActivity:  now,
		lastHeartbeat: now,
	}, nil
}

func (s *session) start() {
	if err := s.driver.start(); err != nil {
		s.setState("dead")
		return
	}
	go func() {
		<-s.driver.process.Done
		s.driver.kill()
		s.setState("dead")
	}()
	go func() {
		if s.driver.waitUntilReady() == nil {
			s.setState("idle")
			s.processQueue()
		}
	}()
}

func (s *session) stop() {
	s.setState("shutting_down")
	s.driver.kill()
	s.setState("dead")
}

func (s *session) setState(state string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.transition(state)
}

func (s *session) transition(state string) {
	if s.state == "dead" || s.state == "shutting_down" && state != "dead" {
		return
	}
	s.state, s.finished = state, time.Time{}
	switch state {
	case "idle":
		s.lastActivity = time.Now()
	case "dead", "error":
		s.finished = time.Now()
	}
}

func (s *session) getState() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// recordHeartbeat is called for every request for the session.
func (s *session) recordHeartbeat() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastHeartbeat = time.Now()
}

// recordActivity resets the idle timeout. Polls do not call it.
func (s *session) recordActivity() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastActivity = time.Now()
}

// isExpired also applies the timeouts to a busy session, as Livy does.
func (s *session) isExpired() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	heartbeat := time.Duration(s.request.Heartbeat) * time.Second
	if heartbeat > 0 && time.Since(s.lastHeartbeat) > heartbeat {
		return true
	}
	if !s.finished.IsZero() {
		return time.Since(s.finished) > finishedRetention
	}
	return time.Since(s.lastActivity) > s.idleTimeout || time.Since(s.started) > s.ttl
}

func (s *session) getLog() []string { return formatProcessLog(s.driver.process) }

// describe returns the fields of the request, including any secrets in conf.
func (s *session) describe() web.Object {
	request, conf := s.request, map[string]scalar{}
	maps.Copy(conf, request.Conf)
	return web.Object{
		"kind":                     request.Kind,
		"ttl":                      emptyToNull(request.TTL),
		"idleTimeout":              emptyToNull(request.IdleTimeout),
		"heartbeatTimeoutInSecond": request.Heartbeat,
		"driverMemory":             emptyToNull(request.DriverMemory),
		"driverCores":              request.DriverCores,
		"numExecutors":             request.NumExecutors,
		"executorMemory":           emptyToNull(request.ExecutorMemory),
		"executorCores":            request.ExecutorCores,
		"queue":                    emptyToNull(request.Queue),
		"conf":                     conf,
		"jars":                     append([]string{}, request.Jars...),
		"pyFiles":                  append([]string{}, request.PyFiles...),
		"files":                    append([]string{}, request.Files...),
		"archives":                 append([]string{}, request.Archives...),
	}
}
