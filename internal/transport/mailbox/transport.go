// Package mailbox runs the driver helper as an Azure ML serverless Spark job, and communicates with it through a
// prefix in the workspace's storage, which other users can read and write.
package mailbox

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"synapsekernel/internal/cloud/azureml"
	"synapsekernel/internal/debuglog"
	"synapsekernel/internal/job"
	"synapsekernel/internal/job/spec"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/rest"
	"synapsekernel/internal/retry"
	"synapsekernel/internal/secret"
	"synapsekernel/internal/sparklog"
	"synapsekernel/internal/transport"
)

var (
	startPoll = retry.Backoff{Initial: 200 * time.Millisecond, Factor: 1.05, Max: 2 * time.Second}
	// A job may appear some time after a submit request whose outcome is unknown.
	arrivalPoll = retry.Backoff{Initial: 200 * time.Millisecond, Timeout: 3 * time.Second}
	// This wait lets the driver's last write complete before its prefix is deleted. It is short because Azure may
	// take minutes to complete a cancellation, and a kernel's shutdown has only seconds.
	cancelPoll = retry.Backoff{Initial: 100 * time.Millisecond, Timeout: time.Second}
)

// Config identifies a session's job.
type Config struct {
	Name      string
	Workspace *azureml.Client
	Jobs      job.Backend
}

// access is the transport's state in the session's record. It suffices to run code on the driver.
type access struct {
	Datastore     string `json:"datastore"`
	SigningKey    []byte `json:"signing_key"`
	PairingSecret string `json:"pairing_secret"`
	// DriverKey is the driver's public key, once its handshake has been verified.
	DriverKey []byte `json:"driver_key,omitempty"`
}

// Transport is one job and its storage prefix.
type Transport struct {
	workspace *azureml.Client
	jobs      job.Backend
	ref       job.Ref
	// sparkJob is nil for a transport from Open.
	sparkJob *spec.Job
	// These record how far a failed Start got.
	hasNoPrefix, hasNoJob, isSubmitOutcomeUnknown bool

	signer *ecdsa.PrivateKey
	// sender distinguishes this process's requests from those of other holders of the key.
	sender       string
	requestCount atomic.Int64
	inbox        inbox

	mutex  sync.Mutex
	access access
	store  *blobStore
}

// Open returns the transport of a recorded session, from the result of MarshalState. It calls no service.
func Open(config Config, state json.RawMessage) (*Transport, error) {
	var keys access
	err := json.Unmarshal(state, &keys)
	signer, keyErr := ecdsa.ParseRawPrivateKey(elliptic.P256(), keys.SigningKey)
	if err := cmp.Or(err, keyErr); err != nil {
		return nil, fmt.Errorf("the session's record has no valid key; cancel the job %s in Azure ML Studio: %w",
			config.Name, err)
	}
	debuglog.AddSecrets(keys.PairingSecret)
	return &Transport{
		workspace: config.Workspace, jobs: config.Jobs, ref: job.Ref{Name: strings.ReplaceAll(config.Name, ".", "_")},
		signer: signer, sender: strings.ToLower(rand.Text()), access: keys,
		inbox: inbox{uploadLock: semaphore.NewWeighted(1)},
	}, nil
}

func (t *Transport) MarshalState() json.RawMessage {
	state, _ := json.Marshal(t.getAccess()) // Strings and bytes always marshal.
	return state
}

func (t *Transport) getAccess() access {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.access
}

func (t *Transport) getPrefix() string { return "synapse-kernel-sessions/" + t.ref.Name }

// openStore returns the session's storage, which for a new session is in the default datastore.
func (t *Transport) openStore(ctx context.Context) (*blobStore, error) {
	t.mutex.Lock()
	store := t.store
	t.mutex.Unlock()
	if store != nil {
		return store, nil
	}
	datastore, err := t.workspace.GetDatastore(ctx, t.getAccess().Datastore)
	if err != nil {
		return nil, err
	}
	container, err := t.workspace.NewContainerClient(ctx, datastore)
	if err != nil {
		return nil, err
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.store, t.access.Datastore = &blobStore{container, t.getPrefix()}, datastore.Name
	return t.store, nil
}

// Start submits the job, and waits for its driver's handshake.
func (t *Transport) Start(ctx context.Context, settings protocol.HelperSettings, report func(transport.Status)) error {
	if err := t.createJob(ctx, settings); err != nil {
		return err
	}
	report(transport.Status{ID: t.ref.Name, State: "starting", Detail: "the job is submitted"})
	for range startPoll.Attempts(ctx) {
		jobStatus, err := t.jobs.GetStatus(ctx, t.ref)
		if err != nil {
			return err
		}
		if jobStatus.State.IsTerminal() {
			log, err := t.ReadLog(ctx)
			slog.DebugContext(ctx, "the session's job ended", "state", jobStatus.State, "log_error", err)
			cause := sparklog.NewStartError(string(jobStatus.State), []string{jobStatus.Detail}, []string{log})
			return fmt.Errorf("%w\nThe job and its logs: %s", cause, t.workspace.StudioURL(t.ref.Name))
		}
		status, err := t.checkHandshake(ctx, jobStatus)
		if err != nil && !rest.IsTransient(err) {
			return err
		}
		report(status)
		if !status.IsStarting() {
			return nil
		}
	}
	return context.Cause(ctx)
}

// createJob writes to storage first, so that a missing permission is detected before anything is billed.
func (t *Transport) createJob(ctx context.Context, settings protocol.HelperSettings) error {
	t.hasNoJob = true
	if err := t.store.createDirectory(ctx); err != nil {
		t.hasNoPrefix = !rest.IsTransient(err)
		return fmt.Errorf("a serverless session needs a directory in the datastore %s: %w", t.access.Datastore, err)
	}
	err := t.store.writeBlob(ctx, inboxBlob, nil)
	if err == nil {
		err = t.submitJob(ctx, settings)
	}
	t.isSubmitOutcomeUnknown = errors.Is(err, job.ErrOutcomeUnknown)
	t.hasNoJob = err != nil && !t.isSubmitOutcomeUnknown
	return err
}

// GetStatus queries the workspace. After the handshake, it makes no storage request.
func (t *Transport) GetStatus(ctx context.Context) (transport.Status, error) {
	jobStatus, err := t.jobs.GetStatus(ctx, t.ref)
	switch {
	case errors.Is(err, job.ErrNotFound):
		return transport.Status{}, &transport.TerminatedError{Reason: "its job does not exist", IsUnlisted: true}
	case err != nil:
		return transport.Status{}, err
	case jobStatus.State.IsTerminal(), jobStatus.Detail == "CancelRequested", jobStatus.Detail == "Finalizing":
		reason := strings.TrimSpace("its job is " + string(jobStatus.State) + "\n" + jobStatus.Detail)
		return transport.Status{}, &transport.TerminatedError{Reason: reason}
	}
	status, err := t.checkHandshake(ctx, jobStatus)
	if err != nil {
		slog.DebugContext(ctx, "handshake failed", "error", err) // The session must still be listed and stopped.
	}
	return status, nil
}

// checkHandshake returns the session's status, after reading the driver's key if that is still unknown.
func (t *Transport) checkHandshake(ctx context.Context, jobStatus job.Status) (status transport.Status, err error) {
	if jobStatus.State == job.Running && t.getAccess().DriverKey == nil {
		err = t.readDriverKey(ctx)
	}
	status = transport.Status{ID: t.ref.Name, State: "idle", Link: t.workspace.StudioURL(t.ref.Name)}
	if t.getAccess().DriverKey == nil {
		phase := strings.ToLower(cmp.Or(jobStatus.Detail, string(jobStatus.State)))
		status.State, status.Detail = "starting", "the job is "+phase+" (a cold start takes several minutes)"
	}
	return status, err
}

// readDriverKey pins the key in the driver's handshake message, if that exists yet.
func (t *Transport) readDriverKey(ctx context.Context) error {
	store, err := t.openStore(ctx)
	if err != nil {
		return err
	}
	handshake, err := store.readBlob(ctx, handshakeBlob, publicKeyBytes+sha256.Size)
	if err != nil || len(handshake) == 0 {
		return err
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.access.DriverKey == nil {
		t.access.DriverKey, err = verifyHandshake(handshake, t.access.PairingSecret)
	}
	return err
}

// ReadLog returns the end of the job's log, also after the job has ended.
func (t *Transport) ReadLog(ctx context.Context) (string, error) {
	var tail transport.LogTail
	err := t.jobs.OpenLog(t.ref).CopyNew(ctx, &tail)
	return strings.ReplaceAll(tail.String(), t.getAccess().PairingSecret, secret.Mask), err
}

// Stop cancels the job, and deletes its storage prefix.
func (t *Transport) Stop(ctx context.Context) error {
	if t.hasNoPrefix {
		return nil
	}
	if err := t.cancelJob(ctx); err != nil {
		return err
	}
	store, err := t.openStore(ctx)
	if err == nil {
		err = store.deleteAll(ctx)
	}
	if err != nil {
		return fmt.Errorf("its job is cancelled, but its directory %s could not be removed: %w", t.getPrefix(), err)
	}
	return nil
}

// cancelJob may miss a job that appears very late. That job finds no inbox, and exits immediately.
func (t *Transport) cancelJob(ctx context.Context) (err error) {
	if t.hasNoJob {
		return nil
	}
	for range arrivalPoll.Attempts(ctx) {
		err = t.jobs.Cancel(ctx, t.ref)
		if !t.isSubmitOutcomeUnknown || !errors.Is(err, job.ErrNotFound) {
			break
		}
	}
	if errors.Is(err, job.ErrNotFound) {
		return context.Cause(ctx)
	} else if err != nil {
		return err
	}
	for range cancelPoll.Attempts(ctx) {
		if status, err := t.jobs.GetStatus(ctx, t.ref); err != nil || status.State.IsTerminal() {
			break
		}
	}
	return context.Cause(ctx)
}
