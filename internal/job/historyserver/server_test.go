package historyserver

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"sync/atomic"
	"testing"

	"synapsekernel/internal/testing/fakejob"
)

// TestMain lets the test binary act as the History Server.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "serve" {
		port := regexp.MustCompile(`ui\.port=(\d+)`).FindStringSubmatch(os.Getenv("SPARK_HISTORY_OPTS"))[1]
		panic(http.ListenAndServe(os.Getenv("SPARK_LOCAL_IP")+":"+port, http.HandlerFunc(
			func(writer http.ResponseWriter, _ *http.Request) { fmt.Fprint(writer, `[{"id": "app"}]`) })))
	}
	m.Run()
}

// listen returns a listener on a free loopback port, and that port.
func listen(t *testing.T) (net.Listener, int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	fakejob.Check(t, err)
	return listener, listener.Addr().(*net.TCPAddr).Port
}

func newServer(t *testing.T, script string) Server {
	fakejob.IsolateUser(t)
	fakejob.InstallSpark(t, script)
	listener, port := listen(t)
	listener.Close()
	return Server{EventLogs: fakejob.WriteFiles(t, `my "logs"/app`, "") + `/my "logs"`, Port: port}
}

func TestServeReportsTheURLAndStopsTheServerWithTheContext(t *testing.T) {
	executable, err := os.Executable()
	fakejob.Check(t, err)
	server := newServer(t, fmt.Sprintf("exec %q serve", executable))
	ctx, cancel := context.WithCancel(t.Context())
	var serverURL string
	fakejob.Check(t, server.Serve(ctx, func(url string) {
		serverURL = url
		cancel()
	}))
	if _, err := findFreePort(server.Port); serverURL != fmt.Sprint("http://127.0.0.1:", server.Port) || err != nil {
		t.Errorf("got the URL %q; binding its port afterwards returned %v", serverURL, err)
	}
}

func TestServeReturnsTheLogOfAServerThatExits(t *testing.T) {
	server := newServer(t, `echo "$1 on $SPARK_LOCAL_IP with $SPARK_HISTORY_OPTS"; exit 1`)
	err := server.Serve(t.Context(), func(string) { t.Error("onReady was called") })
	fakejob.AssertContains(t, err, "History Server exited", "HistoryServer on 127.0.0.1", `/my \"logs\"" -D`)
}

func TestFetchEventLogs(t *testing.T) {
	t.Parallel()
	directory := fakejob.WriteFiles(t, "empty/.keep", "", "logs/.keep", "", "logs/app", "")
	for location, expected := range map[string]string{
		directory + "/logs":             "file://" + directory + "/logs",
		"file://" + directory + "/logs": "file://" + directory + "/logs",
		"hdfs://namenode/logs":          "hdfs://namenode/logs",
		directory + "/empty":            "there are no event logs in",
		directory + "/missing":          "there are no event logs in",
	} {
		uri, err := Server{EventLogs: location}.fetchEventLogs(t.Context(), t.TempDir())
		fakejob.AssertContains(t, fmt.Sprint(uri, err), expected)
	}
}

func TestFindFreePortRejectsARequestedPortThatIsInUse(t *testing.T) {
	t.Parallel()
	listener, port := listen(t)
	defer listener.Close()
	_, err := findFreePort(port)
	fakejob.AssertContains(t, err, "choose another --port")
}

func TestWaitForListingWaitsForAnApplication(t *testing.T) {
	t.Parallel()
	responses := []string{"<html>starting</html>", "[]", `[{"id": "app"}]`}
	var requestCount atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(writer http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(writer, responses[requestCount.Add(1)-1])
	}))
	defer server.Close()
	if !waitForListing(t.Context(), server.URL) || requestCount.Load() != 3 {
		t.Errorf("it returned after %d requests", requestCount.Load())
	}
}
