package zmtp

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const testTimeout = time.Minute

var limits = Limits{Handshake: testTimeout, Message: 1 << 20, Backlog: 4 << 20}

// A DEALER's handshake, as literal bytes that do not depend on the code under test.
var (
	greeting  = append([]byte("\xff\x00\x00\x00\x00\x00\x00\x00\x00\x7f\x03\x01NULL"), make([]byte, 48)...)
	handshake = slices.Concat(greeting, encodeFrame(flagCommand, "\x05READY\x0bSocket-Type\x00\x00\x00\x06DEALER"))
)

func encodeFrame(flags byte, body string) []byte {
	return append([]byte{flags, byte(len(body))}, body...)
}

func encodeLongHeader(flags byte, size uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{flags | flagLong}, size)
}

// listen runs a socket until the test ends, or until stop is called.
func listen(t *testing.T, serve func(context.Context, net.Listener)) (address string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { serve(ctx, listener) })
	t.Cleanup(serving.Wait)
	return listener.Addr().String(), cancel
}

func startEchoRouter(t *testing.T, limits Limits) (router *Router, address string, stop func()) {
	router = &Router{}
	address, stop = listen(t, func(ctx context.Context, listener net.Listener) {
		router.Serve(ctx, listener, limits, router.Send)
	})
	return router, address, stop
}

func dial(t *testing.T, address string, kind zmq4.SocketType, identity string) *Conn {
	conn, err := Dial("tcp", address, kind, identity)
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.framer.SetReadDeadline(time.Now().Add(testTimeout))
	t.Cleanup(conn.Close)
	return conn
}

func dialRaw(t *testing.T, address string, send []byte) net.Conn {
	raw, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { raw.Close() })
	_ = raw.SetDeadline(time.Now().Add(testTimeout))
	_, _ = raw.Write(send) // The socket may disconnect before the end.
	return raw
}

func expect(t *testing.T, conn *Conn, expected ...[]byte) {
	t.Helper()
	got, err := conn.Receive()
	if err != nil {
		t.Fatal(err)
	}
	if !slices.EqualFunc(expected, got, bytes.Equal) {
		t.Fatal(cmp.Diff(expected, got))
	}
}

func expectEcho(t *testing.T, conn *Conn) {
	t.Helper()
	frames := Frames{[]byte("short"), {}, bytes.Repeat([]byte("long"), bufferSize)}
	conn.Send(frames)
	expect(t, conn, frames...)
}

func expectDisconnect(t *testing.T, raw net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, raw); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the peer is still connected")
	}
}

func TestRouterDisconnectsOnlyAMalformedPeer(t *testing.T) {
	_, address, _ := startEchoRouter(t, limits)
	healthy := dial(t, address, zmq4.Dealer, "")
	for name, input := range map[string][]byte{
		"not ZMTP":           bytes.Repeat([]byte("GET / HTTP/1.1\r\n"), 8),
		"CURVE":              bytes.Replace(greeting, []byte("NULL\x00"), []byte("CURVE"), 1),
		"truncated metadata": slices.Concat(greeting, encodeFrame(flagCommand, "\x05READY\x01a")),
		"huge handshake":     slices.Concat(greeting, encodeLongHeader(flagCommand, 1<<19)),
		"huge frame":         slices.Concat(handshake, encodeLongHeader(0, 1<<62)),
		"overflowing length": slices.Concat(handshake, encodeLongHeader(0, 1<<64-1)),
		"huge command":       slices.Concat(handshake, encodeLongHeader(flagCommand, 1<<19), make([]byte, bufferSize)),
		"endless frames":     slices.Concat(handshake, bytes.Repeat(encodeFrame(flagMore, ""), 1<<15)),
	} {
		t.Run(name, func(t *testing.T) {
			expectDisconnect(t, dialRaw(t, address, input))
			expectEcho(t, healthy)
		})
	}
}

func TestRouterLimitAppliesToEachMessage(t *testing.T) {
	_, address, _ := startEchoRouter(t, limits)
	conn := dial(t, address, zmq4.Dealer, "")
	largest := make([]byte, limits.Message-frameOverhead)
	for range 3 {
		conn.Send(Frames{largest})
		expect(t, conn, largest)
	}
	conn.Send(Frames{largest, {}})
	expectDisconnect(t, conn.framer.Conn)
}

func TestRouterIsNotBlockedByAnIdlePeer(t *testing.T) {
	_, address, _ := startEchoRouter(t, limits)
	dialRaw(t, address, nil)
	expectEcho(t, dial(t, address, zmq4.Dealer, ""))
}

func TestRouterTimesOutAHandshake(t *testing.T) {
	_, address, _ := startEchoRouter(t, Limits{Handshake: time.Millisecond})
	expectDisconnect(t, dialRaw(t, address, nil))
}

func TestRouterRepliesToPingAndDoesNotDeliverIt(t *testing.T) {
	_, address, _ := startEchoRouter(t, limits)
	ping := encodeFrame(flagCommand, "\x04PING\x00\x00mark")
	raw := dialRaw(t, address, slices.Concat(handshake, ping, encodeFrame(0, "data")))
	expected := slices.Concat(encodeFrame(flagCommand, "\x04PONGmark"), encodeFrame(0, "data"))
	for got := []byte{}; !bytes.HasSuffix(got, expected); {
		one := make([]byte, 1)
		if _, err := raw.Read(one); err != nil {
			t.Fatalf("%v after %q", err, got)
		}
		got = append(got, one...)
	}
}

func TestRouterSendsToTheNewestConnectionOfAnIdentity(t *testing.T) {
	_, address, _ := startEchoRouter(t, limits)
	old := dial(t, address, zmq4.Dealer, "same")
	expectEcho(t, old)
	newest := dial(t, address, zmq4.Dealer, "same")
	expectEcho(t, newest)
	old.Send(Frames{[]byte("late")})
	expect(t, newest, []byte("late"))
	old.Close()
	expectEcho(t, newest)
}

func TestCloseSendsQueuedMessages(t *testing.T) {
	router, address, stop := startEchoRouter(t, limits)
	conn := dial(t, address, zmq4.Dealer, "reader")
	expectEcho(t, conn)
	for i := range 1000 {
		router.Send(Frames{[]byte("reader"), fmt.Append(nil, i)})
	}
	stop()
	for i := range 1000 {
		expect(t, conn, fmt.Append(nil, i))
	}
}

func dialSubscriber(t *testing.T, address, topic string) *Conn {
	conn := dial(t, address, zmq4.Sub, "")
	conn.Send(Frames{[]byte("\x01" + topic)})
	expect(t, conn, []byte(topic), []byte("welcome"))
	return conn
}

func startPublisher(t *testing.T) (*Publisher, string) {
	publisher := &Publisher{}
	address, _ := listen(t, func(ctx context.Context, listener net.Listener) {
		publisher.Serve(ctx, listener, limits, func(topic []byte) Frames { return Frames{topic, []byte("welcome")} })
	})
	return publisher, address
}

func TestPublisherFiltersByTopic(t *testing.T) {
	publisher, address := startPublisher(t)
	all, filtered := dialSubscriber(t, address, ""), dialSubscriber(t, address, "b")
	publisher.Send(Frames{[]byte("apple")})
	publisher.Send(Frames{[]byte("banana")})
	expect(t, all, []byte("apple"))
	expect(t, filtered, []byte("banana"))

	filtered.Send(Frames{[]byte("\x00b")})
	filtered.Send(Frames{[]byte("\x01c")})
	expect(t, filtered, []byte("c"), []byte("welcome"))
	publisher.Send(Frames{[]byte("banana")})
	publisher.Send(Frames{[]byte("cherry")})
	expect(t, filtered, []byte("cherry"))
}

func TestPublisherDisconnectsOnlyAStalledSubscriber(t *testing.T) {
	publisher, address := startPublisher(t)
	stalled, healthy := dialSubscriber(t, address, ""), dialSubscriber(t, address, "")
	megabyte := make([]byte, 1<<20)
	for i := range 64 {
		publisher.Send(Frames{fmt.Append(nil, i), megabyte})
		expect(t, healthy, fmt.Append(nil, i), megabyte)
	}
	expectDisconnect(t, stalled.framer.Conn)
}

// replayConn is a peer that replays a fixed input.
type replayConn struct {
	net.Conn
	input io.Reader
}

func (r replayConn) Read(p []byte) (int, error)     { return r.input.Read(p) }
func (replayConn) Write(p []byte) (int, error)      { return len(p), nil }
func (replayConn) Close() error                     { return nil }
func (replayConn) SetDeadline(time.Time) error      { return nil }
func (replayConn) SetWriteDeadline(time.Time) error { return nil }

func FuzzReceive(f *testing.F) {
	ready := handshake[greetingSize:]
	f.Add(slices.Concat(ready, encodeFrame(flagMore, "a"), encodeFrame(0, "b")))
	f.Add(slices.Concat(ready, encodeFrame(flagCommand, "\x04PING\x00\x00"), encodeLongHeader(0, 1), []byte("a")))
	f.Add(slices.Concat(ready, encodeLongHeader(flagMore, 1<<40)))
	f.Fuzz(func(t *testing.T, input []byte) {
		small := Limits{Message: 512, Backlog: 512}
		peer := replayConn{input: bytes.NewReader(slices.Concat(greeting, input))}
		conn, err := open(peer, zmq4.Router, "", true, small)
		if err != nil {
			return
		}
		defer conn.Close()
		for {
			frames, err := conn.Receive()
			if err != nil {
				return
			}
			if len(frames) == 0 || countBytes(zmq4.Msg{Frames: frames}) > small.Message {
				t.Fatalf("received %q", frames)
			}
		}
	})
}
