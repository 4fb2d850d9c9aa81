// Package requestlog records the requests that the fakes receive, for tests to inspect.
package requestlog

import (
	"context"
	"maps"
	"net/http"
	"sync"

	"synapsekernel/internal/testing/fake/web"
)

const (
	maxBodyBytes = 1 << 20
	// maxLogBytes limits memory use in a long run. The oldest entries are evicted first.
	maxLogBytes        = 64 << 20
	entryOverheadBytes = 2 << 10
)

// Request is one entry. Status is 0 if no response has been sent.
type Request struct {
	Method  string            `json:"method"`
	Host    string            `json:"host"`
	Path    string            `json:"path"`
	Query   string            `json:"query"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
	Size    int               `json:"size"`
	Status  int               `json:"status"`
	Fault   string            `json:"fault"`
}

// Log is safe for concurrent use.
type Log struct {
	mu       sync.Mutex
	requests []*Request
	size     int
	total    int
	faults   map[string]int
}

// Add appends an entry.
func (l *Log) Add(request *Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests = append(l.requests, request)
	l.total++
	for l.size += entryOverheadBytes + len(request.Body); l.size > maxLogBytes; l.requests = l.requests[1:] {
		l.size -= entryOverheadBytes + len(l.requests[0].Body)
		l.requests[0] = nil
	}
}

// Requests returns copies of the retained entries, oldest first.
func (l *Log) Requests() []Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	copies := make([]Request, len(l.requests))
	for index, request := range l.requests {
		copies[index] = *request
	}
	return copies
}

// Counts returns the total request count under the key "requests", and the request count of each fault.
func (l *Log) Counts() map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := map[string]int{"requests": l.total}
	maps.Copy(counts, l.faults)
	return counts
}

// Clear deletes all entries and counts.
func (l *Log) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests, l.size, l.total, l.faults = nil, 0, 0, nil
}

type recorderKey struct{}

// Record returns a handler that logs each request to next.
func (l *Log) Record(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := web.ReadBody(r)
		entry := &Request{
			Method: r.Method, Host: r.Host, Path: r.URL.Path, Query: r.URL.RawQuery, Headers: map[string]string{},
			Body: string(body[:min(len(body), maxBodyBytes)]), Size: len(body),
		}
		for name := range r.Header {
			entry.Headers[name] = r.Header.Get(name)
		}
		l.Add(entry)
		writer := &recorder{w, l, entry}
		next.ServeHTTP(writer, r.WithContext(context.WithValue(r.Context(), recorderKey{}, writer)))
		writer.recordStatus(http.StatusOK)
	})
}

// RecordFault sets the fault of the entry for r.
func RecordFault(r *http.Request, fault string) {
	if writer, recorded := r.Context().Value(recorderKey{}).(*recorder); recorded {
		log := writer.log
		log.mu.Lock()
		defer log.mu.Unlock()
		if log.faults == nil {
			log.faults = map[string]int{}
		}
		writer.entry.Fault = fault
		log.faults[fault]++
	}
}

type recorder struct {
	http.ResponseWriter
	log   *Log
	entry *Request
}

func (r *recorder) recordStatus(status int) {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	if r.entry.Status < http.StatusOK {
		r.entry.Status = status
	}
}

func (r *recorder) WriteHeader(status int) {
	r.recordStatus(status)
	r.ResponseWriter.WriteHeader(status)
}

func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }
