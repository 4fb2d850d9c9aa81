//go:build unix

package kernel

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// fakeIntrospector handles code that starts with a percent sign.
type fakeIntrospector struct{}

func (fakeIntrospector) Complete(_ context.Context, code string, cursor int) object {
	if !strings.HasPrefix(code, "%") {
		return nil
	}
	return object{"matches": []string{"%magic"}, "cursor_end": cursor}
}

func (fakeIntrospector) Inspect(_ context.Context, code string, cursor int) object {
	if !strings.HasPrefix(code, "%") {
		return nil
	}
	return object{"data": object{"text/plain": fmt.Sprintf("help at %d", cursor)}}
}

func TestIntrospectRespondsWithoutAChildOrForwards(t *testing.T) {
	c := startKernel(t, Options{Python: "no-such-python", Introspector: fakeIntrospector{}})
	c.send(shell, "complete_request", object{"code": "%ma"})
	c.expect(shell, "complete_reply", `"%magic"`, `"cursor_end":3`)
	c.send(shell, "inspect_request", object{"code": "len", "cursor_pos": -1})
	c.expect(shell, "inspect_reply", "LocalPythonError", "synapse-kernel install --python")
}

func TestIntrospectRespondsWhileACellRuns(t *testing.T) {
	c := startKernel(t, Options{Python: findTestPython(t), Introspector: fakeIntrospector{}})
	c.send(shell, "complete_request", object{"code": "isinstan", "cursor_pos": 8})
	c.expect(shell, "complete_reply", `"isinstance"`)
	c.send(shell, "inspect_request", object{"code": "len", "cursor_pos": 3})
	c.expect(shell, "inspect_reply", "number of items")

	c.execute("import time; print('running', flush=True); time.sleep(600)")
	c.expect(iopub, "stream", "running")
	c.send(shell, "complete_request", object{"code": "%😀", "cursor_pos": 3})
	c.expect(shell, "complete_reply", `"matches":["%magic"]`, `"cursor_end":2`)
	for _, state := range []string{"busy", "idle", "busy"} {
		c.expect(iopub, "status", state)
	}
	c.send(shell, "inspect_request", object{"code": "%ma", "cursor_pos": 1, "detail_level": 1})
	c.expect(shell, "inspect_reply", "help at 1")
}

func newBootstrap(text string) func() (string, error) {
	return func() (string, error) { return text, nil }
}

func TestBootstrapRunsInASeparateNamespaceInEachChild(t *testing.T) {
	c := startKernel(t, Options{
		Python: findTestPython(t),
		Bootstrap: newBootstrap("import os\n" +
			"get_ipython().register_magic_function(lambda _: len(os.fsencode('日本')) == 6, magic_name='ready')"),
	})
	for _, count := range []int{1, 3} {
		c.execute("ready = %ready\nready, 'os' in dir(), In[:-1]")
		c.expect(iopub, "execute_result", "(True, False, ["+strings.Repeat("'', ", count-1)+"''])")
		c.expect(shell, "execute_reply", `"ok"`)
		c.execute("import os; os._exit(1)")
		c.expect(shell, "execute_reply", "LocalPythonDied", fmt.Sprintf(`"execution_count":%d`, count+1))
	}
}

func TestConnectSucceedsWithoutTheWelcomeAndTheFirstStatuses(t *testing.T) {
	c := startKernel(t, Options{Python: findTestPython(t), Bootstrap: newBootstrap(`
kernel = get_ipython().kernel
kernel.iopub_thread._send_welcome_message = lambda subscription: None
def drop_status(status, *args, **kwargs):
    if status == "idle":
        del kernel._publish_status
kernel._publish_status = drop_status`)})
	c.execute("print('first output')")
	c.expect(iopub, "stream", "first output")
}

func TestBrokenBootstrapFailsCells(t *testing.T) {
	c := startKernel(t, Options{Python: findTestPython(t), Bootstrap: newBootstrap("import no_such_module")})
	c.execute("1")
	c.expect(shell, "execute_reply", "ipykernel did not start", "No module named 'no_such_module'")
}

func fileExists(path string) func() bool {
	return func() bool {
		_, err := os.Stat(path)
		return err == nil
	}
}

func TestOnShutdownRunsConcurrentlyWithTheChildsExit(t *testing.T) {
	directory := t.TempDir()
	started, exiting := filepath.Join(directory, "started"), filepath.Join(directory, "exiting")
	var finished atomic.Bool
	c := startKernel(t, Options{Python: findTestPython(t), OnShutdown: func(ctx context.Context) {
		_ = os.WriteFile(started, nil, 0o600)
		waitUntil(t, "the child's exit handler sees OnShutdown", fileExists(exiting))
		finished.Store(ctx.Err() == nil)
	}})
	c.execute(fmt.Sprintf(`
import atexit, os, time
@atexit.register
def hang():
    while not os.path.exists(%q): time.sleep(0.01)
    open(%q, "w").close()
    time.sleep(600)
print("running", flush=True)
time.sleep(600)`, started, exiting))
	c.expect(iopub, "stream", "running")
	c.send(control, "shutdown_request", object{"restart": true})
	c.expect(control, "shutdown_reply", `"restart":true`)
	if !finished.Load() {
		t.Error("OnShutdown was cancelled")
	}
}

func TestRunCallsOnShutdownOnceAndSignalsDoNotCancelIt(t *testing.T) {
	for _, first := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		var finished atomic.Int32
		c := startKernel(t, Options{Python: "no-such-python", OnShutdown: func(ctx context.Context) {
			for _, repeated := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE} {
				_ = syscall.Kill(os.Getpid(), repeated)
			}
			select {
			case <-ctx.Done():
			case <-time.After(100 * time.Millisecond):
				finished.Add(1)
			}
		}})
		_ = syscall.Kill(os.Getpid(), first)
		<-c.done
		if finished.Load() != 1 {
			t.Errorf("%v: OnShutdown finished %d times", first, finished.Load())
		}
	}
}

func TestKernelInfoComesFromTheCacheBeforeTheChild(t *testing.T) {
	options := Options{Python: findTestPython(t), InfoCache: t.TempDir(), Version: "1.2"}
	options.Bootstrap = newBootstrap("import time; time.sleep(600)")
	expectInfo := func(texts ...string) {
		c := startKernel(t, options)
		c.send(shell, "kernel_info_request", object{})
		c.expect(shell, "kernel_info_reply", append(texts, `"name":"python"`, `"implementation_version":"1.2"`)...)
		c.send(shell, "shutdown_request", object{})
		<-c.done
	}
	expectInfo(`"version":"3"`)
	if err := Check(t.Context(), Options{Python: options.Python, InfoCache: options.InfoCache}); err != nil {
		t.Fatal(err)
	}
	expectInfo(`"version":"3.`, "kernel subshells")
}

func TestCheckReportsEachLaunchFailureWithItsFix(t *testing.T) {
	for report, expected := range map[string]string{
		`{"unsupported":"python","python_version":"3.10.1"}`:    "Python 3.10.1, which is not supported",
		`{"unsupported":"ipykernel","ipykernel_version":"7.1"}`: `my python" -m pip install --upgrade ipykernel`,
		`{"missing_module":"zmq","error":"Traceback"}`:          "has no module zmq",
		`{"error":"Traceback"}`:                                 "ipykernel did not start",
		`{"transport":"ipc","ip":"/no/such/socket"}`:            "cannot connect to the local Python",
	} {
		python := filepath.Join(t.TempDir(), "my python")
		script := "#!/bin/sh\necho banner\necho '" + reportPrefix + report + "'\n"
		if err := os.WriteFile(python, []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := Check(t.Context(), Options{Python: python}); !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("%s: got %v, expected %q", report, err, expected)
		}
	}
}
