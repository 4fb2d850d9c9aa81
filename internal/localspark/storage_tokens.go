package localspark

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json/v2"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"synapsekernel/internal/cloud/auth"
	"synapsekernel/internal/debuglog"
)

// storageScope is the same in every Azure cloud, and for OneLake.
const storageScope = "https://storage.azure.com/.default"

// formatStorageHostPattern returns an expression, valid in Go and Java, for the storage hosts of cloud.
func formatStorageHostPattern(cloud auth.Cloud) string {
	const labels = `(?:[a-z0-9-]+\.)`
	domains := labels + `+(?:dfs|blob)\.` + regexp.QuoteMeta(cloud.StorageDomain)
	if cloud.Name == auth.Clouds[0].Name {
		// Azure DNS zone endpoints, and OneLake's global, regional and workspace endpoints.
		domains += `|` + labels + `+(?:dfs|blob)\.(?:storage\.azure\.net|fabric\.microsoft\.com)` +
			`|` + labels + `+onelake\.fabric\.microsoft\.com`
	}
	return `(?i)^(?:` + domains + `)$`
}

// tokenHandler gives the user's storage token to Spark, as an OAuth client credentials endpoint. The client ID is
// the host for which Spark wants it.
type tokenHandler struct {
	credential azcore.TokenCredential
	hosts      *regexp.Regexp
	secret     string
	getContext func() context.Context
}

func (h tokenHandler) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	host := request.PostFormValue("client_id")
	if subtle.ConstantTimeCompare([]byte(request.PostFormValue("client_secret")), []byte(h.secret)) != 1 {
		http.Error(response, "client_secret is wrong", http.StatusForbidden)
		return
	}
	if !h.hosts.MatchString(host) {
		http.Error(response, fmt.Sprintf("%q is not a host of Azure Storage or OneLake", host), http.StatusForbidden)
		return
	}
	// Not the request's context: a prompt for a device code belongs in the running cell.
	ctx := h.getContext()
	token, err := h.credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{storageScope}})
	slog.DebugContext(ctx, "storage token requested", "host", host, "expires", token.ExpiresOn, "error", err)
	if err != nil {
		http.Error(response, err.Error(), http.StatusForbidden)
		return
	}
	// Hadoop requests another token whenever its own expires within five minutes.
	body, _ := json.Marshal(map[string]any{"access_token": token.Token, "expires_on": token.ExpiresOn.Unix()})
	response.Header().Set("Content-Type", "application/json")
	response.Header().Set("Content-Length", strconv.Itoa(len(body))) // Hadoop rejects a chunked response.
	_, _ = response.Write(body)
}

// addStorageTokens makes abfss:// use the user's Azure credential. It requests no token until Spark does.
func (l *Launch) addStorageTokens(ctx context.Context, target *extension, connectorJars []string) error {
	if l.getConf("spark.hadoop.fs.abfss.impl") != "" {
		return nil
	}
	cloud, err := auth.FindCloud("")
	if err != nil {
		return err
	}
	jar, err := l.compileJava(ctx, javaClass{name: "UserAzureFileSystem"}, connectorJars...)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	hosts := regexp.MustCompile(formatStorageHostPattern(cloud))
	handler := tokenHandler{cloud.Credential(""), hosts, rand.Text(), l.getActiveContext}
	debuglog.AddSecrets(handler.secret)
	if l.tokenServer != nil {
		_ = l.tokenServer.Close() // Its extension failed, and was not applied.
	}
	server := &http.Server{Handler: handler, ReadTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	l.tokenServer, target.Jars = server, append(target.Jars, jar)
	maps.Copy(target.Conf, map[string]string{
		"spark.hadoop.fs.abfss.impl":                   "synapsekernel.UserAzureFileSystem",
		"spark.hadoop.synapse-kernel.storage.hosts":    hosts.String(),
		"spark.hadoop.synapse-kernel.storage.endpoint": "http://" + listener.Addr().String(),
		// Spark's UI and event log redact a key that contains "secret".
		"spark.hadoop.synapse-kernel.storage.secret": handler.secret,
	})
	return nil
}

// getActiveContext returns the context of the running cell or job, or one without a listener if it has ended.
func (l *Launch) getActiveContext() context.Context {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.latestContext.Err() != nil {
		return context.Background()
	}
	return l.latestContext
}
