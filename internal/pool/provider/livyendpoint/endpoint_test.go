package livyendpoint

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"synapsekernel/internal/cloud/auth"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/rest"
	"synapsekernel/internal/testing/pooltest"
	"synapsekernel/livy"
)

func newEndpoint(t *testing.T, directory string, keys Keys) *Endpoint {
	t.Helper()
	target := &pool.Pool{Config: pool.Config{Path: filepath.Join(directory, "config.toml")}}
	endpoint := &Endpoint{Pool: target, Dialect: livy.Apache}
	if err := endpoint.Configure(keys); err != nil {
		t.Fatal(err)
	}
	return endpoint
}

func TestConfigureNormalizesTheURL(t *testing.T) {
	t.Parallel()
	for _, url := range []string{" https://Livy.Example.com/a/sessions/ ", "HTTPS://livy.example.com/a/ui"} {
		if normalized := newEndpoint(t, "", Keys{URL: url}).Pool.URL; normalized != "https://livy.example.com/a" {
			t.Errorf("%q: got %q", url, normalized)
		}
	}
}

func TestConfigureRejectsInvalidKeys(t *testing.T) {
	t.Parallel()
	const url = "https://livy.example.com"
	for expected, keys := range map[string]Keys{
		"needs a url":                      {},
		"looks like https://":              {URL: "livy:8998"},
		"must not hold a user or password": {URL: "https://u:hunter2@example.com"},
		"no query":                         {URL: url + "?key=hunter2"},
		"key_file needs cert_file":         {URL: url, KeyFile: "key.pem"},
		"HTTPS_PROXY":                      {URL: url, Proxy: "http://u:hunter2@proxy"},
		"headers_env":                      {URL: url, Headers: map[string]string{"Authorization": "hunter2"}},
		"not a valid HTTP header":          {URL: url, HeadersEnv: map[string]string{"a b": "C"}},
	} {
		pooltest.AssertError(t, (&Endpoint{Pool: new(pool.Pool)}).Configure(keys), expected)
	}
}

// Connect sends no request, so these hosts are never contacted.
func TestConnectRequiresTLSForCredentialsOffLoopback(t *testing.T) {
	t.Parallel()
	const remote = "http://livy.example.com"
	headers := map[string]string{"Key": "VARIABLE"}
	for _, test := range []struct {
		keys                    Keys
		hasCloudAuth, isAllowed bool
	}{
		{Keys{URL: remote}, false, true},
		{Keys{URL: remote}, true, false},
		{Keys{URL: remote, HeadersEnv: headers}, false, false},
		{Keys{URL: remote, HeadersEnv: headers, AllowHTTP: true}, false, true},
		{Keys{URL: "http://localhost", HeadersEnv: headers}, false, true},
		{Keys{URL: "http://localhost", HeadersEnv: headers, Proxy: "http://proxy.example.com"}, false, false},
	} {
		endpoint := newEndpoint(t, "", test.keys)
		if test.hasCloudAuth {
			endpoint.Authenticate = func(context.Context) (string, rest.Authorizer, error) {
				return remote, auth.Static{}, nil
			}
		}
		if _, err := endpoint.Connect(t.Context()); !test.isAllowed {
			pooltest.AssertError(t, err, "allow_http = true")
		} else if err != nil {
			t.Errorf("%+v: %v", test.keys, err)
		}
	}
}

func TestConnectCachesTheClientButNotAnError(t *testing.T) {
	t.Parallel()
	endpoint := newEndpoint(t, "", Keys{URL: "http://localhost"})
	errs := []error{context.Canceled, nil}
	endpoint.Authenticate = func(context.Context) (string, rest.Authorizer, error) {
		err := errs[0]
		errs = errs[1:]
		return endpoint.Pool.URL, nil, err
	}
	_, err := endpoint.Connect(t.Context())
	pooltest.AssertError(t, err, "canceled")
	first, _ := endpoint.Connect(t.Context())
	if second, err := endpoint.Connect(t.Context()); first == nil || second != first {
		t.Errorf("got clients %p and %p, %v", first, second, err)
	}
}

func TestCheckConnectionUsesAPrivateCAAndAClientCertificate(t *testing.T) {
	t.Parallel()
	server := pooltest.NewLivyServer(t)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	// The server's self-signed certificate is also the CA and the client certificate.
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	directory := t.TempDir()
	for name, block := range map[string]*pem.Block{
		"cert.pem": {Type: "CERTIFICATE", Bytes: server.Certificate().Raw},
		"key.pem":  {Type: "PRIVATE KEY", Bytes: key},
	} {
		pooltest.WriteFile(t, filepath.Join(directory, name), string(pem.EncodeToMemory(block)))
	}
	check := func(keys Keys) error {
		keys.URL = server.URL
		_, err := newEndpoint(t, directory, keys).CheckConnection(t.Context())
		return err
	}
	pooltest.AssertError(t, check(Keys{}), "ca_file")
	pooltest.AssertError(t, check(Keys{CAFile: "key.pem"}), "no PEM certificate")
	pooltest.AssertError(t, check(Keys{CAFile: "cert.pem"}), "cert_file and key_file")
	pooltest.AssertError(t, check(Keys{CertFile: "cert.pem"}), "unencrypted PEM")
	if err := check(Keys{CAFile: "cert.pem", CertFile: "cert.pem", KeyFile: "key.pem"}); err != nil {
		t.Fatal(err)
	}
	if len((<-server.Requests).TLS.PeerCertificates) != 1 {
		t.Error("the server received no client certificate")
	}
}

func TestCheckConnectionUsesTheProxy(t *testing.T) {
	t.Parallel()
	proxy := pooltest.NewLivyServer(t)
	proxy.Start()
	origin := httptest.NewServer(nil)
	defer origin.Close()
	if _, err := newEndpoint(t, "", Keys{URL: origin.URL, Proxy: proxy.URL}).CheckConnection(t.Context()); err != nil {
		t.Fatal(err)
	}
	if url := (<-proxy.Requests).URL; "http://"+url.Host != origin.URL {
		t.Errorf("the proxy received a request for %s", url)
	}
}
