package retry

import (
	"errors"
	"iter"
	"log/slog"
	"net"
	"time"
)

const acceptRetryDelay = 50 * time.Millisecond

// AcceptConnections yields the connections of listener until it is closed. It logs and retries any other error, since
// one such as EMFILE is temporary.
func AcceptConnections(listener net.Listener) iter.Seq[net.Conn] {
	return func(yield func(net.Conn) bool) {
		for {
			switch connection, err := listener.Accept(); {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				slog.Debug("accept failed", "error", err)
				time.Sleep(acceptRetryDelay)
			case !yield(connection):
				return
			}
		}
	}
}
