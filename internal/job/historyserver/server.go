// Package historyserver runs Spark's History Server on loopback, for a job's event logs.
package historyserver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"synapsekernel/internal/cloud/storage"
	"synapsekernel/internal/localspark"
	"synapsekernel/internal/procgroup"
	"synapsekernel/internal/python/interpreter"
	"synapsekernel/internal/retry"
)

const (
	defaultPort = 18080
	// listingTimeout limits the wait for a responding server to list its first application.
	listingTimeout   = 20 * time.Second
	maxErrorLogBytes = 4000
)

// Server configures a History Server.
type Server struct {
	// EventLogs is a directory or a URI. Logs in cloud storage are downloaded, so Spark needs no connector.
	EventLogs string
	Access    storage.Access
	// Port is 0 for defaultPort, or any free port if that is in use.
	Port   int
	Python string
}

// Serve calls onReady with the server's URL, and runs until ctx is done.
func (s Server) Serve(ctx context.Context, onReady func(url string)) error {
	temporaryDirectory, err := os.MkdirTemp("", "synapse-kernel-history-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temporaryDirectory)
	logURI, err := s.fetchEventLogs(ctx, temporaryDirectory)
	if err != nil {
		return err
	}
	port, err := findFreePort(s.Port)
	if err != nil {
		return err
	}
	command, err := s.buildCommand(ctx, logURI, port)
	if err != nil {
		return err
	}
	var log bytes.Buffer
	command.Stdout, command.Stderr = &log, &log
	group, err := procgroup.Start(command, temporaryDirectory)
	if err != nil {
		return err
	}
	defer group.Kill()
	processCtx, markExited := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		_ = command.Wait() // The log is reported instead of the exit code.
		markExited()
	}()
	defer context.AfterFunc(ctx, group.Kill)()

	if url := fmt.Sprintf("http://127.0.0.1:%d", port); waitForListing(processCtx, url) {
		onReady(url)
	}
	<-processCtx.Done()
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("Spark's History Server exited:\n%s", log.Bytes()[max(0, log.Len()-maxErrorLogBytes):])
}

// fetchEventLogs returns a URI of the event logs that Spark can read without a connector.
func (s Server) fetchEventLogs(ctx context.Context, downloadDirectory string) (string, error) {
	directory, isOnDisk := storage.LocalPath(s.EventLogs)
	switch {
	case !strings.Contains(s.EventLogs, ":/"):
		directory, _ = filepath.Abs(s.EventLogs)
	case storage.ValidateURI(s.EventLogs) != nil:
		return s.EventLogs, nil // A scheme such as hdfs://, which Spark reads itself.
	case !isOnDisk:
		directory = downloadDirectory
		if err := storage.Download(ctx, s.EventLogs, s.Access, directory); err != nil {
			return "", err
		}
	}
	if logs, _ := os.ReadDir(directory); len(logs) == 0 || strings.HasPrefix(logs[len(logs)-1].Name(), ".") {
		return "", fmt.Errorf("there are no event logs in %s: the job has not started Spark, "+
			"or it ran with spark.eventLog.enabled false", s.EventLogs)
	}
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(directory), "/"), nil
}

func findFreePort(requestedPort int) (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(cmp.Or(requestedPort, defaultPort)))
	if err != nil && requestedPort == 0 {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return 0, fmt.Errorf("choose another --port: %w", err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

func (s Server) buildCommand(ctx context.Context, logURI string, port int) (*exec.Cmd, error) {
	python, err := interpreter.FindPython(s.Python)
	if err != nil {
		return nil, err
	}
	spark, err := localspark.Inspect(ctx, python)
	if err != nil {
		return nil, err
	}
	command := exec.Command(spark.ScriptPath("spark-class"), "org.apache.spark.deploy.history.HistoryServer")
	// Spark splits the options as a shell does. The server has no authentication, so it listens only on loopback.
	options := fmt.Sprintf(`"-Dspark.history.fs.logDirectory=%s" -Dspark.history.ui.port=%d -Dspark.port.maxRetries=0 `+
		"-Dspark.history.fs.cleaner.enabled=false", strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(logURI), port)
	command.Env = append(os.Environ(),
		"SPARK_HOME="+spark.Home, "SPARK_LOCAL_IP=127.0.0.1", "SPARK_HISTORY_OPTS="+options)
	return command, nil
}

// waitForListing waits until the server lists an application. It returns false if ctx is done first.
func waitForListing(ctx context.Context, url string) bool {
	var deadline time.Time
	for range (retry.Backoff{Initial: 100 * time.Millisecond}).Attempts(ctx) {
		response, err := http.Get(url + "/api/v1/applications")
		if err != nil {
			continue
		}
		var applications []any
		_ = json.NewDecoder(response.Body).Decode(&applications) // A server that is starting returns HTML.
		response.Body.Close()
		deadline = cmp.Or(deadline, time.Now().Add(listingTimeout))
		if len(applications) > 0 || time.Now().After(deadline) {
			return true
		}
	}
	return false
}
