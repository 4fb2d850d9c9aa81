package shim

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"synapsekernel/internal/protocol"
	"synapsekernel/magics"
)

// fakeHandler replaces Run. Its other methods are those of a synapse-spark kernel with no session.
type fakeHandler struct {
	*magics.Magics
	run func(context.Context, magics.Notebook) *magics.Failure
}

func (h fakeHandler) Run(ctx context.Context, _ magics.Call, notebook magics.Notebook) *magics.Failure {
	return h.run(ctx, notebook)
}

// failingListener fails as many times as failures, and then accepts connections.
type failingListener struct {
	net.Listener
	failures int
}

func (l *failingListener) Accept() (net.Conn, error) {
	if l.failures > 0 {
		l.failures--
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

func startServer(t *testing.T, run func(context.Context, magics.Notebook) *magics.Failure) *Server {
	t.Helper()
	server, err := Listen(fakeHandler{magics.New(magics.Options{SparkFirst: true}), run})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.listener.Close() })
	return server
}

// client is the extension's side of one call.
type client struct {
	t          *testing.T
	connection *net.TCPConn
	reader     *bufio.Reader
}

func newRequest(requestType, arguments string) request {
	return request{Type: requestType, Arguments: json.RawMessage(arguments), Directory: "."}
}

func dial(t *testing.T, server *Server, token string, first request) client {
	t.Helper()
	connection, err := net.DialTCP("tcp", nil, server.listener.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = connection.Close() })
	_ = connection.SetDeadline(time.Now().Add(time.Minute))
	c := client{t, connection, bufio.NewReader(connection)}
	c.write(append([]byte(token), protocol.Pack(first, nil)...))
	return c
}

func (c client) write(data []byte) {
	c.t.Helper()
	if _, err := c.connection.Write(data); err != nil {
		c.t.Fatal(err)
	}
}

// expect reads a message, checks that "TYPE ARGUMENTS BODY" contains fragment, and returns its arguments.
func (c client) expect(fragment string) json.RawMessage {
	c.t.Helper()
	var arguments json.RawMessage
	header := message{Arguments: &arguments}
	body, err := protocol.Read(c.reader, &header)
	if got := fmt.Sprintf("%s %s %s", header.Type, arguments, body); err != nil || !strings.Contains(got, fragment) {
		c.t.Fatalf("got %s and %v, expected %s", got, err, fragment)
	}
	return arguments
}

func TestServeConnectionRejectsWrongToken(t *testing.T) {
	server := startServer(t, func(context.Context, magics.Notebook) *magics.Failure {
		t.Error("the handler ran")
		return nil
	})
	c := dial(t, server, strings.Repeat("x", len(server.token)), newRequest("run", "{}"))
	if line, err := c.reader.ReadString('\n'); line != "" || os.IsTimeout(err) {
		t.Errorf("got %q and %v", line, err)
	}
}

func TestAcceptConnectionsContinuesAfterError(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := &Server{listener: &failingListener{listener, 2}, token: "token", handler: magics.New(magics.Options{})}
	var accepting sync.WaitGroup
	accepting.Go(server.acceptConnections)
	defer accepting.Wait()
	defer server.listener.Close()
	dial(t, server, "token", newRequest("route", `{"body": "x"}`)).expect(`end {"result":"x"`)
}

func TestDispatchRequest(t *testing.T) {
	server := startServer(t, nil)
	for _, test := range [][3]string{
		{"route", `{"body": "x"}`, `run_cell(\"full_cell\", \"x\")\n"`},
		{"route", `{"body": "%%local -o x\nx"}`, `\"%%local -o x\\nx\")\nx"`},
		{"complete", `{"code": "%synapse sto", "cursor": 12}`, `"matches":["stop"]`},
		{"complete", `{"code": "%%local\nx", "cursor": 9}`, `"result":null`},
		{"inspect", `{"code": "%synapse stop", "cursor": 12}`, `Stop the session`},
		{"name_error", `{"message": "name 'sc' is not defined"}`, `only in Spark cells`},
		{"complete", `{"cursor": "1"}`, `malformed complete request`},
		{"unknown", `{}`, `unknown request type`},
	} {
		dial(t, server, server.token, newRequest(test[0], test[1])).expect(test[2])
	}
}

func TestNotebookSendsEventsAndQueries(t *testing.T) {
	server := startServer(t, func(_ context.Context, notebook magics.Notebook) *magics.Failure {
		notebook.Emit(protocol.TextEvent{Stream: "stderr", Text: []byte("a\nb")})
		notebook.Emit(protocol.ChunkEvent{Name: "x", Data: []byte("data")})
		_, assignErr := notebook.Assign([]string{"x"}, true)
		history, err := notebook.GetHistory()
		return &magics.Failure{Message: fmt.Sprintln(assignErr, history.Path, history.RunTimes["x"].Unix(), err)}
	})
	c := dial(t, server, server.token, newRequest("run", "{}"))
	c.expect(`text {"stream":"stderr"} a` + "\nb")
	c.expect(`chunk {"name":"x","last":false,"directory":""} data`)
	c.expect(`assign {"names":["x"],"preview":true}`)
	c.write(protocol.Pack(map[string]any{"error": "undecodable"}, nil))
	c.expect("history")
	history := `{"result": {"path": "a.ipynb", "run_times": {"x": "1970-01-01T00:00:07.5+00:00"}}}`
	c.write(protocol.Pack(json.RawMessage(history), nil))
	c.expect("undecodable a.ipynb 7 ")
}

func TestNotebookMatchesResponsesToConcurrentQueries(t *testing.T) {
	const queryCount = 300
	server := startServer(t, func(_ context.Context, notebook magics.Notebook) *magics.Failure {
		var queries sync.WaitGroup
		for i := range queryCount {
			queries.Go(func() {
				request := magics.EncodeRequest{Name: fmt.Sprint(i)}
				if data, err := notebook.Encode(request); string(data) != fmt.Sprint(i) {
					t.Errorf("query %d got %q and %v", i, data, err)
				}
			})
		}
		queries.Wait()
		return nil
	})
	c := dial(t, server, server.token, newRequest("run", "{}"))
	for i := range queryCount {
		var query magics.EncodeRequest
		if err := json.Unmarshal(c.expect("encode"), &query); err != nil {
			t.Fatal(err)
		}
		if i == 0 {
			_ = c.connection.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
			if _, err := c.reader.Peek(1); err == nil {
				t.Error("a second query was sent before the response to the first")
			}
			_ = c.connection.SetReadDeadline(time.Now().Add(time.Minute))
		}
		c.write(protocol.Pack(map[string]any{"result": nil}, []byte(query.Name)))
	}
	c.expect(`"failure":null`)
}

func TestHalfCloseCancelsCall(t *testing.T) {
	server := startServer(t, func(ctx context.Context, notebook magics.Notebook) *magics.Failure {
		_, err := notebook.Encode(magics.EncodeRequest{Name: "x"})
		return &magics.Failure{Message: fmt.Sprint(ctx.Err(), ", ", err)}
	})
	c := dial(t, server, server.token, newRequest("run", "{}"))
	c.expect("encode")
	if err := c.connection.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	c.expect("context canceled, context canceled")
}

func TestApplyProcessState(t *testing.T) {
	directory := t.TempDir()
	t.Chdir(t.TempDir())
	t.Setenv("SHIM_SET", "old")
	t.Setenv("SHIM_REMOVED", "old")
	request{Directory: directory, Environment: map[string]*string{"SHIM_SET": new("new"), "SHIM_REMOVED": nil}}.
		applyProcessState()
	if _, found := os.LookupEnv("SHIM_REMOVED"); found || os.Getenv("SHIM_SET") != "new" {
		t.Error("the environment was not updated")
	}
	if err := os.WriteFile(directory+"/file", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat("file"); err != nil {
		t.Error(err)
	}
	request{}.applyProcessState()
	if _, err := os.Stat("file"); err == nil {
		t.Error("a relative path resolves in the previous directory")
	}
}
