package kernel

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"synapsekernel/internal/zmtp"
)

const (
	defaultScheme   = "hmac-sha256"
	protocolVersion = "5.3"
	// replayWindow is the minimum number of recent messages whose replay is rejected.
	replayWindow = 1 << 14
)

var hashes = map[string]func() hash.Hash{defaultScheme: sha256.New, "hmac-sha512": sha512.New}

// signer signs the kernel's own messages, and verifies those of clients.
type signer struct {
	key     []byte // empty disables signing
	hash    func() hash.Hash
	session string

	mu            sync.Mutex
	recent, older map[string]bool
}

func newSigner(config connection) *signer {
	return &signer{key: []byte(config.Key), hash: hashes[config.Scheme], session: uuid.NewString()}
}

func (s *signer) signature(parts zmtp.Frames) []byte {
	if len(s.key) == 0 {
		return nil
	}
	mac := hmac.New(s.hash, s.key)
	for _, part := range parts[headerPart:partCount] {
		mac.Write(part)
	}
	return hex.AppendEncode(nil, mac.Sum(nil))
}

func (s *signer) verify(msg *message) error {
	if len(s.key) == 0 {
		return nil
	}
	if !hmac.Equal(msg.parts[signaturePart], s.signature(msg.parts)) {
		return errors.New("its signature is invalid")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	signature := string(msg.parts[signaturePart])
	if s.recent[signature] || s.older[signature] {
		return errors.New("it replays an earlier message")
	}
	if s.recent == nil || len(s.recent) == replayWindow {
		s.older, s.recent = s.recent, map[string]bool{}
	}
	s.recent[signature] = true
	return nil
}

// compose builds a signed message. parent may be nil.
func (s *signer) compose(route zmtp.Frames, messageType string, parent *message, content any) zmtp.Frames {
	parts := zmtp.Frames{
		headerPart: mustJSON(object{
			"msg_id":   uuid.NewString(),
			"msg_type": messageType,
			"session":  s.session,
			"username": "kernel",
			"date":     time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"),
			"version":  protocolVersion,
		}),
		parentPart:   []byte("{}"),
		metadataPart: []byte("{}"),
		contentPart:  mustJSON(content),
	}
	if parent != nil {
		parts[parentPart] = parent.parts[headerPart]
	}
	parts[signaturePart] = s.signature(parts)
	return slices.Concat(route, zmtp.Frames{[]byte(delimiter)}, parts)
}

// moveToMainShell removes subshell_id from a request's header, and signs it again.
func (s *signer) moveToMainShell(msg *message) {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(msg.parts[headerPart], &fields)
	delete(fields, "subshell_id")
	msg.Subshell = ""
	msg.parts[headerPart] = mustJSON(fields)
	msg.parts[signaturePart] = s.signature(msg.parts)
}
