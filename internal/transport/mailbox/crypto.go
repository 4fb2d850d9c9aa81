package mailbox

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/hmac"
	"crypto/hpke"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
)

const (
	// domainLabel separates these signatures, MACs and keys from those of any other protocol.
	domainLabel    = "synapse-kernel mailbox 1"
	publicKeyBytes = 65
	// A larger request has its own blob, since the inbox is rewritten for every request.
	maxInlineBytes = 8 << 10

	keyBytes, nonceBytes, tagBytes = 16, 12, 16
)

var errInvalidHandshake = errors.New("the key in the session's directory is not the driver's, so nothing was sent " +
	"to it. Someone who can write to the workspace's storage has changed it")

// generateState returns the initial state of a session: a new signing key and pairing secret.
func generateState() (json.RawMessage, error) {
	key, err := ecdh.P256().GenerateKey(rand.Reader) // ECDSA uses the same encoding of the scalar.
	if err != nil {
		return nil, err
	}
	return json.Marshal(access{SigningKey: key.Bytes(), PairingSecret: rand.Text()})
}

// verifyHandshake returns the public key in handshake, if its MAC was made with pairingSecret.
func verifyHandshake(handshake []byte, pairingSecret string) ([]byte, error) {
	key := handshake[:min(len(handshake), publicKeyBytes)]
	mac := hmac.New(sha256.New, []byte(pairingSecret))
	mac.Write(append([]byte(domainLabel), key...))
	if !hmac.Equal(mac.Sum(nil), handshake[len(key):]) {
		return nil, errInvalidHandshake
	}
	return key, nil
}

// envelope is the signed part of a request. It has the ciphertext, or else the size and hash of its blob.
type envelope struct {
	Sender     string `json:"sender"`
	Number     int64  `json:"number"`
	Key        []byte `json:"key"`
	Ciphertext []byte `json:"sealed,omitempty"`
	Size       int    `json:"size,omitempty"`
	SHA256     []byte `json:"sha256,omitempty"`
}

// sealedRequest is an encrypted and signed request, with the key to its reply.
type sealedRequest struct {
	name string
	// line goes in the inbox, and attachment, if there is one, in its own blob.
	line, attachment []byte
	replyCipher      cipher.AEAD
	replyNonce       []byte
}

// sealRequest encrypts plaintext to driverKey with HPKE (RFC 9180), and signs the result.
func sealRequest(
	plaintext []byte, sender string, number int64, signer *ecdsa.PrivateKey, driverKey []byte,
) (*sealedRequest, error) {
	recipient, err := hpke.DHKEM(ecdh.P256()).NewPublicKey(driverKey)
	if err != nil {
		return nil, err
	}
	key, hpkeContext, err := hpke.NewSender(recipient, hpke.HKDFSHA256(), hpke.AES128GCM(), []byte(domainLabel))
	if err != nil {
		return nil, err
	}
	ciphertext, err := hpkeContext.Seal(nil, plaintext)
	if err != nil {
		return nil, err
	}
	request := &sealedRequest{name: fmt.Sprintf("%s-%d", sender, number)}
	signed := envelope{Sender: sender, Number: number, Key: key, Ciphertext: ciphertext}
	if len(ciphertext) > maxInlineBytes {
		digest := sha256.Sum256(ciphertext)
		request.attachment, signed.Ciphertext, signed.Size, signed.SHA256 = ciphertext, nil, len(ciphertext), digest[:]
	}
	text, _ := json.Marshal(signed) // Strings, numbers and bytes always marshal.
	digest := sha256.Sum256(append([]byte(domainLabel), text...))
	signature, err := ecdsa.SignASN1(rand.Reader, signer, digest[:])
	request.line = fmt.Appendf(nil, "%s %s\n", base64.StdEncoding.EncodeToString(signature), text)
	return request, errors.Join(err, request.deriveReplyKey(hpkeContext))
}

// deriveReplyKey follows section 9.8 of RFC 9180, which binds a reply to this request alone.
func (r *sealedRequest) deriveReplyKey(hpkeContext *hpke.Sender) error {
	key, keyErr := hpkeContext.Export("response key", keyBytes)
	nonce, nonceErr := hpkeContext.Export("response nonce", nonceBytes)
	block, err := aes.NewCipher(key)
	if err := errors.Join(keyErr, nonceErr, err); err != nil {
		return err
	}
	r.replyNonce = nonce
	r.replyCipher, err = cipher.NewGCM(block)
	return err
}

// openReply decrypts ciphertext in place.
func (r *sealedRequest) openReply(ciphertext []byte) ([]byte, error) {
	return r.replyCipher.Open(ciphertext[:0], r.replyNonce, ciphertext, nil)
}
