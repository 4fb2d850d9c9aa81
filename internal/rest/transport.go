package rest

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"

	"synapsekernel/internal/debuglog"
)

// TransportOptions configures the connections to a server. The zero value uses the system's CAs and HTTPS_PROXY.
type TransportOptions struct {
	// CAFile contains CAs to trust in addition to the system's.
	CAFile string
	// CertFile and KeyFile are a client certificate. KeyFile may be empty if CertFile contains both.
	CertFile, KeyFile string
	Proxy             string
	// Uncompressed disables gzip, which on loopback costs more time than it saves.
	Uncompressed bool
}

// SharedClient returns the HTTP client with default options, which all services share.
var SharedClient = sync.OnceValue(func() *http.Client {
	return &http.Client{Transport: debuglog.NewTransport(newTransport())}
})

func newTransport() *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// Enough for a parallel transfer to keep all its connections.
	transport.MaxIdleConnsPerHost = 64
	transport.WriteBufferSize, transport.ReadBufferSize = 1<<15, 1<<15
	// HTTP/2 would send each retry over the same broken connection.
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetHTTP1(true)
	transport.TLSClientConfig = &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	return transport
}

// NewClient returns an HTTP client with these options.
func (o TransportOptions) NewClient() (*http.Client, error) {
	transport := newTransport()
	transport.DisableCompression = o.Uncompressed
	if o.CAFile != "" {
		roots, err := loadRootCAs(o.CAFile)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig.RootCAs = roots
	}
	if o.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(o.CertFile, cmp.Or(o.KeyFile, o.CertFile))
		if err != nil {
			return nil, fmt.Errorf("the certificate %s and its key must be unencrypted PEM: %w", o.CertFile, err)
		}
		transport.TLSClientConfig.Certificates = []tls.Certificate{certificate}
	}
	if o.Proxy != "" {
		proxy, err := url.Parse(o.Proxy)
		if err != nil || proxy.Host == "" {
			return nil, errors.New("the proxy must be a URL, such as http://proxy.example.com:3128")
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	return &http.Client{Transport: debuglog.NewTransport(transport)}, nil
}

func loadRootCAs(file string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("reading the CA file: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s contains no PEM certificate", file)
	}
	return roots, nil
}

// IsLoopback reports whether host, with or without a port, is this machine.
func IsLoopback(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.EqualFold(host, "localhost") || net.ParseIP(strings.Trim(host, "[]")).IsLoopback()
}
