// Package livyendpoint implements provider.Provider for the pool types that use a dialect of Livy's REST API.
package livyendpoint

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"synapsekernel/internal/cloud/auth"
	"synapsekernel/internal/job"
	"synapsekernel/internal/job/livyrunner"
	"synapsekernel/internal/job/supervisor"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/pool/provider"
	"synapsekernel/internal/rest"
	"synapsekernel/internal/sessionstore"
	"synapsekernel/internal/sparkconf"
	"synapsekernel/internal/statedir"
	"synapsekernel/internal/transport/statements"
	"synapsekernel/livy"
	"synapsekernel/session"
)

// Endpoint is one Livy server. Its exported fields must not change after the first call to Connect.
type Endpoint struct {
	Pool    *pool.Pool
	Dialect livy.Dialect
	// Credentials are sent with each request, along with the headers_env key's headers.
	Credentials auth.Static
	// Authenticate returns the endpoint's URL and a cloud's authorizer. If it is nil, the URL is the pool's.
	Authenticate func(context.Context) (url string, authorizer rest.Authorizer, err error)
	// StartApplication is optional; see statements.Transport.
	StartApplication func(context.Context) error
	// Defaults holds the resources, proxy user, queue and files for every session and batch.
	Defaults livy.Spec
	// NeedsResourceFields means that the server may read the resources from either the request's fields or its conf,
	// so both have them.
	NeedsResourceFields bool
	// HasStarterPool means that conf which the user did not request could prevent the use of a running cluster.
	HasStarterPool bool
	// Jobs holds the type's own options for batch jobs. NewJobBackend sets the rest.
	Jobs livyrunner.Options

	keys    Keys
	mutex   sync.Mutex
	client  *livy.Client
	options livy.Options
}

// budgets maps a host to the request budget that all of this process's pools on that host share.
var budgets sync.Map

// getBudget shares a low quota with the user's other processes too, such as the supervisors of a backfill's runs.
func getBudget(dialect livy.Dialect, host string) *rest.Budget {
	key, created := dialect.Name+"-"+host, rest.NewBudget(dialect.Rate)
	if directory, err := statedir.Path("request-budgets"); err == nil && dialect.HasLowQuota() {
		created = rest.NewSharedBudget(dialect.Rate, filepath.Join(directory, key))
	}
	budget, _ := budgets.LoadOrStore(key, created)
	return budget.(*rest.Budget)
}

// Connect returns the pool's one Livy client, and creates it on the first successful call.
func (e *Endpoint) Connect(ctx context.Context) (*livy.Client, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.client != nil {
		return e.client, nil
	}
	url, credentials := e.Pool.URL, e.Credentials
	var err error
	if e.Authenticate != nil {
		if url, credentials.Next, err = e.Authenticate(ctx); err != nil {
			return nil, err
		}
	}
	if e.options, err = e.newOptions(url, credentials); err != nil {
		return nil, fmt.Errorf("pool %s: %w", e.Pool.Name, err)
	}
	e.options.Budget = getBudget(e.Dialect, ParseHost(url))
	e.client = livy.New(url, e.Dialect, e.options)
	return e.client, nil
}

// NewRESTClient returns a client for another API on the endpoint's host. Connect must have succeeded.
func (e *Endpoint) NewRESTClient() *rest.Client {
	options := e.options
	return &rest.Client{
		Service: e.Dialect.Name, HTTP: options.HTTP, Auth: options.Auth, Header: options.Header, Budget: options.Budget,
	}
}

func (e *Endpoint) newOptions(url string, credentials auth.Static) (options livy.Options, err error) {
	keys := e.keys
	options.Header = http.Header{}
	for name, value := range keys.Headers {
		options.Header.Set(name, value)
	}
	if credentials.Headers == nil {
		credentials.Headers = map[string]*auth.Secret{}
	}
	for name, variable := range keys.HeadersEnv {
		credentials.Headers[name] = &auth.Secret{Variable: variable}
	}
	options.Auth = credentials.Next
	if credentials.Password != nil || credentials.Token != nil || len(credentials.Headers) > 0 {
		options.Auth = credentials
	}
	isLoopback := rest.IsLoopback(ParseHost(url)) && (keys.Proxy == "" || rest.IsLoopback(ParseHost(keys.Proxy)))
	if options.Auth != nil && strings.HasPrefix(url, "http:") && !isLoopback && !keys.AllowHTTP {
		table := "[pools." + e.Pool.Name + "]"
		if e.Pool.Name == e.Pool.URL {
			table = "the pool's entry"
		}
		return options, fmt.Errorf("credentials would cross the network unencrypted to %s. Use https, or, on a "+
			"network that you trust, set allow_http = true in %s in %s", url, table, e.Pool.Config.Path)
	}
	options.HTTP, err = rest.TransportOptions{
		CAFile: keys.CAFile, CertFile: keys.CertFile, KeyFile: keys.KeyFile,
		Proxy: keys.Proxy, Uncompressed: isLoopback,
	}.NewClient()
	if err == nil {
		options.HTTP.Jar, _ = credentials.Next.(http.CookieJar)
	}
	return options, err
}

// CompleteSettings applies the default resources.
func (e *Endpoint) CompleteSettings(_ context.Context, _ pool.Settings, effective *pool.Settings) error {
	effective.Resources = effective.Resources.Or(sparkconf.Resources(e.Defaults.Resources))
	return nil
}

func (e *Endpoint) completeSpec(spec livy.Spec) livy.Spec {
	defaults := e.Defaults
	spec.Resources = livy.Resources(sparkconf.Resources(spec.Resources).Or(sparkconf.Resources(defaults.Resources)))
	spec.ProxyUser, spec.Queue = cmp.Or(spec.ProxyUser, defaults.ProxyUser), defaults.Queue
	spec.Jars, spec.PyFiles = slices.Concat(defaults.Jars, spec.Jars), slices.Concat(defaults.PyFiles, spec.PyFiles)
	spec.Files = slices.Concat(defaults.Files, spec.Files)
	spec.Archives = slices.Concat(defaults.Archives, spec.Archives)
	if e.NeedsResourceFields {
		maps.Copy(spec.Conf, sparkconf.Resources(spec.Resources).Conf())
	}
	return spec
}

func (e *Endpoint) NewTransport(ctx context.Context, resolved pool.Resolved, name string) (session.Transport, error) {
	client, err := e.Connect(ctx)
	if err != nil {
		return nil, err
	}
	effective := resolved.Effective()
	// A field overrides the server's own conf, so it is sent only for a flag, unless conf must override Defaults.
	if !e.NeedsResourceFields && e.Defaults.Resources == (livy.Resources{}) {
		effective.Resources = resolved.Requested().Resources
	}
	if effective.Conda != "" {
		effective.Conf[sparkconf.CondaEnvironment] = effective.Conda
	}
	if !e.HasStarterPool {
		provider.EnableFairScheduling(effective.Conf)
	}
	spec := livy.Spec{Name: name, Resources: livy.Resources(effective.Resources), Conf: effective.Conf}
	// Elsewhere the watchdog and the idle timeout end an abandoned session, as a heartbeat timeout would.
	if e.Pool.Capabilities.ApacheFields {
		spec.ProxyUser, spec.HeartbeatSeconds = effective.ProxyUser, int(effective.HeartbeatTimeout.Seconds())
	}
	sessionTransport := statements.New(client, e.completeSpec(spec))
	sessionTransport.StartApplication = e.StartApplication
	return sessionTransport, nil
}

func (e *Endpoint) OpenTransport(ctx context.Context, record sessionstore.Record) (session.Transport, error) {
	client, err := e.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return statements.Open(client, record.RemoteName, record.RemoteID), nil
}

func (e *Endpoint) NewJobBackend() (job.Backend, error) {
	if !e.Dialect.Batches {
		return nil, fmt.Errorf("%s's Livy endpoint runs sessions, but no batch jobs: choose another pool with -c",
			e.Dialect.Name)
	}
	options := e.Jobs
	options.Storage.URI, options.Storage.Access = e.keys.Staging, provider.NewStorageAccess(e.Pool)
	options.Connect, options.CompleteSpec = e.Connect, e.completeSpec
	return supervisor.New(e.Pool, livyrunner.New(e.Pool, options)), nil
}

func (e *Endpoint) CheckConnection(ctx context.Context) (string, error) {
	client, err := e.Connect(ctx)
	if err != nil {
		return "", err
	}
	return "", client.Ping(ctx)
}
