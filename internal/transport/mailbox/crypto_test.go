package mailbox

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/hpke"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parseEnvelope(line []byte) (signed envelope) {
	_, text, _ := bytes.Cut(line, []byte(" "))
	must(0, json.Unmarshal(text, &signed))
	return signed
}

// sealEcho decrypts a request as a driver would, and returns an encrypted reply with the same text.
func sealEcho(signed envelope, driverKey hpke.PrivateKey) []byte {
	label := []byte(domainLabel)
	recipient := must(hpke.NewRecipient(signed.Key, driverKey, hpke.HKDFSHA256(), hpke.AES128GCM(), label))
	gcm := must(cipher.NewGCM(must(aes.NewCipher(must(recipient.Export("response key", keyBytes))))))
	nonce := must(recipient.Export("response nonce", nonceBytes))
	return gcm.Seal(nil, nonce, must(recipient.Open(nil, signed.Ciphertext)), nil)
}

func newHandshake(key []byte, pairingSecret string) []byte {
	mac := hmac.New(sha256.New, []byte(pairingSecret))
	mac.Write(append([]byte(domainLabel), key...))
	return mac.Sum(slices.Clone(key))
}

func TestOpenReplyAcceptsOnlyTheIntactReplyToItsRequest(t *testing.T) {
	t.Parallel()
	signer := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	driverKey := must(hpke.DHKEM(ecdh.P256()).GenerateKey())
	first := must(sealRequest([]byte("same"), "kernel", 1, signer, driverKey.PublicKey().Bytes()))
	second := must(sealRequest([]byte("same"), "kernel", 1, signer, driverKey.PublicKey().Bytes()))
	reply := sealEcho(parseEnvelope(first.line), driverKey)

	if text, err := first.openReply(slices.Clone(reply)); string(text) != "same" {
		t.Fatalf("openReply() = %q, %v", text, err)
	}
	if _, err := second.openReply(slices.Clone(reply)); err == nil {
		t.Error("the reply to another request was accepted")
	}
	for index := range reply {
		altered := slices.Clone(reply)
		altered[index] ^= 1
		if _, err := first.openReply(altered); err == nil {
			t.Errorf("a reply with byte %d altered was accepted", index)
		}
		if _, err := first.openReply(slices.Clone(reply[:index])); err == nil {
			t.Errorf("a reply truncated to %d bytes was accepted", index)
		}
	}
}

func TestVerifyHandshakeRequiresThePairingSecret(t *testing.T) {
	t.Parallel()
	key := bytes.Repeat([]byte{4}, publicKeyBytes)
	handshake := newHandshake(key, "secret")
	if actual, err := verifyHandshake(handshake, "secret"); !bytes.Equal(actual, key) {
		t.Fatalf("verifyHandshake() = %x, %v", actual, err)
	}
	for _, invalid := range [][]byte{
		newHandshake(key, "another secret"), key, handshake[:1], handshake[:len(handshake)-1],
		append([]byte{5}, handshake[1:]...),
	} {
		if _, err := verifyHandshake(invalid, "secret"); !errors.Is(err, errInvalidHandshake) {
			t.Errorf("the handshake %x was accepted", invalid)
		}
	}
}
