package debuglog

import (
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
)

// openLog starts the log at path for this test, and returns a function that reads it.
func openLog(t *testing.T, path string) (readLog func() string) {
	t.Helper()
	previous := slog.Default()
	t.Cleanup(func() { slog.SetDefault(previous) })
	t.Setenv(PathVariable, path)
	if err := Open("1.2.3"); err != nil {
		t.Fatal(err)
	}
	absolutePath := os.Getenv(PathVariable)
	return func() string {
		text, _ := os.ReadFile(absolutePath)
		return string(text)
	}
}

func openTemporaryLog(t *testing.T) (readLog func() string) {
	return openLog(t, filepath.Join(t.TempDir(), "debug.log"))
}

func expectText(t *testing.T, text string, present, absent []string) {
	t.Helper()
	for _, fragment := range present {
		if !strings.Contains(text, fragment) {
			t.Errorf("the log lacks %q:\n%s", fragment, text)
		}
	}
	for _, fragment := range absent {
		if strings.Contains(text, fragment) {
			t.Errorf("the log contains %q:\n%s", fragment, text)
		}
	}
}

type nopTransport struct{ response *http.Response }

func (t nopTransport) RoundTrip(*http.Request) (*http.Response, error) { return t.response, nil }

func TestOpenWithoutTheVariableAddsNoAllocations(t *testing.T) {
	openLog(t, "")
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	transport := NewTransport(nopTransport{&http.Response{StatusCode: 500}})
	conf := map[string]string{"password": "hunter2"}
	allocations := testing.AllocsPerRun(10, func() {
		AddConf(conf)
		_, _ = transport.RoundTrip(request)
	})
	if isEnabled() || allocations > 0 {
		t.Errorf("enabled: %t, allocations: %v", isEnabled(), allocations)
	}
}

func TestOpenAppendsToAPrivateFileAndExportsItsAbsolutePath(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("debug.log", []byte("earlier\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	writer := log.Writer()
	readLog := openLog(t, " debug.log\r")
	t.Chdir(t.TempDir())
	expectText(t, readLog(), []string{"earlier\ntime=", "version=1.2.3", "os=" + runtime.GOOS, " pid="}, nil)
	if info, err := os.Stat(os.Getenv(PathVariable)); err != nil || runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
	if log.Writer() != writer {
		t.Error("the log package no longer writes to stderr")
	}
}

func TestOpenReportsAnUnwritablePath(t *testing.T) {
	for _, path := range []string{t.TempDir(), filepath.Join(t.TempDir(), "missing", "debug.log")} {
		t.Setenv(PathVariable, path)
		expectText(t, fmt.Sprint(Open("1")), []string{path, "Set SYNAPSE_KERNEL_LOG"}, nil)
		if isEnabled() {
			t.Error("the log is enabled")
		}
	}
}

// Each logger has its own file descriptor, as each process does.
func TestOpenDoesNotInterleaveTheRecordsOfSeveralWriters(t *testing.T) {
	path := filepath.Join(t.TempDir(), "debug.log")
	var readLog func() string
	var writers sync.WaitGroup
	for range 4 {
		readLog = openLog(t, path)
		logger := slog.Default()
		writers.Go(func() {
			for range 100 {
				logger.Debug("event", "text", "two\nlines")
			}
		})
	}
	writers.Wait()
	record := regexp.MustCompile(`(?m)^time=\S+ level=DEBUG msg=event pid=\d+ text="two\\nlines"$`)
	if count := len(record.FindAllString(readLog(), -1)); count != 400 {
		t.Errorf("got %d complete records", count)
	}
}

func TestRedactAttributeMasksSecretsInEveryPosition(t *testing.T) {
	readLog := openTemporaryLog(t)
	AddSecrets("", "Zq81 registered/value")
	AddConf(map[string]string{"spark.jdbc.password": "Zq82conf", "spark.app.name": "daily-etl"})
	slog.With("early", "Zq82conf").WithGroup("group").Debug("message Zq82conf daily-etl",
		"error", fmt.Errorf("wrapped: %w", errors.New("Zq81 registered/value")),
		"query", url.QueryEscape("Zq81 registered/value"), "bytes", []byte("Zq82conf"),
		"url", &url.URL{Scheme: "https", Host: "host.test", RawQuery: "sv=1&sig=Zq83signature"},
		"password", "Zq84unregistered", "conf", map[string]string{"fs.azure.account.key.a": "Zq85", "cores": "4"},
		"struct", struct{ Field string }{"Zq82conf"}, slog.Group("nested", "value", "Zq82conf"),
		"long", strings.Repeat("x", maxValueRunes-5)+" Zq82conf", "count", 3, "absent", nil)
	expectText(t, readLog(), []string{"daily-etl", "sv=1", "cores:4", "count=3"}, []string{"Zq8", "absent", "[90 113"})
}

type fakeResponseError struct{}

func (fakeResponseError) Error() string        { return "Livy returned 400: invalid print(salary)" }
func (fakeResponseError) ResponseText() string { return "invalid print(salary)" }

func TestRedactAttributeOmitsAQuotedResponse(t *testing.T) {
	readLog := openTemporaryLog(t)
	slog.Debug("session state", "cause", fmt.Errorf("submitting: %w", fakeResponseError{}))
	expectText(t, readLog(), []string{`cause="submitting: Livy returned 400"`}, []string{"salary"})
}

func TestTransportLogsEachAttempt(t *testing.T) {
	readLog := openTemporaryLog(t)
	synctest.Test(t, func(t *testing.T) {
		errorBody := "capacity is full" + strings.Repeat(".", 100_000)
		statuses := []int{0, 429, 200, 200}
		server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(2 * time.Second)
			w.Header().Set("X-Ms-Correlation-Request-Id", "correlation-1")
			w.Header().Set("Retry-After", "7")
			w.Header().Set("Set-Cookie", "session=private-cookie")
			if statuses[0] == 0 {
				panic(http.ErrAbortHandler)
			}
			w.WriteHeader(statuses[0])
			fmt.Fprint(w, map[int]string{429: errorBody, 200: "private-output"}[statuses[0]])
		}))
		client := &http.Client{Transport: NewTransport(server.Client().Transport)}
		for ; len(statuses) > 0; statuses = statuses[1:] {
			const target = "http://private-user@host.test/sessions?from=0&sig=Zq8private"
			response, err := client.Post(target, "", strings.NewReader("private-code"))
			if err != nil {
				continue
			}
			if body, _ := io.ReadAll(response.Body); statuses[0] == 429 && string(body) != errorBody {
				t.Errorf("the caller received %d bytes of the error body", len(body))
			}
			response.Body.Close()
		}
	})
	expectText(t, readLog(), []string{
		`method=POST url="http://host.test/sessions?from=0&sig=********" attempt=1 duration=2s error=EOF`,
		"attempt=2 duration=2s status=429 retry-after=7 x-ms-correlation-request-id=correlation-1",
		`body="capacity is full...`, "attempt=3 duration=2s status=200", "attempt=1 duration=2s status=200",
	}, []string{"private", strings.Repeat(".", maxValueRunes)})
}

func TestTransportMasksEchoesOfTheRequest(t *testing.T) {
	readLog := openTemporaryLog(t)
	AddSecrets("Zq8short")
	server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, signature, _ := strings.Cut(r.Header.Get("Authorization"), ":")
		http.Error(w, fmt.Sprintf("invalid MAC '%s' and Zq8short in %s, or %s; see the manual",
			signature, body, strconv.Quote(string(body))), http.StatusBadRequest)
	}))
	body := strings.NewReader(`{"code":"salary = \"private\"\nprint(salary)"}`)
	request, _ := http.NewRequest(http.MethodPost, "http://host.test", body)
	request.Header.Set("Authorization", "SharedKey account:Zq8bWFjIG9mIHRoZSByZXF1ZXN0")
	request.Header.Set("X-Amz-Target", "SageMaker.CreateProcessingJob")
	response, err := NewTransport(server.Client().Transport).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	present := []string{`method="POST SageMaker.CreateProcessingJob"`, "invalid MAC", "see the manual"}
	expectText(t, readLog(), present, []string{"Zq8", "salary", "private"})
}

func TestMaskEchoesRetainsTheKeysOfTheRequest(t *testing.T) {
	const body = `{"conf":{"spark.dynamicAllocation.enabled":"a private conf value"},` +
		`"code":"rows = {\"private_column_name\":1}"}`
	request, _ := http.NewRequest(http.MethodPost, "http://host.test", strings.NewReader(body))
	masked := maskEchoes("forbidden: spark.dynamicAllocation.enabled in "+body, request)
	expectText(t, masked, []string{"forbidden: spark.dynamicAllocation.enabled in"}, []string{"private"})
}

func TestAddAWSMiddlewareLogsEachAttempt(t *testing.T) {
	readLog := openTemporaryLog(t)
	synctest.Test(t, func(t *testing.T) {
		requestCount := 0
		server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			requestCount++
			if requestCount == 1 {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("X-Amz-Request-Id", "request-2")
			http.Error(w, "<Error><Code>NoSuchBucket</Code></Error>", http.StatusNotFound)
		}))
		client := s3.NewFromConfig(aws.Config{
			Region: "eu-west-1", HTTPClient: server.Client(), BaseEndpoint: new("http://s3.test"),
			Retryer:    func() aws.Retryer { return retry.NewStandard() },
			APIOptions: []func(*middleware.Stack) error{AddAWSMiddleware},
		})
		_, err := client.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: new("bucket")})
		if !strings.Contains(fmt.Sprint(err), "NoSuchBucket") {
			t.Errorf("the SDK could not read the error body: %v", err)
		}
	})
	expectText(t, readLog(), []string{
		"method=GET url=", "attempt=1 duration=0s error=",
		"attempt=2 duration=0s status=404 x-amz-request-id=request-2", "NoSuchBucket",
	}, nil)
}
