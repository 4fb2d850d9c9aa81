// Package livyserver fakes Apache Livy 0.9, including its known defects, and runs the code on real PySpark.
//
// It does not implement R, the jobs and upload routes, magics other than Python's %json, or Livy's encoding of structs
// and timestamps in SQL results.
package livyserver

import (
	"embed"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"synapsekernel/internal/testing/fake/spark"
	"synapsekernel/internal/testing/fake/web"
)

//go:embed *.py
var scripts embed.FS

const (
	maxLogLines       = 200
	finishedRetention = 10 * time.Minute
)

// Server serves Livy's REST API.
type Server struct {
	spark       *spark.Installation
	scripts     string
	idleTimeout time.Duration
	sessions    registry[*session]
	batches     registry[*batch]
	mux         *http.ServeMux
}

// New returns a server that writes its files under dir and deletes sessions that are idle for idleTimeout.
func New(dir string, installation *spark.Installation, idleTimeout time.Duration) (*Server, error) {
	server := &Server{
		spark:       installation,
		scripts:     filepath.Join(dir, "livy"),
		idleTimeout: idleTimeout,
		mux:         http.NewServeMux(),
	}
	if err := os.CopyFS(server.scripts, scripts); err != nil {
		return nil, err
	}
	server.mux.HandleFunc("GET /version", func(w http.ResponseWriter, _ *http.Request) {
		web.WriteJSON(w, http.StatusOK, web.Object{"version": "0.9.0-incubating"})
	})
	server.sessions.registerRoutes(server.mux, "/sessions")
	server.batches.registerRoutes(server.mux, "/batches")
	server.registerSessionRoutes()
	server.mux.HandleFunc("POST /batches", server.createBatch)
	// Livy checks for expiry once a minute. A shorter interval speeds up the tests.
	go func() {
		for range time.Tick(250 * time.Millisecond) {
			server.sessions.removeExpired()
			server.batches.removeExpired()
		}
	}()
	return server, nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead && r.Header.Get("X-Requested-By") == "" {
		w.Header().Set("Content-Type", "text/html;charset=iso-8859-1")
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, "<html><body><h2>HTTP ERROR 400 Missing Required Header for CSRF protection.</h2></body></html>")
		return
	}
	s.mux.ServeHTTP(w, r)
}

func writeMessage(w http.ResponseWriter, status int, format string, args ...any) {
	web.WriteJSON(w, status, web.Object{"msg": fmt.Sprintf(format, args...)})
}

// emptyToNull converts an empty string to JSON null.
func emptyToNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}
