package rest

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"synapsekernel/internal/secret"
)

// Error is an HTTP error response.
type Error struct {
	Service string
	Status  int
	// Code is the service's own error code, if it has one.
	Code, Message string
	// Hint is the suggested fix, or empty.
	Hint       string
	RetryAfter time.Duration
	// Challenge is the WWW-Authenticate header.
	Challenge string
}

func (e *Error) Error() string {
	text := fmt.Sprintf("%s returned %d %s", e.Service, e.Status, cmp.Or(e.Code, http.StatusText(e.Status)))
	if e.Message != "" {
		text = strings.TrimSpace(text) + ": " + e.Message
	}
	return strings.TrimSpace(text + "\n" + e.Hint)
}

// ResponseText implements debuglog's responseError.
func (e *Error) ResponseText() string { return e.Message }

// StatusCode returns the HTTP status code of err, or 0.
func StatusCode(err error) int {
	if httpErr, ok := errors.AsType[*Error](err); ok {
		return httpErr.Status
	}
	return 0
}

// networkError is a failure without a complete response.
type networkError struct{ error }

func (e networkError) Unwrap() error { return e.error }

func isNetworkError(err error) bool { return errors.As(err, new(networkError)) }

// MarkTransient wraps err so that IsTransient reports true.
func MarkTransient(err error) error { return networkError{err} }

// IsTransient reports whether the call that failed with err may succeed later.
func IsTransient(err error) bool {
	status := StatusCode(err)
	return isNetworkError(err) || isGatewayFailure(status) ||
		status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

func isGatewayFailure(status int) bool {
	return status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
}

type unknownOutcomeError struct{ error }

func (e unknownOutcomeError) Unwrap() error { return e.error }

// MayHaveBeenApplied reports whether the service may have applied any attempt of a failed call. It is false after an
// authentication failure, a connection failure or a 4xx response.
func MayHaveBeenApplied(err error) bool { return errors.As(err, new(unknownOutcomeError)) }

// hasUnknownOutcome reports whether the service may have applied one failed attempt.
func hasUnknownOutcome(err error) bool {
	status := StatusCode(err)
	return status >= 500 || status == http.StatusRequestTimeout || isNetworkError(err) && !isConnectError(err)
}

// isConnectError reports whether err occurred before any request could be sent.
func isConnectError(err error) bool {
	opErr, ok := errors.AsType[*net.OpError](err)
	return ok && (opErr.Op == "dial" || opErr.Op == "proxyconnect") ||
		errors.As(err, new(*tls.CertificateVerificationError)) || errors.Is(err, http.ErrSchemeMismatch)
}

// describeNetworkError adds the service's name to a network error, and a hint if the service has never responded.
func (c *Client) describeNetworkError(err error) error {
	hint := "\nCheck the URL, that the server is running, and any VPN or proxy."
	switch {
	case !isNetworkError(err):
		return err
	case c.hasResponded.Load():
		hint = ""
	case errors.As(err, new(*tls.CertificateVerificationError)):
		hint = "\nIf a private CA signed its certificate, set the pool's ca_file or SSL_CERT_FILE to the CA's file."
	case strings.Contains(err.Error(), "certificate required"):
		hint = "\nIt requires a client certificate: set the pool's cert_file and key_file."
	}
	return fmt.Errorf("%s cannot be reached: %w%s", c.Service, err, hint)
}

func (c *Client) newError(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<16))
	code, message := parseErrorBody(body)
	httpErr := &Error{
		Service: c.Service, Status: response.StatusCode, Code: code, Message: formatExcerpt(message, 2000),
		RetryAfter: parseRetryAfter(response.Header.Get("Retry-After"), message),
		Challenge:  response.Header.Get("WWW-Authenticate"),
	}
	if c.FindHint != nil {
		httpErr.Hint = c.FindHint(httpErr)
	}
	return httpErr
}

var markup = regexp.MustCompile(`(?s)<(head|style|script)\b.*?</(head|style|script)>|<[^>]*>`)

// parseErrorBody parses the error formats of Livy, Synapse, Fabric, AWS and ARM, and the HTML of their gateways.
func parseErrorBody(body []byte) (code, message string) {
	var text string
	if json.Unmarshal(body, &text) == nil {
		return "", text
	}
	var fields struct {
		Msg, Message, ErrorCode, Code string
		Error                         struct{ Code, Message string }
	}
	_ = json.Unmarshal(body, &fields) // A partially decoded body is still useful.
	message = cmp.Or(fields.Error.Message, fields.Message, fields.Msg)
	if message == "" {
		message = strings.Join(strings.Fields(markup.ReplaceAllString(string(body), " ")), " ")
	}
	return cmp.Or(fields.Error.Code, fields.ErrorCode, fields.Code), message
}

// Fabric may give the retry time only in its message.
var blockedUntil = regexp.MustCompile(`until: (\d+/\d+/\d+ \d+:\d+:\d+ [AP]M)`)

func parseRetryAfter(header, message string) time.Duration {
	if seconds, err := strconv.ParseUint(strings.TrimSpace(header), 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if deadline, err := http.ParseTime(header); err == nil {
		return time.Until(deadline)
	}
	if match := blockedUntil.FindStringSubmatch(message); match != nil {
		if deadline, err := time.Parse("1/2/2006 3:04:05 PM", match[1]); err == nil {
			return time.Until(deadline)
		}
	}
	return 0
}

// formatExcerpt masks the secrets in text, and then truncates it to maxBytes.
func formatExcerpt(text string, maxBytes int) string {
	text = secret.MaskText(text)
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "…"
}
