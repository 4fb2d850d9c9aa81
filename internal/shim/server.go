// Package shim connects the IPython extension in the local Python to package magics, over a loopback socket that
// requires this process's token. Each call is one connection: a request, messages in both directions, and an end.
package shim

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strconv"
	"time"

	"synapsekernel/internal/protocol"
	"synapsekernel/internal/python"
	"synapsekernel/internal/retry"
	"synapsekernel/magics"
)

const tokenTimeout = 10 * time.Second

// Handler is the part of magics.Magics that the extension calls.
type Handler interface {
	Run(context.Context, magics.Call, magics.Notebook) *magics.Failure
	RewriteCell(magics.Call) string
	ListRoutedPrefixes() []string
	Complete(ctx context.Context, code string, cursor int) map[string]any
	Inspect(ctx context.Context, code string, cursor int) map[string]any
	HintNameError(magics.NameError) string
}

type Server struct {
	listener net.Listener
	token    string
	handler  Handler
	channel  channel
}

// Listen starts a server, which runs until the process exits.
// It uses TCP because Python on Windows has no Unix sockets.
func Listen(handler Handler) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := &Server{listener: listener, token: rand.Text(), handler: handler}
	go server.acceptConnections()
	return server, nil
}

func (s *Server) acceptConnections() {
	for connection := range retry.AcceptConnections(s.listener) {
		go s.serveConnection(connection)
	}
}

// BootstrapSource returns the Python that installs the extension in IPython.
func (s *Server) BootstrapSource() string {
	args := []string{strconv.Itoa(s.listener.Addr().(*net.TCPAddr).Port), python.Literal(s.token)}
	for _, prefix := range s.handler.ListRoutedPrefixes() {
		args = append(args, python.Literal(prefix))
	}
	install := python.Call(magics.ExtensionModule, "install_extension", args...)
	return python.Load(magics.ExtensionModule) + "\n" + install + s.channel.buildReopenSource()
}

// request is the first message of a call. Type selects the Handler method.
type request struct {
	Type      string          `json:"type"`
	Arguments json.RawMessage `json:"arguments"`
	// Directory is the local Python's working directory, or empty if that has been deleted.
	Directory string `json:"directory"`
	// Environment has the variables that changed since the last call. A removed variable is nil.
	Environment map[string]*string `json:"environment"`
}

// arguments has the parameters of all request types.
type arguments struct {
	magics.Call
	magics.NameError
	Code   string `json:"code"`
	Cursor int    `json:"cursor"`
}

// end is the last message of a call.
type end struct {
	Result  any             `json:"result"`
	Failure *magics.Failure `json:"failure"`
}

// applyProcessState gives this process the local Python's directory and environment, so that %cd and %env apply to
// everything that the call runs, including vendor SDKs and child processes.
func (r request) applyProcessState() {
	if os.Chdir(r.Directory) != nil {
		// Relative paths must fail, as they do in the local Python, rather than resolve in an earlier directory.
		if deleted, err := os.MkdirTemp("", "deleted-"); err == nil {
			slog.Debug("shim: no working directory", "error", errors.Join(os.Chdir(deleted), os.Remove(deleted)))
		}
	}
	for name, value := range r.Environment {
		if value == nil {
			_ = os.Unsetenv(name)
		} else {
			_ = os.Setenv(name, *value)
		}
	}
}

func (s *Server) serveConnection(connection net.Conn) {
	defer connection.Close()
	reader := bufio.NewReader(connection)
	_ = connection.SetReadDeadline(time.Now().Add(tokenTimeout))
	token := make([]byte, len(s.token))
	if _, err := io.ReadFull(reader, token); err != nil || subtle.ConstantTimeCompare(token, []byte(s.token)) != 1 {
		return
	}
	_ = connection.SetReadDeadline(time.Time{})
	var received request
	if _, err := protocol.Read(reader, &received); err != nil {
		slog.Debug("shim: unreadable request", "error", err)
		return
	}
	received.applyProcessState()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	notebook := newNotebook(connection, reader, &s.channel, cancel)
	result, err := s.dispatchRequest(ctx, received, notebook)
	if err != nil {
		result.Failure = &magics.Failure{Name: "SynapseError", Message: err.Error(), Traceback: []string{err.Error()}}
	}
	notebook.send("end", result, nil)
}

func (s *Server) dispatchRequest(ctx context.Context, r request, notebook *notebook) (end, error) {
	var args arguments
	if err := json.Unmarshal(r.Arguments, &args); err != nil {
		return end{}, fmt.Errorf("malformed %s request: %w", r.Type, err)
	}
	switch r.Type {
	case "run":
		return end{Failure: s.handler.Run(ctx, args.Call, notebook)}, nil
	case "route":
		return end{Result: s.handler.RewriteCell(args.Call)}, nil
	case "complete":
		return end{Result: s.handler.Complete(ctx, args.Code, args.Cursor)}, nil
	case "inspect":
		return end{Result: s.handler.Inspect(ctx, args.Code, args.Cursor)}, nil
	case "name_error":
		return end{Result: s.handler.HintNameError(args.NameError)}, nil
	}
	return end{}, fmt.Errorf("unknown request type %q", r.Type)
}
