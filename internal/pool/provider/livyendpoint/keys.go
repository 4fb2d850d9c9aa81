package livyendpoint

import (
	"cmp"
	"errors"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/net/http/httpguts"

	"synapsekernel/internal/pool"
	"synapsekernel/internal/secret"
)

// Keys are the config keys of every pool type that has a Livy URL.
type Keys struct {
	URL        string            `toml:"url"`
	Staging    string            `toml:"staging"`
	Headers    map[string]string `toml:"headers"`
	HeadersEnv map[string]string `toml:"headers_env"`
	CAFile     string            `toml:"ca_file"`
	CertFile   string            `toml:"cert_file"`
	KeyFile    string            `toml:"key_file"`
	Proxy      string            `toml:"proxy"`
	AllowHTTP  bool              `toml:"allow_http"`
}

// collectionPathPattern matches the suffixes with which portals show an endpoint.
var collectionPathPattern = regexp.MustCompile(`/(sessions|batches|ui)$`)

// Configure validates keys, stores them, and sets the pool's URL.
func (e *Endpoint) Configure(keys Keys) error {
	for _, path := range []*string{&keys.CAFile, &keys.CertFile, &keys.KeyFile} {
		*path = pool.ExpandPath(filepath.Dir(e.Pool.Config.Path), *path)
	}
	endpointURL, err := normalizeURL(strings.TrimSpace(keys.URL))
	e.keys, e.Pool.URL = keys, endpointURL
	switch {
	case keys.URL == "":
		return pool.NewKeyError("url", "a pool of type %s needs a url", e.Pool.Type)
	case err != nil:
		return pool.NewKeyError("url", "%v", err)
	case keys.KeyFile != "" && keys.CertFile == "":
		return pool.NewKeyError("key_file", "key_file needs cert_file")
	case secret.IsInEntry("proxy", keys.Proxy):
		return pool.NewKeyError("proxy",
			"a password never goes in this file. Name a proxy that needs one in HTTPS_PROXY")
	}
	return cmp.Or(checkHeaders("headers", keys.Headers), checkHeaders("headers_env", keys.HeadersEnv),
		pool.CheckNoSecrets("headers", keys.Headers))
}

func checkHeaders(key string, headers map[string]string) error {
	for name, value := range headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return pool.NewKeyError(key, "%q is not a valid HTTP header", name)
		}
	}
	return nil
}

// normalizeURL returns the base URL of /sessions. Its errors do not quote rawURL, which may contain a password.
func normalizeURL(rawURL string) (string, error) {
	parsed, err := url.Parse(rawURL)
	switch {
	case err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		return "", errors.New(pool.URLFormatMessage)
	case parsed.User != nil:
		return "", errors.New("a pool's URL must not hold a user or password, which would be saved with the " +
			"notebook. Give the pool an entry in the config file, with user and password_env")
	case parsed.RawQuery != "" || parsed.Fragment != "":
		return "", errors.New("a pool's URL takes no query (?) or fragment (#)")
	}
	path := collectionPathPattern.ReplaceAllString(strings.TrimRight(parsed.EscapedPath(), "/"), "")
	return parsed.Scheme + "://" + strings.ToLower(parsed.Host) + path, nil
}

// ParseHost returns the lower-case host name of rawURL, or "".
func ParseHost(rawURL string) string {
	parsed, err := url.Parse(rawURL)
	if err != nil {
		return ""
	}
	return strings.ToLower(parsed.Hostname())
}
