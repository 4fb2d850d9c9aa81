package zmtp

import (
	"bytes"
	"context"
	"net"
	"slices"
	"sync"

	"github.com/go-zeromq/zmq4"
	"github.com/google/uuid"

	"synapsekernel/internal/retry"
)

// serve accepts peers until ctx is done, and calls handle for each in its own goroutine. It returns
// once the listener and every connection are closed.
func serve(ctx context.Context, listener net.Listener, kind zmq4.SocketType, limits Limits, handle func(*Conn)) {
	var peers sync.WaitGroup
	defer peers.Wait()
	peers.Go(func() {
		<-ctx.Done()
		listener.Close()
	})
	for raw := range retry.AcceptConnections(listener) {
		peers.Go(func() {
			stopClosing := context.AfterFunc(ctx, func() { raw.Close() })
			conn, err := open(raw, kind, "", true, limits)
			stopClosing()
			if err != nil {
				return
			}
			defer conn.Close()
			defer context.AfterFunc(ctx, conn.Close)()
			handle(conn)
		})
	}
}

// Router is a ROUTER socket: the first frame of each message, in or out, is the peer's identity.
// The zero value is ready to use.
type Router struct {
	peers sync.Map // identity → *Conn
}

// Serve accepts peers until ctx is done. It calls handle with each peer's messages in order,
// and concurrently for different peers.
func (r *Router) Serve(ctx context.Context, listener net.Listener, limits Limits, handle func(Frames)) {
	serve(ctx, listener, zmq4.Router, limits, func(conn *Conn) {
		identity := conn.zmq.Peer.Meta["Identity"]
		if identity == "" {
			identity = uuid.NewString()
		}
		// A client that reconnects replaces its previous connection.
		r.peers.Store(identity, conn)
		defer r.peers.CompareAndDelete(identity, conn)
		for {
			frames, err := conn.Receive()
			if err != nil {
				return
			}
			handle(append(Frames{[]byte(identity)}, frames...))
		}
	})
}

// Send queues frames[1:] for the peer whose identity is frames[0], if it is connected.
func (r *Router) Send(frames Frames) {
	if conn, ok := r.peers.Load(string(frames[0])); ok {
		conn.(*Conn).Send(frames[1:])
	}
}

const (
	unsubscribe = 0
	subscribe   = 1
	// Jupyter clients subscribe once, to everything.
	maxSubscriptions = 64
)

// Publisher is an XPUB socket. The zero value is ready to use.
type Publisher struct {
	topics sync.Map // *Conn → [][]byte, which is never modified once stored
}

// Serve accepts subscribers until ctx is done, and responds to each subscription with welcome's message.
func (p *Publisher) Serve(ctx context.Context, listener net.Listener, limits Limits, welcome func([]byte) Frames) {
	limits.Message = bufferSize // Subscribers send nothing but topics.
	serve(ctx, listener, zmq4.XPub, limits, func(conn *Conn) {
		defer p.topics.Delete(conn)
		var topics [][]byte
		for len(topics) <= maxSubscriptions {
			frames, err := conn.Receive()
			if err != nil {
				return
			}
			if len(frames[0]) == 0 {
				continue
			}
			switch action, topic := frames[0][0], frames[0][1:]; action {
			case subscribe:
				topics = append(topics, topic)
				p.topics.Store(conn, slices.Clone(topics))
				conn.Send(welcome(topic))
			case unsubscribe:
				topics = slices.DeleteFunc(topics, func(other []byte) bool { return bytes.Equal(other, topic) })
				p.topics.Store(conn, slices.Clone(topics))
			}
		}
	})
}

// Send queues a message for each subscriber to a prefix of its first frame.
func (p *Publisher) Send(frames Frames) {
	matches := func(topic []byte) bool { return bytes.HasPrefix(frames[0], topic) }
	for conn, topics := range p.topics.Range {
		if slices.ContainsFunc(topics.([][]byte), matches) {
			conn.(*Conn).Send(frames)
		}
	}
}

// SubscribeAll subscribes to every topic of the connected publisher.
func (c *Conn) SubscribeAll() { c.Send(Frames{{subscribe}}) }
