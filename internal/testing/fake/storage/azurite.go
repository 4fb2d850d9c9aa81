package storage

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"synapsekernel/internal/testing/fake/entra"
	"synapsekernel/internal/testing/fake/gateway"
	"synapsekernel/internal/testing/fake/proc"
	"synapsekernel/internal/testing/fake/web"
)

const (
	// WorkspaceAccount is the workspace's linked storage account. The pools have its key.
	WorkspaceAccount = "workspacestore"
	// DataAccount is an account whose key a notebook must set.
	DataAccount = "dprepdata"

	blobVersion = "2021-12-02"
)

// AccountKey is the shared key of both accounts.
var AccountKey = base64.StdEncoding.EncodeToString([]byte("the fake storage account key"))

var containers = map[string][]string{WorkspaceAccount: {"default", "staging"}, DataAccount: {"demo"}}

// NewAzurite serves the blob endpoints of both accounts. It accepts shared keys, SAS and the tokens of authority.
// Azurite is installed under tools, and writes its files under dir.
func NewAzurite(tools, dir string, ca *gateway.CA, authority *entra.Authority) http.Handler {
	azurite := newLazyHandler(func() (http.Handler, error) {
		handler, err := startAzurite(filepath.Join(tools, "azurite"), dir, ca)
		if err != nil {
			return nil, fmt.Errorf("Azurite (`make test-dependencies` installs it): %w", err)
		}
		return handler, createContainers(handler, authority)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Azurite validates a token's claims, but not its signature.
		if strings.HasPrefix(r.Header.Get("Authorization"), "Bearer ") {
			if err := authority.Verify(r, "storage.azure.com"); err != nil {
				w.Header().Set("x-ms-error-code", "InvalidAuthenticationInfo")
				http.Error(w, err.Error(), http.StatusUnauthorized)
				return
			}
		}
		azurite.ServeHTTP(w, r)
	})
}

func startAzurite(home, dir string, ca *gateway.CA) (http.Handler, error) {
	port, err := proc.FindFreePort()
	if err != nil {
		return nil, err
	}
	certFile, keyFile := filepath.Join(dir, "azurite.pem"), filepath.Join(dir, "azurite.key")
	if err := ca.IssueFiles("127.0.0.1", certFile, keyFile); err != nil {
		return nil, err
	}
	// environments.mk installs Node.js here if the machine has no npm.
	node := filepath.Join(home, "bin", "node")
	if _, err := os.Stat(node); err != nil {
		node = "node"
	}
	cmd := exec.Command(node, filepath.Join(home, "node_modules", "azurite", "dist", "src", "blob", "main.js"),
		"--blobHost", "127.0.0.1", "--blobPort", strconv.Itoa(port), "--cert", certFile, "--key", keyFile, "--oauth",
		"basic", "--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck", "--silent")
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		fmt.Sprintf("AZURITE_ACCOUNTS=%[1]s:%[3]s;%[2]s:%[3]s", WorkspaceAccount, DataAccount, AccountKey),
	}
	address, err := proc.Serve(cmd, port)
	if err != nil {
		return nil, err
	}
	// Node.js closes a connection after 5 idle seconds. A shorter IdleConnTimeout avoids a race with that.
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool}, IdleConnTimeout: 2 * time.Second}
	return lowerCaseMetadata(web.NewReverseProxy(&url.URL{Scheme: "https", Host: address}, transport)), nil
}

func createContainers(azurite http.Handler, authority *entra.Authority) error {
	for account, names := range containers {
		for _, name := range names {
			target := fmt.Sprintf("https://%s.blob.%s/%s?restype=container", account, authority.Cloud.Storage, name)
			response := web.Call(WithToken(azurite, authority), http.MethodPut, target, nil)
			if !response.OK() {
				return fmt.Errorf("creating %s: HTTP %d: %s", target, response.Status, response.Body)
			}
		}
	}
	return nil
}

// WithToken adds a bearer token to each request to blobs, for the fakes' own storage access.
func WithToken(blobs http.Handler, authority *entra.Authority) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", "Bearer "+authority.IssueToken("https://storage.azure.com", time.Hour))
		r.Header.Set("x-ms-version", blobVersion)
		blobs.ServeHTTP(w, r)
	})
}
