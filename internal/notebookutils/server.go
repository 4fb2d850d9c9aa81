package notebookutils

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"io"
	"net"
	"time"

	"synapsekernel/internal/protocol"
	"synapsekernel/internal/retry"
)

const (
	// serverVariable passes PORT:TOKEN to the job, for synapse_helper.hosts.job_utilities.
	serverVariable  = "SYNAPSE_KERNEL_CALL_SERVER"
	maxRequestBytes = 64 << 10
	requestTimeout  = 10 * time.Second
)

// Serve responds to the calls of a job on this machine, until ctx is done. It returns the entry that the job's
// environment needs. Each connection carries one CallEvent, whose ID is the token, and one CallResponse.
func (s Service) Serve(ctx context.Context) (variable string, err error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	token := rand.Text()
	go func() {
		for connection := range retry.AcceptConnections(listener) {
			go s.serveConnection(ctx, connection, token)
		}
	}()
	return fmt.Sprintf("%s=%d:%s", serverVariable, listener.Addr().(*net.TCPAddr).Port, token), nil
}

func (s Service) serveConnection(ctx context.Context, connection net.Conn, token string) {
	defer connection.Close()
	_ = connection.SetReadDeadline(time.Now().Add(requestTimeout))
	var call protocol.CallEvent
	_, err := protocol.Read(bufio.NewReader(io.LimitReader(connection, maxRequestBytes)), &call)
	if err == nil && subtle.ConstantTimeCompare([]byte(call.ID), []byte(token)) == 1 {
		_, _ = connection.Write(protocol.Pack(s.Call(ctx, call), nil)) // The job reports a lost response.
	}
}
