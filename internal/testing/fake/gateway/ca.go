package gateway

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// CA is the certificate authority of one fake process. Its private key stays in memory.
type CA struct {
	// File holds its certificate as PEM, and JavaFile as a Java trust store.
	File, JavaFile string
	Pool           *x509.CertPool

	root tls.Certificate
}

// NewCA creates a CA and writes its certificate under dir.
func NewCA(dir string) (*CA, error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Fake test CA"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}
	root, err := sign(template, nil)
	if err != nil {
		return nil, err
	}
	ca := &CA{
		File:     filepath.Join(dir, "ca.pem"),
		JavaFile: filepath.Join(dir, "ca.jks"),
		Pool:     x509.NewCertPool(),
		root:     root,
	}
	ca.Pool.AddCert(root.Leaf)
	return ca, errors.Join(writePEM(ca.File, "CERTIFICATE", root.Leaf.Raw),
		os.WriteFile(ca.JavaFile, encodeJavaTrustStore(root.Leaf.Raw), 0o600))
}

// Issue returns a server and client certificate for name, a host name or an IP address.
func (ca *CA) Issue(name string) (tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "Fake"},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if ip := net.ParseIP(name); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{name}
	}
	return sign(template, &ca.root)
}

// IssueFiles is Issue for another process: it writes the certificate and its key as PEM.
func (ca *CA) IssueFiles(name, certFile, keyFile string) error {
	issued, err := ca.Issue(name)
	if err != nil {
		return err
	}
	key, err := x509.MarshalPKCS8PrivateKey(issued.PrivateKey)
	return errors.Join(err, writePEM(certFile, "CERTIFICATE", issued.Leaf.Raw), writePEM(keyFile, "PRIVATE KEY", key))
}

// sign generates a key and its certificate, which is self-signed if parent is nil.
func sign(template *x509.Certificate, parent *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(48*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

func writePEM(path, kind string, der []byte) error {
	return os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
}

// encodeJavaTrustStore encodes a JKS file with one trusted certificate and an empty password. This avoids starting a
// JVM for keytool.
func encodeJavaTrustStore(der []byte) []byte {
	const magic, version, entries, trustedCertificate = uint32(0xFEEDFEED), uint32(2), uint32(1), uint32(2)
	const alias, format = "ca", "X.509"
	var store bytes.Buffer
	for _, field := range []any{
		magic, version, entries, trustedCertificate, uint16(len(alias)), []byte(alias), time.Now().UnixMilli(),
		uint16(len(format)), []byte(format), uint32(len(der)), der,
	} {
		_ = binary.Write(&store, binary.BigEndian, field) // Fixed-size values into a buffer cannot fail.
	}
	digest := sha1.Sum(append([]byte("Mighty Aphrodite"), store.Bytes()...))
	return append(store.Bytes(), digest[:]...)
}
