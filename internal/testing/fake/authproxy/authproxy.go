// Package authproxy fakes a gateway such as Knox for Apache Livy, with a private CA, a path prefix and authentication.
package authproxy

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"synapsekernel/internal/testing/fake/environment"
	"synapsekernel/internal/testing/fake/gateway"
	"synapsekernel/internal/testing/fake/web"
)

const (
	prefix = "/gateway/default/livy/v1"
	user   = "analyst"
	secret = "fake-livy-secret"
	// secretVariable is the environment variable that contains secret.
	secretVariable = "LIVY_SECRET"
)

// Serve serves livy with the authentication that --auth selects, and adds the client's settings to entry.
func Serve(env *environment.Environment, livy http.Handler, entry web.Object) error {
	// The user's environment does not trust this CA, so ca_file is required.
	dir := filepath.Join(env.Dir, "auth-proxy")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	ca, err := gateway.NewCA(dir)
	if err != nil {
		return err
	}
	certificate, err := ca.Issue("127.0.0.1")
	if err != nil {
		return err
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, ClientCAs: ca.Pool}
	handler := http.StripPrefix(prefix, livy)
	switch env.Auth {
	case "basic":
		authenticated := &http.Request{Header: http.Header{}}
		authenticated.SetBasicAuth(user, secret)
		entry["user"], entry["password_env"] = user, secretVariable
		handler = requireHeader("Authorization", authenticated.Header.Get("Authorization"), `Basic realm="livy"`,
			handler)
	case "bearer":
		entry["token_env"] = secretVariable
		handler = requireHeader("Authorization", "Bearer "+secret, "Bearer", handler)
	case "header":
		entry["headers_env"] = web.Object{"X-Api-Key": secretVariable}
		handler = requireHeader("X-Api-Key", secret, "ApiKey", handler)
	case "mtls":
		certFile, keyFile := filepath.Join(dir, "client.pem"), filepath.Join(dir, "client.key")
		entry["cert_file"], entry["key_file"], config.ClientAuth = certFile, keyFile, tls.RequireAndVerifyClientCert
		err = ca.IssueFiles(user, certFile, keyFile)
	default:
		err = fmt.Errorf("unknown --auth %q", env.Auth)
	}
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	web.Serve(tls.NewListener(listener, config), env.WrapService(handler, nil))
	entry["url"], entry["ca_file"] = "https://"+listener.Addr().String()+prefix, ca.File
	env.Handshake.Env[secretVariable] = secret
	return nil
}

func requireHeader(name, value, challenge string, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(name) != value {
			w.Header().Set("WWW-Authenticate", challenge)
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}
}
