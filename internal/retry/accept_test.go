package retry

import (
	"net"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// fakeListener returns the next of errs from each Accept call.
type fakeListener struct {
	net.Listener
	errs []error
}

func (l *fakeListener) Accept() (net.Conn, error) {
	err := l.errs[0]
	l.errs = l.errs[1:]
	return nil, err
}

func TestAcceptConnectionsRetriesUntilTheListenerIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := &fakeListener{errs: []error{syscall.EMFILE, nil, syscall.EMFILE, nil, net.ErrClosed}}
		start := time.Now()
		connections := slices.Collect(AcceptConnections(listener))
		if len(connections) != 2 || time.Since(start) != 2*acceptRetryDelay {
			t.Errorf("got %d connections after %s", len(connections), time.Since(start))
		}
	})
}
