package localspark

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"synapsekernel/internal/debuglog"
	"synapsekernel/internal/notice"
)

// A Python driver reports its calls to the JVM here (python/synapse_driver_hooks.py), so a path, a format or a table's
// name takes effect wherever it came from. The text of a call is METHOD "ARGUMENT".

const (
	// driverServerVariable holds the port, the token and the first pattern, separated by spaces.
	driverServerVariable = "SYNAPSE_KERNEL_DRIVER_SERVER"
	maxCallBytes         = 1 << 20
	// deltaCallPattern matches the calls that may select Delta Lake, or use one of its tables.
	deltaCallPattern = `^(?:sql|table|saveAsTable|insertInto|writeTo|toTable) |` +
		`^(?:format|using|set|put|createTable) "(?i:delta)"$`
)

// driverMessage is one line of a response.
type driverMessage struct {
	Notice string `json:"notice,omitempty"`
	Error  string `json:"error,omitempty"`
	// Code is Python for the driver to run. Pattern matches the calls that it must report from then on.
	Code    string `json:"code"`
	Pattern string `json:"pattern"`
}

// startDriverServer also adds the hooks to the directory of modules that every Python process of Spark searches.
func (l *Launch) startDriverServer() error {
	entries, err := sources.ReadDir("python")
	for _, entry := range entries {
		if entry.Name() == "sitecustomize.py" || strings.HasPrefix(entry.Name(), "synapse_") {
			_, extractErr := l.extractSource("python/" + entry.Name())
			err = errors.Join(err, extractErr)
		}
	}
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	token := rand.Text()
	debuglog.AddSecrets(token)
	handler := func(response http.ResponseWriter, request *http.Request) {
		if subtle.ConstantTimeCompare([]byte(request.Header.Get("Authorization")), []byte(token)) != 1 {
			http.Error(response, "the Authorization header is wrong", http.StatusForbidden)
			return
		}
		l.serveDriver(response, request)
	}
	server := &http.Server{Handler: http.HandlerFunc(handler), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	l.driverServer = server
	// The first SQL statement is always reported, so that the catalog expects write reports before any DROP.
	l.Env = append(l.Env, fmt.Sprintf("%s=%d %s ^sql |%s",
		driverServerVariable, listener.Addr().(*net.TCPAddr).Port, token, l.formatCallPattern()))
	return nil
}

func (l *Launch) serveDriver(response http.ResponseWriter, request *http.Request) {
	send := func(message driverMessage) {
		line, _ := json.Marshal(message, jsontext.AllowInvalidUTF8(true))
		_, _ = response.Write(append(line, '\n'))
		_ = http.NewResponseController(response).Flush()
	}
	body, err := io.ReadAll(io.LimitReader(request.Body, maxCallBytes))
	slog.Debug("request from the driver", "path", request.URL.Path, "error", err)
	if l.metastore != nil {
		l.metastore.ExpectWriteReports()
	}
	switch text := string(body); {
	case request.URL.Path == "/extension":
		ctx := notice.WithListener(l.getActiveContext(), func(reported notice.Notice) {
			send(driverMessage{Notice: reported.Text})
		})
		send(l.extendForCall(ctx, text))
	case l.metastore == nil:
	case request.URL.Path == "/write/begin":
		l.metastore.BeginWrite(text)
	case request.URL.Path == "/write/path":
		l.metastore.EndPathWrite(text)
	default:
		l.metastore.EndWrite(text, request.URL.Path == "/write/failure")
	}
}

// extendForCall returns the code that loads what the call with text requires.
func (l *Launch) extendForCall(ctx context.Context, text string) driverMessage {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	missing := newExtension()
	var deltaErr error
	// A recent failure has been reported.
	if time.Now().After(l.nextDeltaAttempt) {
		deltaErr = l.addDelta(ctx, missing, text)
	}
	if err := cmp.Or(deltaErr, l.addLakehousePaths(ctx, missing, text)); err != nil {
		return driverMessage{Error: err.Error()}
	}
	l.markLoaded(missing)
	return driverMessage{Code: missing.formatCode(), Pattern: l.formatCallPattern()}
}

// formatCallPattern returns an expression, valid in Python, for the calls that may require a missing feature.
func (l *Launch) formatCallPattern() string {
	var alternatives []string
	if !l.isLoaded[deltaFeature] {
		alternatives = append(alternatives, deltaCallPattern)
	}
	if !l.isLoaded[pathsFeature] {
		alternatives = append(alternatives, lakehousePathPattern.String())
	}
	return cmp.Or(strings.Join(alternatives, "|"), "(?!)")
}
