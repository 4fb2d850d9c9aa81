package debuglog

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"synapsekernel/internal/secret"
)

// loggedHeaders are the response headers that a vendor's support needs, or that explain an error.
var loggedHeaders = strings.Fields(`retry-after x-ms-retry-after-ms www-authenticate x-ms-error-code x-amzn-errortype
	x-ms-request-id x-ms-client-request-id x-ms-correlation-request-id x-ms-activity-id x-ms-root-activity-id
	requestid request-id x-request-id x-amzn-requestid x-amz-request-id x-amz-id-2`)

type transport struct{ http.RoundTripper }

// NewTransport returns a transport that logs each request that it sends through base.
func NewTransport(base http.RoundTripper) http.RoundTripper { return transport{base} }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	start := time.Now()
	response, err := t.RoundTripper.RoundTrip(request)
	logRequest(request, response, err, start)
	return response, err
}

// AddAWSMiddleware makes an AWS SDK client log each request.
func AddAWSMiddleware(stack *middleware.Stack) error {
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("DebugLog", func(
		ctx context.Context, input middleware.DeserializeInput, next middleware.DeserializeHandler,
	) (middleware.DeserializeOutput, middleware.Metadata, error) {
		start := time.Now()
		output, metadata, err := next.HandleDeserialize(ctx, input)
		response, _ := output.RawResponse.(*smithyhttp.Response)
		response = cmp.Or(response, &smithyhttp.Response{})
		logRequest(input.Request.(*smithyhttp.Request).Request, response.Response, err, start)
		return output, metadata, err
	}), middleware.After)
}

// failureCounts maps a method and URL to its number of consecutive retryable failures. Counting here gives an
// attempt number to the requests of every client, including the SDKs, which do not expose theirs.
var failureCounts sync.Map

func logRequest(request *http.Request, response *http.Response, err error, start time.Time) {
	if !isEnabled() {
		return
	}
	target := *request.URL
	target.User = nil
	// AWS's JSON services identify the operation only in this header.
	method := strings.TrimSpace(request.Method + " " + request.Header.Get("X-Amz-Target"))
	key := method + " " + target.String()
	stored, _ := failureCounts.LoadAndDelete(key)
	failureCount, _ := stored.(int)
	attributes := []any{"method", method, "url", &target, "attempt", failureCount + 1, "duration", time.Since(start)}
	if err != nil {
		attributes = append(attributes, "error", err)
	} else {
		attributes = append(attributes, "status", response.StatusCode)
		for _, name := range loggedHeaders {
			if value := response.Header.Get(name); value != "" {
				attributes = append(attributes, name, value)
			}
		}
		if response.StatusCode >= 400 {
			attributes = append(attributes, "body", maskEchoes(redact(peekBody(response)), request))
		}
	}
	if err != nil || response.StatusCode >= 500 || slices.Contains([]int{401, 408, 429}, response.StatusCode) {
		failureCounts.Store(key, failureCount+1)
	}
	slog.DebugContext(request.Context(), "HTTP request", attributes...)
}

// peekBody returns the start of the response's body without consuming it.
func peekBody(response *http.Response) string {
	reader := bufio.NewReaderSize(response.Body, 16<<10)
	start, _ := reader.Peek(reader.Size())
	response.Body = struct {
		io.Reader
		io.Closer
	}{reader, response.Body}
	return string(start)
}

// unescaper makes text compare equal at any depth of JSON escaping.
var unescaper = strings.NewReplacer(`\n`, " ", "\n", " ", `\`, "")

// jsonKey matches a field name or a conf key, which is not private and identifies what the server rejected.
var jsonKey = regexp.MustCompile(`[{,]"[\w.-]+":`)

// maskEchoes masks each long substring of text that also occurs in the request's credentials or body. A server's
// error message may quote those, and they contain signatures, cell code and data that no detector recognizes.
func maskEchoes(text string, request *http.Request) string {
	const minEchoBytes = 16
	var sent strings.Builder
	sent.WriteString(request.Header.Get("Authorization") + request.Header.Get("Cookie"))
	if request.GetBody != nil {
		if body, err := request.GetBody(); err == nil {
			_, _ = io.CopyN(&sent, body, 1<<20) // A shorter body is copied completely.
		}
	}
	text, private := unescaper.Replace(text), unescaper.Replace(jsonKey.ReplaceAllString(sent.String(), "\x00"))
	var masked []byte
	echoEnd := -1
	for index := range min(len(text), maxValueRunes) {
		if end := index + minEchoBytes; end <= len(text) && strings.Contains(private, text[index:end]) {
			if index > echoEnd {
				masked = append(masked, secret.Mask...)
			}
			echoEnd = end
		} else if index >= echoEnd {
			masked = append(masked, text[index])
		}
	}
	return string(masked)
}
