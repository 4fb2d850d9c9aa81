package scheduler

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"

	"synapsekernel/internal/testing/fake/web"
)

// statement omits Livy's progress and timestamps.
type statement struct {
	ID     int             `json:"id"`
	Code   json.RawMessage `json:"code"`
	State  string          `json:"state"`
	Output json.RawMessage `json:"output"`
}

type statementList struct {
	Total      int         `json:"total_statements"`
	Statements []statement `json:"statements"`
}

func (s *Scheduler) registerStatementRoutes() {
	s.handle("POST", Sessions, "/statements", s.postStatement)
	// This route supports neither paging nor ordering.
	s.handle("GET", Sessions, "/statements", func(w http.ResponseWriter, _ *http.Request, job Job) {
		s.relay(w, job, "GET", "/statements", nil, &statementList{})
	})
	s.handle("GET", Sessions, "/statements/{n}", func(w http.ResponseWriter, r *http.Request, job Job) {
		s.relayStatement(w, r, job, "", &statement{})
	})
	s.handle("POST", Sessions, "/statements/{n}/cancel", func(w http.ResponseWriter, r *http.Request, job Job) {
		s.relayStatement(w, r, job, "/cancel", &web.Object{})
	})
	s.handle(s.dialect.ResetMethod, Sessions, "/reset-timeout", func(w http.ResponseWriter, _ *http.Request, job Job) {
		if s.callLivy(w, job, "POST", "/connect", nil, &web.Object{}) {
			w.WriteHeader(s.dialect.ResetStatus)
		}
	})
}

func (s *Scheduler) postStatement(w http.ResponseWriter, r *http.Request, job Job) {
	var request struct {
		Code string `json:"code"`
		Kind string `json:"kind"`
	}
	if !s.decode(w, r, &request) {
		return
	}
	// A session has no default kind, and the spec does not include Livy's aliases.
	if !slices.Contains([]string{"spark", "pyspark", "sql"}, request.Kind) {
		s.dialect.WriteError(w, http.StatusBadRequest, "The statement's kind must be spark, pyspark or sql.")
		return
	}
	s.relay(w, job, "POST", "/statements", request, &statement{})
}

func (s *Scheduler) relayStatement(w http.ResponseWriter, r *http.Request, job Job, suffix string, result any) {
	if _, err := strconv.ParseInt(r.PathValue("n"), 10, 32); err != nil {
		s.dialect.WriteError(w, http.StatusBadRequest, "A statement's id is a 32-bit integer.")
		return
	}
	s.relay(w, job, r.Method, "/statements/"+r.PathValue("n")+suffix, nil, result)
}

func (s *Scheduler) relay(w http.ResponseWriter, job Job, method, route string, body, result any) {
	if s.callLivy(w, job, method, route, body, result) {
		web.WriteJSON(w, http.StatusOK, result)
	}
}

// callLivy calls a route of job on Livy. On failure it writes an error response and returns false.
func (s *Scheduler) callLivy(w http.ResponseWriter, job Job, method, route string, body, result any) bool {
	status, message := http.StatusBadRequest, ""
	if !job.IsTerminal() {
		response := web.Call(s.livy, method, job.path+route, body)
		err := response.Decode(result)
		if err == nil {
			return true
		}
		status, message, job = max(response.Status, status), err.Error(), s.Refresh(job)
	}
	if job.IsTerminal() || job.State == "starting" {
		status, message = http.StatusBadRequest, "The session is in state "+job.State+"."
	}
	s.dialect.WriteError(w, status, message)
	return false
}
