package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"synapsekernel/internal/pool"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/sessionstore"
	"synapsekernel/internal/transport"
)

const (
	listTimeout = 20 * time.Second
	// A record is saved before its session is created, so for this long the pool may not list the session yet.
	createWindow = 5 * time.Minute
)

// Manager prepares new sessions, and finds the user's recorded ones.
type Manager struct {
	Store     sessionstore.Store
	Providers Providers
	// WatchdogCommand, followed by a session's name, stops that session when its input closes. It may be nil.
	WatchdogCommand []string
}

// Prepare returns a Prepared session. It reports every error that can be detected without creating anything.
func (m Manager) Prepare(ctx context.Context, settings pool.Resolved) (_ *Session, err error) {
	requested, target, suffix := settings.Requested(), settings.Pool(), uuid.NewString()[:8]
	record := sessionstore.Record{
		ProtocolVersion: protocol.Version,
		Name:            cmp.Or(requested.Name, "spark-"+suffix),
		// Livy rejects the name of any session that it lists, even a dead one.
		RemoteName: "synapse-" + cmp.Or(requested.Name, "notebook") + "-" + suffix,
		PoolName:   target.Name, Pool: target.Ref(),
		Started: time.Now(), Keep: requested.Keep, IdleTimeout: settings.Effective().IdleTimeout,
		Settings: requested.Redacted(), Resolved: settings.Redacted(),
	}
	s := m.newSession(Prepared, record, target)
	s.requested, s.scrubber = &requested, settings.Scrubber()
	s.transport, err = m.Providers.NewTransport(ctx, settings, record.RemoteName)
	if err != nil {
		return nil, s.logStartError(ctx, err)
	}
	return s, nil
}

// open returns the Detached session with this name or remote name, without querying its status.
func (m Manager) open(ctx context.Context, name string) (*Session, error) {
	record, err := m.Store.Get(name)
	if err != nil {
		return nil, err
	}
	target, err := m.Providers.Reopen(record.Pool)
	if err != nil {
		return nil, err
	}
	s := m.newSession(Detached, record, target)
	s.scrubber = target.NewScrubber()
	s.transport, err = m.Providers.OpenTransport(ctx, target, record)
	return s, s.scrubber.ScrubError(err)
}

// Find returns the Detached session with this name. If it has terminated, Find cleans up and returns ErrLost.
func (m Manager) Find(ctx context.Context, name string) (*Session, error) {
	s, err := m.open(ctx, name)
	if err != nil {
		return nil, err
	}
	status, err := s.transport.GetStatus(ctx)
	terminated, ok := errors.AsType[*transport.TerminatedError](err)
	if ok && terminated.IsUnlisted && s.record.RemoteID == "" && time.Since(s.record.Started) < createWindow {
		status, err = transport.Status{State: "requested"}, nil
	}
	if err != nil {
		return nil, s.translateError(err)
	}
	s.update(func(current *snapshot) { current.remote = status })
	return s, nil
}

// StopByName stops a recorded session. After an error the record remains, and nothing retries.
func (m Manager) StopByName(ctx context.Context, name string) (Info, error) {
	m.WatchdogCommand = nil // The watchdog calls this, and would otherwise start a successor after every failure.
	s, err := m.open(ctx, name)
	if err != nil {
		return Info{}, err
	}
	err = s.Stop(ctx)
	return s.Info(), err
}

// Listing calls no service.
func (s *Session) Listing() sessionstore.Listing {
	current := s.getSnapshot()
	return s.record.NewListing(current.remote.ID, string(current.state))
}

// List queries the pool of every recorded session, and returns the sessions that may still be running.
func (m Manager) List(ctx context.Context) ([]sessionstore.Listing, error) {
	records, err := m.Store.All()
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	listings := make([]sessionstore.Listing, len(records))
	var queries sync.WaitGroup
	for i, record := range records {
		queries.Go(func() {
			if s, err := m.Find(ctx, record.RemoteName); err == nil {
				listings[i] = record.NewListing(record.RemoteID, s.getSnapshot().remote.State)
			} else if !errors.Is(err, ErrLost) && !errors.Is(err, sessionstore.ErrNotFound) {
				listings[i] = record.NewListing(record.RemoteID, "unknown")
				listings[i].Problem = err.Error()
			}
		})
	}
	queries.Wait()
	return slices.DeleteFunc(listings, func(listing sessionstore.Listing) bool { return listing.Name == "" }), err
}
