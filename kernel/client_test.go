//go:build unix

package kernel

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"

	"synapsekernel/internal/zmtp"
)

const testTimeout = 2 * time.Minute

// client drives a kernel that runs in the test's process, for the options that only a Go caller can set.
// The protocol itself is tested through jupyter_client, in tests/kernel.
type client struct {
	t      *testing.T
	signer *signer
	conns  [channelCount]*zmtp.Conn
	done   chan struct{} // closed when Run has returned
}

func findTestPython(t *testing.T) string {
	if testing.Short() {
		t.Skip("starts ipykernel")
	}
	t.Setenv("IPYTHONDIR", t.TempDir())
	python, _ := filepath.Abs("../.tools/test/bin/python")
	if _, err := os.Stat(python); err != nil {
		t.Fatalf("%v; `make test` installs it", err)
	}
	return python
}

func startKernel(t *testing.T, options Options) *client {
	// t.TempDir is too long a path for a socket.
	directory, err := os.MkdirTemp("", "kernel")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(directory) })
	conn := connection{
		Transport: "ipc", IP: filepath.Join(directory, "s"), Key: "key", Scheme: "hmac-sha512",
		Shell: 1, Control: 2, Stdin: 3, IOPub: 4, Heartbeat: 5,
	}
	options.ConnectionFile = filepath.Join(directory, "connection.json")
	if err := os.WriteFile(options.ConnectionFile, mustJSON(conn), 0o600); err != nil {
		t.Fatal(err)
	}
	c := &client{t: t, signer: newSigner(conn), done: make(chan struct{})}
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	go func() {
		defer close(c.done)
		defer cancel()
		if err := Run(ctx, options); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { <-c.done })
	socketTypes := map[channel]zmq4.SocketType{shell: zmq4.Dealer, control: zmq4.Dealer, iopub: zmq4.Sub}
	for channel, socketType := range socketTypes {
		network, address := conn.endpoint(channel)
		waitUntil(t, "the kernel listens", func() bool {
			c.conns[channel], err = zmtp.Dial(network, address, socketType, "client")
			return err == nil
		})
		t.Cleanup(c.conns[channel].Close)
	}
	c.conns[iopub].SubscribeAll()
	c.receive(iopub, "iopub_welcome")
	return c
}

func waitUntil(t *testing.T, description string, condition func() bool) {
	for deadline := time.Now().Add(testTimeout); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Errorf("timed out waiting until %s", description)
			return
		}
	}
}

func (c *client) send(channel channel, messageType string, content object) {
	c.conns[channel].Send(c.signer.compose(nil, messageType, nil, content))
}

// receive returns the content of the next message of messageType, as JSON.
func (c *client) receive(channel channel, messageType string) string {
	c.t.Helper()
	for {
		frames, err := c.conns[channel].Receive()
		if err != nil {
			c.t.Fatalf("waiting for %s: %v", messageType, err)
		}
		if msg := mustDecode(c.t, frames); msg.Type == messageType {
			return string(msg.parts[contentPart])
		}
	}
}

// expect checks that the next message of messageType contains each of texts.
func (c *client) expect(channel channel, messageType string, texts ...string) {
	c.t.Helper()
	content := c.receive(channel, messageType)
	for _, text := range texts {
		if !strings.Contains(content, text) {
			c.t.Errorf("%s lacks %s:\n%s", messageType, text, content)
		}
	}
}

func (c *client) execute(code string) {
	c.send(shell, "execute_request", object{"code": code, "silent": false, "stop_on_error": false})
}
