package shim

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"net"
	"sync"

	"synapsekernel/internal/protocol"
	"synapsekernel/magics"
)

// message is the header of every message to the extension. Type names a method of its class _Call, and the JSON
// members of Arguments are that method's parameters.
type message struct {
	Type      string `json:"type"`
	Arguments any    `json:"arguments"`
}

type assignQuery struct {
	Names   []string `json:"names"`
	Preview bool     `json:"preview"`
}

// response is the extension's reply to a query.
type response struct {
	Error  string          `json:"error"`
	Result json.RawMessage `json:"result"`
	body   []byte
}

// notebook implements magics.Notebook on the connection of one call.
type notebook struct {
	connection net.Conn
	writeLock  sync.Mutex
	// queryLock allows one query at a time, so the next response is always its own.
	queryLock sync.Mutex
	responses chan response
	channel   *channel
}

// newNotebook calls cancel when the extension closes its side of the connection: on an interrupt, or when it exits.
func newNotebook(connection net.Conn, reader *bufio.Reader, channel *channel, cancel func()) *notebook {
	n := &notebook{connection: connection, responses: make(chan response, 1), channel: channel}
	go func() {
		defer close(n.responses)
		defer cancel()
		for {
			var next response
			body, err := protocol.Read(reader, &next)
			if err != nil {
				return
			}
			next.body = body
			n.responses <- next
		}
	}()
	return n
}

func (n *notebook) send(messageType string, arguments any, body []byte) {
	n.writeLock.Lock()
	defer n.writeLock.Unlock()
	// The reader detects a closed connection.
	_, _ = n.connection.Write(protocol.Pack(message{messageType, arguments}, body))
}

func (n *notebook) query(queryType string, arguments, result any) (body []byte, err error) {
	n.queryLock.Lock()
	defer n.queryLock.Unlock()
	n.send(queryType, arguments, nil)
	received, ok := <-n.responses
	switch {
	case !ok:
		return nil, context.Canceled
	case received.Error != "":
		return nil, errors.New(received.Error)
	}
	return received.body, json.Unmarshal(received.Result, result)
}

func (n *notebook) Emit(event protocol.Event) {
	var body []byte
	switch event := event.(type) {
	case protocol.TextEvent:
		body = event.Text
	case protocol.ChunkEvent:
		body = event.Data
	case protocol.DisplayEvent:
		n.openChannelFor(event.Data)
	case protocol.ResultEvent:
		n.openChannelFor(event.Data)
	}
	n.send(event.Type(), event, body)
}

func (n *notebook) Encode(request magics.EncodeRequest) ([]byte, error) {
	return n.query("encode", request, new(any))
}

func (n *notebook) PrepareAssign() { n.send("prepare_assign", struct{}{}, nil) }

func (n *notebook) Assign(names []string, preview bool) (table protocol.Bundle, err error) {
	_, err = n.query("assign", assignQuery{names, preview}, &table)
	return table, err
}

func (n *notebook) GetHistory() (history magics.History, err error) {
	_, err = n.query("history", struct{}{}, &history)
	return history, err
}
