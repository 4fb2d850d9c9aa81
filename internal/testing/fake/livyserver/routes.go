package livyserver

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"synapsekernel/internal/testing/fake/web"
)

// maxMessageBytes is the maximum size of an RPC message between Livy and its driver.
const maxMessageBytes = 50 << 20

type sessionHandler func(http.ResponseWriter, *http.Request, *session)

func (s *Server) registerSessionRoutes() {
	s.mux.HandleFunc("POST /sessions", s.createSession)
	connect := func(w http.ResponseWriter, _ *http.Request, item entry[*session]) {
		item.app.recordActivity()
		web.WriteJSON(w, http.StatusOK, item.describe())
	}
	s.mux.Handle("POST /sessions/{id}/connect", s.sessions.withEntry(connect))
	for pattern, handle := range map[string]sessionHandler{
		"POST /sessions/{id}/interrupt":             interruptSession,
		"GET /sessions/{id}/statements":             requireActive(listStatements),
		"GET /sessions/{id}/statements/{n}":         requireActive(withStatementID(getStatement)),
		"POST /sessions/{id}/statements":            requireRunning(postStatement),
		"POST /sessions/{id}/statements/{n}/cancel": requireRunning(withStatementID(cancelStatement)),
		"POST /sessions/{id}/completion":            requireRunning(completeCode),
	} {
		s.mux.Handle(pattern, s.sessions.withEntry(func(w http.ResponseWriter, r *http.Request, item entry[*session]) {
			handle(w, r, item.app)
		}))
	}
}

func (s *Server) createSession(w http.ResponseWriter, r *http.Request) {
	var request sessionRequest
	if !decode(w, r, &request) {
		return
	}
	created, err := s.newSession(request)
	if err != nil {
		writeRejection(w, err)
		return
	}
	s.sessions.create(w, r, request.Name, created)
}

func requireActive(handle sessionHandler) sessionHandler {
	return func(w http.ResponseWriter, r *http.Request, current *session) {
		if state := current.getState(); state == "dead" || state == "shutting_down" {
			writeMessage(w, http.StatusBadRequest, "requirement failed: Session isn't active.")
			return
		}
		handle(w, r, current)
	}
}

func requireRunning(handle sessionHandler) sessionHandler {
	return func(w http.ResponseWriter, r *http.Request, current *session) {
		if state := current.getState(); state == "starting" || state == "dead" || state == "shutting_down" {
			web.WriteJSON(w, http.StatusInternalServerError,
				"java.lang.IllegalStateException: Session is in state "+state)
			return
		}
		current.recordActivity()
		handle(w, r, current)
	}
}

// interruptSession stops the session, not only the running statement, as Livy does.
func interruptSession(w http.ResponseWriter, _ *http.Request, current *session) {
	current.stop()
	writeMessage(w, http.StatusOK, "interrupted")
}

func postStatement(w http.ResponseWriter, r *http.Request, current *session) {
	var request struct {
		Code *string `json:"code"`
		Kind string  `json:"kind"`
	}
	if !decode(w, r, &request) {
		return
	}
	switch kind := kinds[cmp.Or(request.Kind, current.request.Kind)]; {
	case kind == "":
		writeDriverError(w, "java.lang.IllegalArgumentException: Invalid kind: "+request.Kind)
	case kind == "shared":
		writeDriverError(w,
			"java.lang.IllegalArgumentException: Code type should be specified if session kind is shared")
	case request.Code == nil:
		writeDriverError(w, "java.lang.NullPointerException")
	case len(*request.Code) > maxMessageBytes:
		writeDriverError(w, "Buffer overflow")
	default:
		web.WriteJSON(w, http.StatusCreated, current.submit(*request.Code, kind))
	}
}

func writeDriverError(w http.ResponseWriter, cause string) {
	web.WriteJSON(w, http.StatusInternalServerError,
		"java.util.concurrent.ExecutionException: org.apache.livy.rsc.rpc.RpcException: "+cause)
}

func withStatementID(handle func(http.ResponseWriter, *session, int)) sessionHandler {
	return func(w http.ResponseWriter, r *http.Request, current *session) {
		if id, err := strconv.Atoi(r.PathValue("n")); err != nil {
			writeMessage(w, http.StatusBadRequest, "For input string: %q", r.PathValue("n"))
		} else {
			handle(w, current, id)
		}
	}
}

func getStatement(w http.ResponseWriter, current *session, id int) {
	found, retained := current.getStatement(id)
	if !retained {
		web.WriteJSON(w, http.StatusNotFound, "Statement not found")
		return
	}
	web.WriteJSON(w, http.StatusOK, found)
}

// listStatements fails if the retained statements together exceed maxMessageBytes, regardless of the page size.
func listStatements(w http.ResponseWriter, r *http.Request, current *session) {
	statements, size := current.listRetainedStatements(), 0
	for _, item := range statements {
		size += len(item.Code)
		if item.Output != nil {
			size += len(item.Output.Data)
		}
	}
	if size > maxMessageBytes {
		writeDriverError(w, "Buffer overflow")
		return
	}
	if strings.EqualFold(r.URL.Query().Get("order"), "desc") {
		slices.Reverse(statements)
	}
	page := web.Page(statements, web.QueryInt(r, "from", 0), web.QueryInt(r, "size", len(statements)))
	web.WriteJSON(w, http.StatusOK, web.Object{"total_statements": len(statements), "statements": page})
}

func cancelStatement(w http.ResponseWriter, current *session, id int) {
	current.cancel(id)
	writeMessage(w, http.StatusOK, "canceled")
}

func completeCode(w http.ResponseWriter, r *http.Request, current *session) {
	var request struct {
		Code   string `json:"code"`
		Kind   string `json:"kind"`
		Cursor int    `json:"cursor"`
	}
	if !decode(w, r, &request) {
		return
	}
	candidates := []string{}
	switch kinds[request.Kind] {
	case "":
		writeDriverError(w, "java.lang.IllegalArgumentException: Invalid kind: "+request.Kind)
		return
	case "spark":
		candidates = append(candidates, current.driver.completeScala(request.Code, request.Cursor)...)
	}
	web.WriteJSON(w, http.StatusOK, web.Object{"candidates": candidates})
}
