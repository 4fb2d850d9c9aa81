// Package web has the HTTP utilities that the fakes share.
package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
)

// Object is a JSON object.
type Object = map[string]any

// discardLog suppresses the errors that servers and proxies log when a client disconnects, which tests do deliberately.
var discardLog = log.New(io.Discard, "", 0)

// WriteJSON writes value as JSON.
func WriteJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json;charset=utf-8")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // The client may have disconnected.
}

// ReadBody returns the body of r, and replaces it so that the next handler can read it again.
func ReadBody(r *http.Request) []byte {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

// QueryInt returns the query parameter name, or fallback if it is absent or not an integer.
func QueryInt(r *http.Request, name string, fallback int) int {
	if value, err := strconv.Atoi(r.URL.Query().Get(name)); err == nil {
		return value
	}
	return fallback
}

// Page returns up to size items, starting at from. It is never nil.
func Page[T any](items []T, from, size int) []T {
	from = min(max(from, 0), len(items))
	return append([]T{}, items[from:from+min(max(size, 0), len(items)-from)]...)
}

// Response is the result of Call or Relay.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Send writes the response to w.
func (r Response) Send(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.Header)
	w.WriteHeader(r.Status)
	_, _ = w.Write(r.Body) // The client may have disconnected.
}

// OK reports whether the status is 2xx.
func (r Response) OK() bool { return r.Status/100 == 2 }

// Decode decodes the JSON body into value. A status other than 2xx is an error.
func (r Response) Decode(value any) error {
	if !r.OK() {
		return fmt.Errorf("HTTP %d: %s", r.Status, bytes.TrimSpace(r.Body))
	}
	return json.Unmarshal(r.Body, value)
}

// Call sends a request to a handler in this process. A non-nil body is encoded as JSON.
func Call(handler http.Handler, method, target string, body any) Response {
	var content []byte
	if body != nil {
		content, _ = json.Marshal(body) // Callers pass only encodable values.
	}
	request := httptest.NewRequest(method, target, bytes.NewReader(content))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Requested-By", "fake")
	return Relay(handler, request)
}

// Relay returns the response of handler to r. A client disconnect does not cancel the handler.
func Relay(handler http.Handler, r *http.Request) Response {
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, r.WithContext(context.WithoutCancel(r.Context())))
	return Response{recorder.Code, recorder.Header(), recorder.Body.Bytes()}
}

// NewReverseProxy forwards requests to target, a server on loopback, and preserves their Host header.
func NewReverseProxy(target *url.URL, transport *http.Transport) http.Handler {
	transport.MaxIdleConnsPerHost = 64
	transport.DisableCompression = true
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host
			r.Out.URL.RawQuery = r.In.URL.RawQuery
		},
		Transport: transport,
		ErrorLog:  discardLog,
	}
}

// Listen serves handler on a free loopback port until the process exits, and returns the address.
func Listen(handler http.Handler) (*net.TCPAddr, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	Serve(listener, handler)
	return listener.Addr().(*net.TCPAddr), nil
}

// Serve serves handler on listener until the process exits.
func Serve(listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ErrorLog: discardLog, MaxHeaderBytes: 128 << 10}
	go func() { _ = server.Serve(listener) }()
}
