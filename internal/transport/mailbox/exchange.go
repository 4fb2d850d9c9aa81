package mailbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"synapsekernel/internal/notice"
	"synapsekernel/internal/rest"
	"synapsekernel/internal/retry"
	"synapsekernel/internal/transport"
)

const (
	inboxBlob, handshakeBlob = "inbox", "driver"

	maxRequestBytes, maxReplyBytes = 8 << 20, 16 << 20
	maxReplyHeaderBytes            = 1 << 10
	pollTimeout                    = 3 * time.Second
	// An attempt's deadline, which includes its transfers, is a multiple of its reply timeout plus a time per byte.
	deadlineFactor = 10
	maxTimePerByte = time.Second / (32 << 10)
	// auxiliaryTimeout limits the status check and the cleanup that follow an attempt.
	auxiliaryTimeout = 10 * time.Second
	// The driver needs several storage requests for a reply, and more frequent polls would only compete with them.
	minPollInterval = 20 * time.Millisecond
	// inboxSizeCycle is the number of consecutive inbox versions that have distinct sizes.
	inboxSizeCycle = 64
)

var (
	replyTimeouts   = retry.Backoff{Initial: pollTimeout + 3*time.Second, Factor: 2, Max: 2 * time.Minute}
	errReplyTimeout = errors.New("the driver has not replied")
)

// Limits are large, since an exchange of any size costs the driver dozens of storage requests.
func (t *Transport) Limits() transport.Limits {
	return transport.Limits{
		RequestBytes: maxRequestBytes, ReplyBytes: maxReplyBytes,
		PollTimeout: pollTimeout, BatchWindow: 2 * time.Second, KeepAliveInterval: time.Minute,
	}
}

func (t *Transport) Send(ctx context.Context, request []byte) error {
	_, err := t.Exchange(ctx, request, transport.NewPollSchedule(false))
	return err
}

// Exchange repeats request, in a new envelope, for as long as the job runs: either message may be deleted or corrupted.
func (t *Transport) Exchange(ctx context.Context, request []byte, schedule *transport.PollSchedule) ([]byte, error) {
	isRetrying := false
	for attempt := 0; ; attempt++ {
		reply, err := t.attemptExchange(ctx, request, schedule, replyTimeouts.Delay(attempt))
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case rest.IsTransient(err):
			isRetrying = true
			notice.Report(ctx, notice.Retrying, "Retrying, because the workspace's storage does not respond: %s", err)
			_ = retry.Sleep(ctx, time.Second) // The next attempt reports a cancellation.
		case !errors.Is(err, errReplyTimeout):
			if isRetrying && err == nil {
				notice.Report(ctx, notice.Recovered, "The workspace's storage responds again.")
			}
			return reply, err
		}
		slog.DebugContext(ctx, "repeating a mailbox request", "attempt", attempt, "error", err)
		statusContext, cancel := context.WithTimeout(ctx, auxiliaryTimeout)
		_, err = t.GetStatus(statusContext)
		cancel()
		if _, ok := errors.AsType[*transport.TerminatedError](err); ok {
			return nil, err
		}
	}
}

func (t *Transport) attemptExchange(
	ctx context.Context, request []byte, schedule *transport.PollSchedule, replyTimeout time.Duration,
) ([]byte, error) {
	timeout := deadlineFactor*replyTimeout + time.Duration(len(request))*maxTimePerByte
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errReplyTimeout)
	defer cancel()
	store, err := t.openStore(ctx)
	if err != nil {
		return nil, err
	}
	sealed, err := sealRequest(request, t.sender, t.requestCount.Add(1), t.signer, t.getAccess().DriverKey)
	if err != nil {
		return nil, err
	}
	defer t.cleanUpRequest(ctx, store, sealed)
	err = schedule.Wait(ctx)
	if err == nil && sealed.attachment != nil {
		err = store.writeBlob(ctx, "request-"+sealed.name, sealed.attachment)
	}
	if err == nil {
		err = t.inbox.postRequest(ctx, store, sealed)
	}
	for deadline := time.Now().Add(replyTimeout); err == nil && time.Now().Before(deadline); {
		var ciphertext []byte
		err = cmp.Or(retry.Sleep(ctx, minPollInterval), schedule.Wait(ctx))
		if err == nil {
			ciphertext, err = store.readBlob(ctx, "reply-"+sealed.name, maxReplyHeaderBytes+maxReplyBytes+tagBytes)
		}
		if reply, openErr := sealed.openReply(ciphertext); openErr == nil {
			return reply, nil
		}
	}
	return nil, cmp.Or(err, errReplyTimeout)
}

// cleanUpRequest deletes the request's blobs in the background. Stop deletes any that remain.
func (t *Transport) cleanUpRequest(ctx context.Context, store *blobStore, request *sealedRequest) {
	t.inbox.removeRequest(request)
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), auxiliaryTimeout)
		defer cancel()
		_ = store.deletePath(ctx, store.prefix+"/reply-"+request.name)
		if request.attachment != nil {
			_ = store.deletePath(ctx, store.prefix+"/request-"+request.name)
		}
	}()
}

// inbox is the one blob that the driver polls. It has a line for each request that awaits its reply.
type inbox struct {
	// uploadLock prevents an older version from replacing a newer one.
	uploadLock *semaphore.Weighted

	mutex   sync.Mutex
	pending []*sealedRequest
	version int
}

func (i *inbox) postRequest(ctx context.Context, store *blobStore, request *sealedRequest) error {
	if i.uploadLock.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer i.uploadLock.Release(1)
	return store.writeBlob(ctx, inboxBlob, i.addRequest(request))
}

// addRequest returns the blob's next version. Hadoop's modification times have a resolution of one second, so blank
// lines pad each version to a size that differs from those just before it.
func (i *inbox) addRequest(request *sealedRequest) []byte {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.pending = append(i.pending, request)
	i.version++
	var content []byte
	for _, pending := range i.pending {
		content = append(content, pending.line...)
	}
	padding := (inboxSizeCycle + i.version - len(content)%inboxSizeCycle) % inboxSizeCycle
	return append(content, bytes.Repeat([]byte("\n"), padding)...)
}

func (i *inbox) removeRequest(request *sealedRequest) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.pending = slices.DeleteFunc(i.pending, func(pending *sealedRequest) bool { return pending == request })
}
