package mailbox

import (
	"bytes"
	"context"
	"crypto/ecdh"
	"crypto/hpke"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"synapsekernel/internal/cloud/azureml"
	"synapsekernel/internal/job"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/sessionstore"
	"synapsekernel/internal/transport"
	"synapsekernel/session"
)

var _ session.StateMarshaler = (*Transport)(nil)

const prefix = "synapse-kernel-sessions/etl_1"

// mockWorkspace is a storage container, a job back end, and a driver that echoes each request.
type mockWorkspace struct {
	job.Backend
	driverKey hpke.PrivateKey

	mutex sync.Mutex
	blobs map[string][]byte
	// failures are the statuses of the next storage responses.
	failures []int
	// corruptCount is the number of upcoming replies to corrupt.
	corruptCount int
	handshake    []byte
	submitErr    error
	// visibleAt is when the job appears, or zero if there is none.
	visibleAt time.Time
	state     job.State
}

func (m *mockWorkspace) update(change func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	change()
}

func (m *mockWorkspace) Do(r *http.Request) (*http.Response, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	w, path := httptest.NewRecorder(), strings.TrimPrefix(r.URL.Path, "/container/")
	content, exists := m.blobs[path]
	switch {
	case len(m.failures) > 0:
		w.WriteHeader(m.failures[0])
		m.failures = m.failures[1:]
	case r.URL.Query().Get("comp") == "list":
		fmt.Fprint(w, "<EnumerationResults><Blobs>")
		for name := range m.blobs {
			fmt.Fprintf(w, "<Blob><Name>%s</Name></Blob>", name)
		}
		fmt.Fprint(w, "</Blobs></EnumerationResults>")
	case r.Method == http.MethodPut:
		m.blobs[path] = nil
		if r.Body != nil {
			m.blobs[path] = must(io.ReadAll(r.Body))
		}
		if path == prefix+"/"+inboxBlob && m.state == job.Running {
			m.serveInbox(m.blobs[path])
		}
		w.WriteHeader(http.StatusCreated)
	case !exists:
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodDelete:
		delete(m.blobs, path)
		w.WriteHeader(http.StatusAccepted)
	default:
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		must(w.Write(content))
	}
	response := w.Result()
	response.Request = r
	return response, r.Context().Err()
}

func (m *mockWorkspace) serveInbox(content []byte) {
	for line := range bytes.Lines(bytes.TrimSpace(content)) {
		signed := parseEnvelope(line)
		name := fmt.Sprintf("%s-%d", signed.Sender, signed.Number)
		if signed.Size > 0 {
			signed.Ciphertext = m.blobs[prefix+"/request-"+name]
		}
		reply := sealEcho(signed, m.driverKey)
		if m.corruptCount > 0 {
			m.corruptCount--
			reply[0] ^= 1
		}
		m.blobs[prefix+"/reply-"+name] = reply
	}
}

func (m *mockWorkspace) Submit(context.Context, job.Run) (job.Ref, error) {
	m.update(func() {
		m.visibleAt, m.blobs[prefix+"/"+handshakeBlob] = time.Now(), m.handshake
		if m.submitErr != nil {
			m.visibleAt = m.visibleAt.Add(2 * time.Second)
		}
	})
	return job.Ref{}, m.submitErr
}

func (m *mockWorkspace) GetStatus(context.Context, job.Ref) (job.Status, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.visibleAt.IsZero() || time.Now().Before(m.visibleAt) {
		return job.Status{}, job.ErrNotFound
	}
	if m.state == job.Running && time.Since(m.visibleAt) < 3*time.Minute {
		return job.Status{State: job.Queued}, nil
	}
	return job.Status{State: m.state}, nil
}

func (m *mockWorkspace) Cancel(ctx context.Context, ref job.Ref) error {
	_, err := m.GetStatus(ctx, ref)
	if err == nil {
		m.update(func() { m.state = job.Canceled })
	}
	return err
}

func (m *mockWorkspace) OpenLog(job.Ref) job.LogReader { return m }

func (m *mockWorkspace) CopyNew(_ context.Context, w io.Writer) error {
	_, err := io.WriteString(w, "java.lang.OutOfMemoryError\n")
	return err
}

type fixture struct {
	*Transport
	mock *mockWorkspace
}

func runWithWorkspace(t *testing.T, test func(*testing.T, fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		driverKey := must(hpke.DHKEM(ecdh.P256()).GenerateKey())
		mock := &mockWorkspace{driverKey: driverKey, blobs: map[string][]byte{}, state: job.Running}
		mailbox := must(Open(Config{Name: "etl.1", Workspace: &azureml.Client{}, Jobs: mock}, must(generateState())))
		mock.handshake = newHandshake(driverKey.PublicKey().Bytes(), mailbox.access.PairingSecret)
		options := &container.ClientOptions{Transport: mock, Retry: policy.RetryOptions{MaxRetries: -1}}
		client := must(container.NewClientWithNoCredential("https://storage.test/container", options))
		mailbox.store = &blobStore{client, mailbox.getPrefix()}
		must(0, mailbox.defineJob(JobSettings{}))
		test(t, fixture{mailbox, mock})
	})
}

func (f fixture) start(ctx context.Context) error {
	return f.Start(ctx, protocol.HelperSettings{}, func(transport.Status) {})
}

func (f fixture) checkStop(t *testing.T, expected job.State) {
	t.Helper()
	synctest.Wait()
	if err := f.Stop(t.Context()); err != nil || len(f.mock.blobs) > 0 || f.mock.state != expected {
		t.Errorf("Stop() = %v, with %d blobs left and the job %s", err, len(f.mock.blobs), f.mock.state)
	}
}

func TestExchangeDeliversInlineAndAttachedRequestsConcurrently(t *testing.T) {
	t.Parallel()
	runWithWorkspace(t, func(t *testing.T, f fixture) {
		must(0, f.start(t.Context()))
		var exchanges sync.WaitGroup
		for _, size := range []int{1, 100, 10 * maxInlineBytes} {
			exchanges.Go(func() {
				request := bytes.Repeat([]byte("x"), size)
				reply, err := f.Exchange(t.Context(), request, transport.NewPollSchedule(false))
				if !bytes.Equal(reply, request) {
					t.Errorf("Exchange() of %d bytes = %d bytes, %v", size, len(reply), err)
				}
			})
		}
		exchanges.Wait()
		synctest.Wait()
		if len(f.mock.blobs) != 3 {
			t.Errorf("%d blobs remain; expected the directory marker, the inbox and the handshake", len(f.mock.blobs))
		}
		f.checkStop(t, job.Canceled)
	})
}

func TestExchangeRepeatsARequestAtDoublingIntervals(t *testing.T) {
	t.Parallel()
	runWithWorkspace(t, func(t *testing.T, f fixture) {
		must(0, f.start(t.Context()))
		f.mock.corruptCount = 2
		start := time.Now()
		err := f.Send(t.Context(), []byte("request"))
		if elapsed := time.Since(start); err != nil || elapsed.Truncate(time.Second) != 18*time.Second {
			t.Errorf("Send() = %v after %v; expected 6 s and 12 s timeouts", err, elapsed)
		}
	})
}

func TestExchangeRetriesOnlyTransientStorageErrors(t *testing.T) {
	t.Parallel()
	runWithWorkspace(t, func(t *testing.T, f fixture) {
		must(0, f.start(t.Context()))
		for status, isTransient := range map[int]bool{503: true, 429: true, 403: false} {
			f.mock.update(func() { f.mock.failures = []int{status} })
			if err := f.Send(t.Context(), []byte("request")); (err == nil) != isTransient {
				t.Errorf("Send() after status %d = %v", status, err)
			}
			synctest.Wait()
		}
	})
}

func TestExchangeReportsTheEndOfTheJob(t *testing.T) {
	t.Parallel()
	runWithWorkspace(t, func(t *testing.T, f fixture) {
		must(0, f.start(t.Context()))
		f.mock.state = job.Failed
		if _, ok := errors.AsType[*transport.TerminatedError](f.Send(t.Context(), []byte("request"))); !ok {
			t.Error("Send() did not return a TerminatedError")
		}
	})
}

func TestStopCleansUpAfterAFailedStart(t *testing.T) {
	t.Parallel()
	for expected, configure := range map[string]func(*mockWorkspace){
		"is not the driver's":         func(m *mockWorkspace) { m.handshake[0] ^= 1 },
		"OutOfMemoryError":            func(m *mockWorkspace) { m.state = job.Failed },
		"deadline exceeded":           func(m *mockWorkspace) { m.handshake = nil },
		job.ErrOutcomeUnknown.Error(): func(m *mockWorkspace) { m.submitErr = job.ErrOutcomeUnknown },
	} {
		runWithWorkspace(t, func(t *testing.T, f fixture) {
			configure(f.mock)
			ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
			defer cancel()
			if err := f.start(ctx); !strings.Contains(fmt.Sprint(err), expected) {
				t.Errorf("Start() = %v; expected %q", err, expected)
			}
			f.checkStop(t, job.Canceled)
		})
	}
}

func TestStartSubmitsNoJobWithoutAccessToStorage(t *testing.T) {
	t.Parallel()
	runWithWorkspace(t, func(t *testing.T, f fixture) {
		f.mock.failures = []int{403, 403}
		if err := f.start(t.Context()); err == nil || !f.mock.visibleAt.IsZero() {
			t.Errorf("Start() = %v, and the job appeared at %v", err, f.mock.visibleAt)
		}
		f.checkStop(t, job.Running)
	})
}

func TestDefineJobLeavesTheCallersConfUnchanged(t *testing.T) {
	t.Parallel()
	mailbox := must(Open(Config{}, must(generateState())))
	conf := map[string]string{"spark.a": "1"}
	must(0, mailbox.defineJob(JobSettings{Conf: conf}))
	if !maps.Equal(conf, map[string]string{"spark.a": "1"}) || len(mailbox.sparkJob.Conf) != 3 {
		t.Errorf("the caller's conf is %v, and the job's is %v", conf, mailbox.sparkJob.Conf)
	}
}

func TestOpenRestoresTheStateInAReleasedRecord(t *testing.T) {
	t.Parallel()
	record := must(sessionstore.Store{Directory: "../../sessionstore/testdata"}.Get("adhoc"))
	var expected bytes.Buffer
	must(0, json.Compact(&expected, record.TransportState))
	if actual := must(Open(Config{}, record.TransportState)).MarshalState(); string(actual) != expected.String() {
		t.Errorf("MarshalState() = %s; expected %s", actual, &expected)
	}
	for _, invalid := range []string{"", "{}"} {
		_, err := Open(Config{Name: "adhoc"}, []byte(invalid))
		if !strings.Contains(fmt.Sprint(err), "cancel the job") {
			t.Errorf("Open(%q) = %v", invalid, err)
		}
	}
}

func TestAddRequestRetainsPendingRequestsAndVariesTheSize(t *testing.T) {
	t.Parallel()
	var inbox inbox
	pending := &sealedRequest{line: []byte("pending\n")}
	sizes := map[int]bool{len(inbox.addRequest(pending)): true}
	for version := 1; version < inboxSizeCycle; version++ {
		request := &sealedRequest{line: []byte(strings.Repeat("x", 100-version%3) + "\n")}
		content := inbox.addRequest(request)
		inbox.removeRequest(request)
		if len(bytes.Fields(content)) != 2 || !bytes.HasPrefix(content, pending.line) || sizes[len(content)] {
			t.Fatalf("version %d is %q, after the sizes %v", version, content, sizes)
		}
		sizes[len(content)] = true
	}
}
