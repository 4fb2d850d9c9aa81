package rest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"synapsekernel/internal/notice"
)

const serverURL = "http://service.test"

func respondWithStatus(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func disconnect(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func stall(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func truncateBody(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", "100")
	fmt.Fprint(w, `{"N":`)
}

func succeed(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"n":7}`) }

// newScriptedClient returns a client of a server that uses each handler once, and then repeats the last one.
func newScriptedClient(t *testing.T, handlers ...http.HandlerFunc) (client *Client, requestCount *atomic.Int32) {
	requestCount = new(atomic.Int32)
	server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		handlers[min(int(requestCount.Add(1)), len(handlers))-1](w, r)
	}))
	// net/http itself repeats a GET that fails on a reused connection.
	server.Config.SetKeepAlivesEnabled(false)
	return &Client{Service: "Test", HTTP: server.Client()}, requestCount
}

func TestDoRetriesAndReportsTransientErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, requestCount := newScriptedClient(t, respondWithStatus(429), disconnect, respondWithStatus(502),
			truncateBody, respondWithStatus(503), respondWithStatus(504), respondWithStatus(408),
			respondWithStatus(500), stall, succeed)
		var kinds []notice.Kind
		ctx := notice.WithListener(t.Context(), func(reported notice.Notice) { kinds = append(kinds, reported.Kind) })
		var result struct{ N int }
		if err := client.Get(ctx, serverURL, &result); err != nil || result.N != 7 || requestCount.Load() != 10 {
			t.Fatalf("got %v, %v after %d requests", result, err, requestCount.Load())
		}
		if !slices.Equal(slices.Compact(kinds), []notice.Kind{notice.Retrying, notice.Recovered}) {
			t.Errorf("got the notices %v", kinds)
		}
	})
}

func TestDoDoublesTheStallTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, requestCount := newScriptedClient(t, stall)
		start := time.Now()
		err := client.Get(t.Context(), serverURL, nil)
		elapsed := time.Since(start).Round(time.Second)
		if !errors.Is(err, errStalled) || requestCount.Load() != 3 || elapsed != (10+20+40)*time.Second {
			t.Errorf("got %v after %d requests and %s", err, requestCount.Load(), elapsed)
		}
	})
}

func TestDoDoesNotTimeOutASlowTransfer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, requestCount := newScriptedClient(t, func(w http.ResponseWriter, _ *http.Request) {
			for _, character := range `{"n":7}` {
				fmt.Fprintf(w, "%c", character)
				w.(http.Flusher).Flush()
				time.Sleep(9 * time.Second)
			}
		})
		if err := client.Get(t.Context(), serverURL, new(struct{})); err != nil || requestCount.Load() != 1 {
			t.Errorf("got %v after %d requests", err, requestCount.Load())
		}
	})
}

func TestDoLimitsAttemptsAfterPermanentErrors(t *testing.T) {
	for code, expected := range map[int]int32{400: 1, 403: 1, 404: 1, 430: 1, 500: 4, 503: 7} {
		synctest.Test(t, func(t *testing.T) {
			client, requestCount := newScriptedClient(t, respondWithStatus(code))
			err := client.Get(t.Context(), serverURL, nil)
			if StatusCode(err) != code || requestCount.Load() != expected || MayHaveBeenApplied(err) != (code >= 500) {
				t.Errorf("%d: got %v after %d requests", code, err, requestCount.Load())
			}
		})
	}
}

func TestDoRetriesAnOutageUntilTheContextIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		client, requestCount := newScriptedClient(t, succeed, respondWithStatus(503))
		if err := client.Get(ctx, serverURL, nil); err != nil {
			t.Fatal(err)
		}
		err := client.Get(ctx, serverURL, nil)
		if !errors.Is(err, context.DeadlineExceeded) || StatusCode(err) != 503 || requestCount.Load() < 60 {
			t.Errorf("got %v after %d requests", err, requestCount.Load())
		}
	})
}

func TestDoWaitsForRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := newScriptedClient(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "90")
			w.WriteHeader(http.StatusTooManyRequests)
		}, succeed)
		start := time.Now()
		if err := client.Get(t.Context(), serverURL, nil); err != nil || time.Since(start) != 90*time.Second {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
	})
}

func TestParseRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		later := time.Now().UTC().Add(time.Hour)
		for _, test := range []struct {
			header, message string
			expected        time.Duration
		}{
			{" 3600", "", time.Hour},
			{later.Format(http.TimeFormat), "", time.Hour},
			{"", "Request is blocked until: " + later.Format("1/2/2006 3:04:05 PM") + " (UTC)", time.Hour},
			{"-5", "soon", 0},
		} {
			if got := parseRetryAfter(test.header, test.message); got != test.expected {
				t.Errorf("%+v: got %s", test, got)
			}
		}
	})
}

func TestDoRepeatsOnlyARequestThatWasNotApplied(t *testing.T) {
	for name, test := range map[string]struct {
		first                    http.HandlerFunc
		isApplied                bool
		requestCount, checkCount int32
	}{
		"lost response":      {disconnect, true, 1, 1},
		"502 after applying": {respondWithStatus(502), true, 1, 1},
		"lost request":       {disconnect, false, 2, 1},
		"throttled":          {respondWithStatus(429), true, 2, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, requestCount := newScriptedClient(t, test.first, succeed)
			var checkCount int32
			call := Call{Method: http.MethodPost, URL: serverURL, Body: []byte("{}")}
			call.WasApplied = func(context.Context) (bool, error) {
				checkCount++
				return test.isApplied, nil
			}
			err := client.Do(t.Context(), call)
			if err != nil || requestCount.Load() != test.requestCount || checkCount != test.checkCount {
				t.Errorf("%s: got %v after %d requests and %d checks", name, err, requestCount.Load(), checkCount)
			}
		})
	}
}

// fakeAuthorizer sends a key that changes with each invalidation.
type fakeAuthorizer struct{ generation int }

func (a *fakeAuthorizer) Authorize(request *http.Request, _ []byte) error {
	request.Header.Set("X-Key", fmt.Sprint(a.generation))
	return nil
}

func (a *fakeAuthorizer) Invalidate() { a.generation++ }

func TestDoRenewsARejectedCredentialOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, requestCount := newScriptedClient(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Key") != "1" {
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		client.Auth = new(fakeAuthorizer)
		if err := client.Get(t.Context(), serverURL, nil); err != nil {
			t.Error(err)
		}
		client.Auth = &fakeAuthorizer{5}
		if err := client.Get(t.Context(), serverURL, nil); StatusCode(err) != 401 || requestCount.Load() != 4 {
			t.Errorf("got %v after %d requests", err, requestCount.Load())
		}
	})
}

func TestCheckRedirectAllowsOnlyTheSameRequestOnTheSameServer(t *testing.T) {
	for _, test := range []struct {
		target       string
		code         int
		requestCount int32
	}{
		{"http://other.test/login?ticket=hunter2", http.StatusTemporaryRedirect, 1},
		{"/moved", http.StatusFound, 1},
		{"/moved", http.StatusTemporaryRedirect, 2},
	} {
		client, requestCount := newScriptedClient(t, http.RedirectHandler(test.target, test.code).ServeHTTP, succeed)
		err := client.Do(t.Context(), Call{Method: http.MethodPost, URL: serverURL, Body: []byte("{}")})
		text := fmt.Sprint(err)
		isRejected := strings.Contains(text, "never follow a redirect") && !strings.Contains(text, "hunter2")
		if requestCount.Load() != test.requestCount || isRejected != (test.requestCount == 1) {
			t.Errorf("%+v: got %v after %d requests", test, err, requestCount.Load())
		}
	}
}

func TestDoFailsImmediatelyOnAClosedPortAndOmitsTheQuery(t *testing.T) {
	server := httptest.NewServer(nil)
	server.Close()
	client := &Client{Service: "Test", HTTP: SharedClient()}
	err := client.Get(t.Context(), server.URL+"?sig=hunter2", nil)
	text := fmt.Sprint(err)
	if MayHaveBeenApplied(err) || !strings.Contains(text, "Check the URL") || strings.Contains(text, "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestGetQuotesAWebPageButNotUnexpectedJSON(t *testing.T) {
	for body, isQuoted := range map[string]bool{"<title>marker</title>": true, `{"n":"marker"}`: false} {
		client, _ := newScriptedClient(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
		err := client.Get(t.Context(), serverURL, new(struct{ N int }))
		if err == nil || strings.Contains(err.Error(), "marker") != isQuoted {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func TestParseErrorBody(t *testing.T) {
	for body, expected := range map[string][2]string{
		`"No such session"`:                                        {"", "No such session"},
		`{"msg":"Rejected"}`:                                       {"", "Rejected"},
		`{"TraceId":"1","Message":"Too large"}`:                    {"", "Too large"},
		`{"errorCode":"Full","message":"No cores"}`:                {"Full", "No cores"},
		`{"error":{"code":"Denied","message":"No role"}}`:          {"Denied", "No role"},
		"<html><head><title>x</title></head><h1>Bad\ngateway</h1>": {"", "Bad gateway"},
	} {
		if code, message := parseErrorBody([]byte(body)); [2]string{code, message} != expected {
			t.Errorf("%s: got %q, %q", body, code, message)
		}
	}
}

func TestExcerptMasksASecretThatTruncationWouldSplit(t *testing.T) {
	if got := formatExcerpt("jdbc://user:Zq81hunter2x@host/database", 22); strings.Contains(got, "Zq81") {
		t.Errorf("got %q", got)
	}
}

// Azure ML component versions are hashes of this encoding, so it must not change.
func TestEncodeDiffersFromMarshalOnlyInHTMLEscaping(t *testing.T) {
	got, err := Encode(struct {
		Text  string
		Count int `json:",omitempty"`
		List  []int
		Conf  map[string]int
	}{Text: "<&>\u2028\xff", Conf: map[string]int{"b": 1, "a": 2, "c": 3}})
	expected := `{"Text":"<&>\u2028` + "\ufffd" + `","List":null,"Conf":{"a":2,"b":1,"c":3}}`
	if strings.ReplaceAll(string(got), `\ufffd`, "\ufffd") != expected || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestNewClientRejectsInvalidOptions(t *testing.T) {
	notPEM := filepath.Join(t.TempDir(), "ca.txt")
	if err := os.WriteFile(notPEM, []byte("text"), 0o600); err != nil {
		t.Fatal(err)
	}
	for expected, options := range map[string]TransportOptions{
		"no PEM certificate": {CAFile: notPEM}, "reading the CA file": {CAFile: notPEM + ".missing"},
		"unencrypted PEM": {CertFile: notPEM}, "must be a URL": {Proxy: "proxy:3128"},
	} {
		if _, err := options.NewClient(); !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("%+v: got %v, expected %q", options, err, expected)
		}
	}
}

func TestIsLoopback(t *testing.T) {
	for host, expected := range map[string]bool{
		"localhost": true, "LOCALHOST:8998": true, "127.0.0.2": true, "[::1]:80": true, "[::1]": true,
		"localhost.example.com": false, "127.0.0.1.example.com": false, "10.0.0.1": false, "": false,
	} {
		if IsLoopback(host) != expected {
			t.Errorf("%q: expected %t", host, expected)
		}
	}
}
