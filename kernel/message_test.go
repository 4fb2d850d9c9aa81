package kernel

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"synapsekernel/internal/zmtp"
)

func TestMain(msg *testing.M) { goleak.VerifyTestMain(msg) }

func newTestSigner(key string) *signer {
	return newSigner(connection{Key: key, Scheme: defaultScheme})
}

func mustDecode(t *testing.T, frames zmtp.Frames) *message {
	t.Helper()
	msg, err := decode(frames)
	if err != nil {
		t.Fatal(err)
	}
	return msg
}

func TestVerifyAcceptsOnlyAuthenticMessages(t *testing.T) {
	signer := newTestSigner("key")
	frames := signer.compose(nil, "execute_request", nil, object{"code": "1"})
	for part := range partCount {
		changed := slices.Clone(frames)
		changed[1+part] = append(bytes.Clone(changed[1+part]), ' ')
		if signer.verify(mustDecode(t, changed)) == nil {
			t.Errorf("a change to part %d passed", part)
		}
	}
	if newTestSigner("other").verify(mustDecode(t, frames)) == nil {
		t.Error("another key passed")
	}
	if err := signer.verify(mustDecode(t, frames)); err != nil {
		t.Error(err)
	}
	if signer.verify(mustDecode(t, frames)) == nil {
		t.Error("a replay passed")
	}
}

func TestEmptyKeyDisablesSigning(t *testing.T) {
	signer := newTestSigner("")
	for range 2 {
		msg := mustDecode(t, signer.compose(nil, "status", nil, object{}))
		if err := signer.verify(msg); err != nil || len(msg.parts[signaturePart]) > 0 {
			t.Errorf("signature %q: %v", msg.parts[signaturePart], err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	separator := []byte{0}
	const header = `{"msg_id":"1","msg_type":"a_request","subshell_id":"s"}`
	f.Add([]byte("route\x00<IDS|MSG>\x00\x00" + header + "\x00{}\x00{}\x00{}\x00buffer"))
	f.Add([]byte("<IDS|MSG>\x00\x00null\x00\x00\x00"))
	f.Add([]byte("<IDS|MSG>"))
	f.Fuzz(func(t *testing.T, input []byte) {
		msg, err := decode(bytes.Split(input, separator))
		if err != nil {
			return
		}
		signer := newTestSigner("key")
		if signer.verify(msg) == nil {
			t.Fatal("an unsigned message passed")
		}
		if reply := mustDecode(t, signer.compose(msg.route, "reply", msg, object{})); reply.parent() != msg.header {
			t.Fatalf("the reply to %+v has the parent %+v", msg.header, reply.parent())
		}
		signer.moveToMainShell(msg)
		if err := signer.verify(mustDecode(t, msg.frames)); err != nil {
			t.Fatal(err)
		}
	})
}

func TestRunRejectsInvalidConnectionFiles(t *testing.T) {
	for content, expected := range map[string]string{
		`{"curve_secretkey": "secret"}`:    "CurveZMQ",
		`{"transport": "udp"}`:             `"udp"; use tcp or ipc`,
		`{"signature_scheme": "hmac-md5"}`: `"hmac-md5"; use hmac-sha256`,
		`{"shell_port": 1}`:                "must set shell_port, control_port",
		`[`:                                "not a Jupyter connection file",
	} {
		path := filepath.Join(t.TempDir(), "connection.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		err := Run(t.Context(), Options{ConnectionFile: path})
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", content, err, expected)
		}
	}
}

func TestPendingRequestsNeedBothTheReplyAndTheIdleStatus(t *testing.T) {
	pending := pendingRequests{byID: map[string]*request{}}
	for _, id := range []string{"reply first", "idle first", "running", "waiting"} {
		pending.add(&request{message: &message{ID: id, Type: "execute_request"}})
	}
	pending.recordReply("reply first")
	pending.recordStatus(header{ID: "reply first"}, nil, "idle")
	pending.recordStatus(header{ID: "idle first"}, nil, "idle")
	pending.recordReply("idle first")
	pending.recordStatus(header{ID: "running"}, nil, "busy")
	pending.recordStatus(header{ID: "comm", Type: "comm_msg"}, nil, "busy")
	if cell := pending.findRunningCell(); cell == nil || cell.ID != "running" {
		t.Errorf("got the running cell %+v", cell)
	}
	var ids []string
	for _, request := range pending.drain() {
		ids = append(ids, request.ID)
	}
	if !slices.Equal(ids, []string{"running", "waiting", "comm"}) || len(pending.byID) > 0 {
		t.Errorf("drained %q, and %d remain", ids, len(pending.byID))
	}
}
