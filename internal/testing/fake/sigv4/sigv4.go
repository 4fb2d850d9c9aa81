// Package sigv4 verifies AWS Signature Version 4. It implements AWS's specification, independently of the SDK that
// signs the product's requests.
package sigv4

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"synapsekernel/internal/testing/fake/storage"
	"synapsekernel/internal/testing/fake/web"
)

const maxSkew = 5 * time.Minute

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=([^/]+)/([^,]+), ?` +
	`SignedHeaders=([^,]+), ?Signature=([0-9a-f]+)$`)

// AuthError is the error with which AWS rejects a request.
type AuthError struct{ Code, Message string }

// Verify returns nil if r is signed for service with the fake account's key.
func Verify(r *http.Request, service string) *AuthError {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		return &AuthError{"MissingAuthenticationTokenException", "Missing Authentication Token"}
	}
	key, scope, signedHeaders, timestamp := parts[1], parts[2], strings.Split(parts[3], ";"), r.Header.Get("X-Amz-Date")
	signedAt, err := time.Parse("20060102T150405Z", timestamp)
	expectedScope := []string{signedAt.Format("20060102"), storage.AWSRegion, service, "aws4_request"}
	switch {
	case key != storage.AWSAccessKey:
		return &AuthError{"UnrecognizedClientException", "The security token included in the request is invalid."}
	case err != nil || !slices.Contains(signedHeaders, "host"):
		return &AuthError{"IncompleteSignatureException", "The signature requires an X-Amz-Date and must cover Host."}
	case time.Since(signedAt).Abs() > maxSkew:
		return &AuthError{
			"InvalidSignatureException",
			"Signature expired: " + timestamp + " is not within 5 minutes of now.",
		}
	case scope != strings.Join(expectedScope, "/"):
		return &AuthError{
			"InvalidSignatureException",
			"Credential should be scoped to " + strings.Join(expectedScope, "/") + ".",
		}
	}
	signature := []byte("AWS4" + storage.AWSSecretKey)
	stringToSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", timestamp, scope,
		sha256.Sum256(buildCanonicalRequest(r, signedHeaders)))
	for _, text := range append(expectedScope, stringToSign) {
		mac := hmac.New(sha256.New, signature)
		mac.Write([]byte(text))
		signature = mac.Sum(nil)
	}
	if hex.EncodeToString(signature) != parts[4] {
		return &AuthError{
			"InvalidSignatureException",
			"The request signature we calculated does not match the signature you provided.",
		}
	}
	return nil
}

func buildCanonicalRequest(r *http.Request, signedHeaders []string) []byte {
	// Every service but S3 encodes the path a second time.
	path := strings.ReplaceAll(escape(cmp.Or(r.URL.EscapedPath(), "/")), "%2F", "/")
	var pairs []string
	query := r.URL.Query()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		for _, value := range slices.Sorted(slices.Values(query[name])) {
			pairs = append(pairs, escape(name)+"="+escape(value))
		}
	}
	text := fmt.Appendf(nil, "%s\n%s\n%s\n", r.Method, path, strings.Join(pairs, "&"))
	headers := r.Header.Clone()
	headers.Set("Host", r.Host)
	headers.Set("Content-Length", strconv.FormatInt(r.ContentLength, 10))
	for _, name := range signedHeaders {
		text = fmt.Appendf(text, "%s:%s\n", name,
			strings.Join(strings.Fields(strings.Join(headers.Values(name), ",")), " "))
	}
	return fmt.Appendf(text, "\n%s\n%x", strings.Join(signedHeaders, ";"), sha256.Sum256(web.ReadBody(r)))
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
