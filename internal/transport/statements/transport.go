// Package statements communicates with the driver helper in a Livy session, through the statements API alone.
package statements

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"synapsekernel/internal/protocol"
	"synapsekernel/internal/python"
	"synapsekernel/internal/rest"
	"synapsekernel/internal/sparklog"
	"synapsekernel/internal/transport"
	"synapsekernel/livy"
)

const (
	hostModule  = "hosts.livy_host"
	maxLogLines = 400
	// Livy retains this many statements, with their code and output, in the driver's heap.
	retainedStatements = 100
	// createGracePeriod is how long a create request continues after cancellation. Its response has the ID to delete.
	createGracePeriod = 20 * time.Second
	// idValidity is less than the time in which a server can restart, and start another session with the same ID.
	idValidity = 2 * time.Second
	// maxEnvelopeBytes is what JSON adds to a statement from python.Split.
	maxEnvelopeBytes = 200
	installTimeout   = 5 * time.Minute
	// installPollInterval is long, since each poll returns the helper's source while the driver starts its Python.
	installPollInterval = 150 * time.Millisecond
)

var (
	errUnlisted       = &transport.TerminatedError{Reason: "the pool no longer lists it", IsUnlisted: true}
	errInstallTimeout = fmt.Errorf("the session started, but the statement that loads the driver helper did not "+
		"finish within %v; the driver's log on the pool may show the cause", installTimeout)
)

// Transport is one Livy session. Its unique name identifies it, even before it has an ID.
type Transport struct {
	// StartApplication, if it is set, is called when a stopped application rejects the create request.
	StartApplication func(context.Context) error

	client *livy.Client
	spec   livy.Spec
	id     livy.ID
	// isCreator is false for a transport from Open. isRejected reports that the create request had no effect.
	isCreator, isRejected bool
	// isNameKey reports that the server resolves the name in place of the ID. A gateway may not, so it is probed once.
	isNameKey, isNameProbed atomic.Bool
	// idConfirmedAt is the wall-clock time, in Unix nanoseconds, at which the ID last belonged to this session.
	idConfirmedAt atomic.Int64
	// isLowLatency reports that the server has responded within lowLatency.
	isLowLatency atomic.Bool
}

// New returns the transport of a session that is not created yet.
func New(client *livy.Client, spec livy.Spec) *Transport {
	return &Transport{client: client, spec: spec, isCreator: true}
}

// Open returns the transport of a recorded session. id may be empty.
func Open(client *livy.Client, name, id string) *Transport {
	return &Transport{client: client, spec: livy.Spec{Name: name}, id: livy.ID(id)}
}

// Start creates the session, waits until it is ready, and installs the helper.
func (t *Transport) Start(ctx context.Context, settings protocol.HelperSettings, report func(transport.Status)) error {
	err := t.createSession(ctx)
	if livy.IsApplicationStopped(err) && t.StartApplication != nil {
		report(transport.Status{State: "starting", Detail: "starting the application"})
		if err = t.StartApplication(ctx); err == nil {
			err = t.createSession(ctx)
		}
	}
	if err != nil {
		return err
	}
	report(transport.Status{ID: string(t.id), State: "starting"})
	if _, err := t.client.WaitReady(ctx, t.id, func(remote livy.Session) { report(toStatus(remote)) }); err != nil {
		return err
	}
	err = t.installHelper(ctx, settings)
	if terminated, ok := errors.AsType[*transport.TerminatedError](err); ok {
		log, _ := t.ReadLog(ctx) // The caller deletes the session, and the log with it.
		return sparklog.NewStartError("dead", []string{terminated.Reason}, []string{log})
	} else if err != nil && !errors.Is(err, errInstallTimeout) {
		return fmt.Errorf("the session started, but its Python (3.9 or later is needed) could not load "+
			"the driver helper: %w", err)
	}
	return err
}

func (t *Transport) createSession(ctx context.Context) error {
	// An abandoned request could create the session after Stop has searched for it.
	ctx, cancel := transport.WithGracePeriod(ctx, createGracePeriod)
	defer cancel()
	created, err := t.client.CreateSession(ctx, t.spec)
	t.id, t.isRejected = created.ID, err != nil && !rest.MayHaveBeenApplied(err)
	return err
}

// installHelper loads the helper with one statement or, if that exceeds the dialect's request limit, with several.
func (t *Transport) installHelper(ctx context.Context, settings protocol.HelperSettings) error {
	ctx, cancel := context.WithTimeoutCause(ctx, installTimeout, errInstallTimeout)
	defer cancel()
	schedule := transport.NewPollSchedule(true)
	schedule.MinInterval = installPollInterval
	install := python.Call(hostModule, "install", "globals()", python.Literal(settings.String()))
	program := python.Load(hostModule) + "\n" + install
	_, err := t.runPython(ctx, program, schedule)
	if !errors.Is(err, livy.ErrTooLarge) {
		return err
	}
	for _, statement := range python.Split(program, t.client.Dialect().MaxRequestBytes-maxEnvelopeBytes) {
		if _, err := t.runPython(ctx, statement, schedule); err != nil {
			return err
		}
	}
	return nil
}

// findSession returns the server's description of this session, never that of another with the same ID.
func (t *Transport) findSession(ctx context.Context) (livy.Session, error) {
	if t.id == "" {
		remote, err := t.client.FindSession(ctx, t.spec.Name)
		t.id = remote.ID
		return remote, translateError(err)
	}
	remote, err := t.client.Session(ctx, t.id)
	if err == nil && remote.Name != "" && remote.Name != t.spec.Name {
		return livy.Session{}, errUnlisted
	}
	return remote, translateError(err)
}

// resolveKey returns the session's key in statement URLs. A server that restarts may reuse IDs, so the key is the
// name if the server resolves it, and otherwise an ID that was confirmed within idValidity.
func (t *Transport) resolveKey(ctx context.Context) (livy.ID, error) {
	if t.isNameKey.Load() {
		return livy.ID(t.spec.Name), nil
	}
	if !t.client.Dialect().ReusesIDs || time.Since(time.Unix(0, t.idConfirmedAt.Load())) < idValidity {
		return t.id, nil
	}
	if t.client.IsKey(t.spec.Name) && !t.isNameProbed.Swap(true) {
		if remote, err := t.client.FindSession(ctx, t.spec.Name); err == nil && remote.ID == t.id {
			t.isNameKey.Store(true)
			return livy.ID(t.spec.Name), nil
		}
	}
	if _, err := t.findSession(ctx); err != nil {
		return "", err
	}
	t.idConfirmedAt.Store(time.Now().UnixNano())
	return t.id, nil
}

func (t *Transport) GetStatus(ctx context.Context) (transport.Status, error) {
	remote, err := t.findSession(ctx)
	if err == nil && remote.IsTerminal() {
		reasons := append([]string{"its state is " + remote.State}, remote.ErrorMessages...)
		err = &transport.TerminatedError{Reason: strings.Join(reasons, "; ")}
	}
	return toStatus(remote), err
}

func toStatus(remote livy.Session) transport.Status {
	return transport.Status{
		ID: string(remote.ID), State: remote.State, Detail: remote.Phase,
		SparkUIURL: remote.SparkUI, DriverLogURL: remote.DriverLogURL,
	}
}

func (t *Transport) KeepAlive(ctx context.Context) error {
	return translateError(t.client.KeepAlive(ctx, t.id))
}

func (t *Transport) ReadLog(ctx context.Context) (string, error) {
	if _, err := t.findSession(ctx); err != nil {
		return "", err
	}
	lines, err := t.client.SessionLog(ctx, t.id, maxLogLines)
	return strings.Join(lines, "\n"), translateError(err)
}

// Stop deletes the session. If it has already exited, only its creator does so: a delete discards the log.
func (t *Transport) Stop(ctx context.Context) error {
	if t.isRejected {
		return nil
	}
	ctx = rest.WithPriority(ctx)
	remote, err := t.findSession(ctx)
	if err != nil || !t.isCreator && slices.Contains([]string{"dead", "killed", "success"}, remote.State) {
		return err
	}
	return t.client.DeleteSession(ctx, t.id)
}

// Limits leaves room for base64 and the enclosing statement.
func (t *Transport) Limits() transport.Limits {
	dialect, pollTimeout := t.client.Dialect(), time.Second
	if dialect.HasLowQuota() {
		pollTimeout *= 2
	}
	return transport.Limits{
		RequestBytes:    min(1<<20, dialect.MaxRequestBytes*7/10),
		ReplyBytes:      min(8<<20, dialect.MaxOutputChars*7/10),
		RetainedReplies: retainedStatements, PollTimeout: pollTimeout,
		KeepAliveInterval: dialect.KeepAliveInterval, IdleTimeout: dialect.IdleTimeout,
	}
}

func translateError(err error) error {
	switch {
	case errors.Is(err, livy.ErrNotFound):
		return errUnlisted
	case errors.Is(err, livy.ErrSessionTerminated):
		return &transport.TerminatedError{Reason: err.Error()}
	}
	return err
}
