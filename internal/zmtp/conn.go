// Package zmtp provides the ZeroMQ sockets that a Jupyter kernel needs.
//
// It builds on zmq4's Conn rather than its Socket types, in which one stalled or idle peer
// blocks the others. Here each peer has its own reader, writer and queue.
package zmtp

import (
	"bytes"
	"fmt"
	"math"
	"net"
	"sync"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"
)

// Frames is one multipart message. Frames that were sent must not be changed afterwards.
type Frames = [][]byte

// Limits bound the resources of one peer. A peer that exceeds one is disconnected.
type Limits struct {
	Handshake time.Duration // time to complete the handshake
	Message   int64         // bytes in one message from the peer
	Backlog   int64         // bytes queued for a peer that does not read
}

// linger is how long Close waits for a peer to read its queued messages.
const linger = time.Second

// Conn is a connection to one peer. Send never blocks.
type Conn struct {
	framer *framer
	zmq    *zmq4.Conn
	limits Limits

	mu         sync.Mutex
	changed    *sync.Cond
	queue      []zmq4.Msg
	backlog    int64
	closed     bool
	writerDone chan struct{}
}

// Dial connects to a trusted peer, to which no size limit applies.
func Dial(network, address string, kind zmq4.SocketType, identity string) (*Conn, error) {
	raw, err := net.Dial(network, address)
	if err != nil {
		return nil, err
	}
	limits := Limits{Handshake: time.Minute, Message: math.MaxInt64, Backlog: math.MaxInt64}
	return open(raw, kind, identity, false, limits)
}

// open performs the handshake on raw, and closes it if that fails.
func open(raw net.Conn, kind zmq4.SocketType, identity string, isServer bool, limits Limits) (conn *Conn, err error) {
	defer func() {
		// zmq4 slices the peer's metadata without checking its length.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("malformed handshake: %v", cause)
		}
		if err != nil {
			raw.Close()
		}
	}()
	c := &Conn{framer: newFramer(raw), limits: limits, writerDone: make(chan struct{})}
	c.changed = sync.NewCond(&c.mu)
	_ = raw.SetDeadline(time.Now().Add(limits.Handshake))
	c.zmq, err = zmq4.Open(c.framer, null.Security(), kind, zmq4.SocketIdentity(identity), isServer, nil)
	if err != nil {
		return nil, err
	}
	_ = raw.SetDeadline(time.Time{})
	c.framer.limit = limits.Message
	c.framer.onPing = func(context []byte) {
		c.enqueue(zmq4.Msg{Type: zmq4.CmdMsg, Frames: Frames{bytes.Clone(context)}})
	}
	go c.writeLoop()
	return c, nil
}

// Receive waits for the next message. Only one goroutine may call it.
func (c *Conn) Receive() (Frames, error) {
	message, err := c.zmq.RecvMsg()
	return message.Frames, err
}

// Send queues a message. As in ZeroMQ, one for a disconnected peer is dropped.
func (c *Conn) Send(frames Frames) { c.enqueue(zmq4.Msg{Frames: frames}) }

func (c *Conn) enqueue(message zmq4.Msg) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
	case c.backlog > c.limits.Backlog:
		c.abort()
	default:
		c.queue = append(c.queue, message)
		c.backlog += countBytes(message)
		c.changed.Signal()
	}
}

func countBytes(message zmq4.Msg) (size int64) {
	for _, frame := range message.Frames {
		size += int64(len(frame)) + frameOverhead
	}
	return size
}

// abort disconnects without sending the queued messages. The caller holds c.mu.
func (c *Conn) abort() {
	c.closed, c.queue = true, nil
	c.framer.Close()
	c.changed.Signal()
}

func (c *Conn) writeLoop() {
	defer close(c.writerDone)
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.abort()
	for {
		for len(c.queue) == 0 {
			if c.closed {
				return
			}
			c.changed.Wait()
		}
		batch := c.queue
		c.queue = nil
		c.mu.Unlock()
		size, err := c.writeBatch(batch)
		c.mu.Lock()
		if err != nil {
			return
		}
		c.backlog -= size
	}
}

func (c *Conn) writeBatch(batch []zmq4.Msg) (size int64, err error) {
	for _, message := range batch {
		if message.Type == zmq4.CmdMsg {
			err = c.zmq.SendCmd(zmq4.CmdPong, message.Frames[0])
		} else {
			err = c.zmq.SendMsg(message)
		}
		if err != nil {
			return 0, err
		}
		size += countBytes(message)
	}
	return size, c.framer.writer.Flush()
}

// Close sends the queued messages, for at most linger, and disconnects.
func (c *Conn) Close() {
	c.mu.Lock()
	if !c.closed {
		c.closed = true
		_ = c.framer.SetWriteDeadline(time.Now().Add(linger))
		c.changed.Signal()
	}
	c.mu.Unlock()
	<-c.writerDone
}
