package kernel

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"synapsekernel/internal/procgroup"
)

//go:embed launch.py
var launchScript []byte

const (
	// reportPrefix marks the launch script's report among Python's other output at startup.
	reportPrefix = "synapse-kernel-report:"
	// maxSocketPath is macOS's limit on the path of a Unix socket, the lowest of any platform.
	maxSocketPath = 103
	pythonHint    = "To choose a Python (3.11 or later, with ipykernel), run this and restart the kernel:\n" +
		"    synapse-kernel install --python PATH"
)

// launcher starts children. They share the clients' key, so messages pass through unchanged.
type launcher struct {
	options Options
	clients connection
	signer  *signer
}

// launchReport is the launch script's result: the child's ports, or an error.
type launchReport struct {
	connection
	PythonVersion    string `json:"python_version"`
	IPyKernelVersion string `json:"ipykernel_version"`
	Unsupported      string `json:"unsupported"` // python or ipykernel
	MissingModule    string `json:"missing_module"`
	Error            string `json:"error"`
}

// start returns a child that is ready for requests, and passes each message from it to deliver.
func (l launcher) start(ctx context.Context, executionCount int, deliver func(channel, *message)) (*child, error) {
	directory, err := os.MkdirTemp("", "synapse-kernel-")
	if err != nil {
		return nil, fmt.Errorf("The local Python needs a temporary directory: %w", err)
	}
	child, output, err := l.spawn(directory, executionCount)
	if err != nil {
		os.RemoveAll(directory)
		return nil, fmt.Errorf("The local Python did not start: %w\n%s", err, pythonHint)
	}
	defer output.Close()
	// Each step below returns when the process exits.
	defer context.AfterFunc(ctx, child.group.Kill)()
	report, err := l.readReport(output)
	if err == nil {
		err = child.connect(report.connection, l.signer, deliver)
	}
	slog.Debug("ipykernel started", "child_pid", child.command.Process.Pid, "python_version", report.PythonVersion,
		"ipykernel_version", report.IPyKernelVersion, "ready", err == nil)
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s exited during startup (%s). Its output is in Jupyter's log.\n%s",
			l.options.Python, child.wait(), pythonHint)
	}
	if err != nil {
		child.kill()
		return nil, err
	}
	return child, nil
}

func (l launcher) spawn(directory string, executionCount int) (*child, io.ReadCloser, error) {
	script, err := l.writeFiles(directory, executionCount)
	if err != nil {
		return nil, nil, err
	}
	output, input, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer input.Close()
	command := exec.Command(l.options.Python, script, "-f", filepath.Join(directory, "connection.json"))
	// ipykernel watches its parent, in case the group's watchdog is killed first. Windows has the job object instead.
	parentPID := os.Getpid()
	if runtime.GOOS == "windows" {
		parentPID = 0
	}
	command.Env = append(os.Environ(), "JPY_PARENT_PID="+strconv.Itoa(parentPID))
	command.Stdout, command.Stderr = input, os.Stderr
	group, err := procgroup.Start(command, directory)
	if err != nil {
		output.Close()
		return nil, nil, err
	}
	return newChild(command, group, directory), output, nil
}

func (l launcher) writeFiles(directory string, executionCount int) (script string, err error) {
	// ipykernel selects the ports.
	private := connection{Key: l.clients.Key, Scheme: l.clients.Scheme}
	private.Transport, private.IP = "ipc", filepath.Join(directory, "zmq")
	if runtime.GOOS == "windows" || len(private.IP+"-0") > maxSocketPath {
		private.Transport, private.IP = "tcp", "127.0.0.1"
	}
	public := l.options.ConnectionFile
	if public != "" {
		if public, err = filepath.Abs(public); err != nil {
			return "", err
		}
	}
	var bootstrap string
	if l.options.Bootstrap != nil {
		if bootstrap, err = l.options.Bootstrap(); err != nil {
			return "", err
		}
	}
	// Libraries look for this name in sys.argv to detect a notebook.
	script = filepath.Join(directory, "ipykernel_launcher.py")
	return script, errors.Join(
		os.WriteFile(script, launchScript, 0o600),
		os.WriteFile(filepath.Join(directory, "connection.json"), mustJSON(private), 0o600),
		os.WriteFile(filepath.Join(directory, "settings.json"), mustJSON(object{
			"bootstrap":       bootstrap,
			"execution_count": executionCount,
			"connection_file": public,
			"report_prefix":   reportPrefix,
		}), 0o600),
	)
}

func (l launcher) readReport(output io.Reader) (report launchReport, err error) {
	lines := bufio.NewReader(output)
	var line string
	for !strings.Contains(line, reportPrefix) {
		if line, err = lines.ReadString('\n'); err != nil {
			return report, err
		}
	}
	_, text, _ := strings.Cut(line, reportPrefix)
	err = json.Unmarshal([]byte(text), &report)
	python := l.options.Python
	if strings.Contains(python, " ") {
		python = `"` + python + `"`
	}
	switch {
	case report.Unsupported == "python":
		err = fmt.Errorf("%s is Python %s, which is not supported.\n%s", python, report.PythonVersion, pythonHint)
	case report.Unsupported == "ipykernel":
		err = fmt.Errorf("Cells need ipykernel 7.2 or later, and %[1]s has %s. This upgrades it:\n"+
			"    %[1]s -m pip install --upgrade ipykernel", python, report.IPyKernelVersion)
	case report.MissingModule != "":
		err = fmt.Errorf("Cells need ipykernel, and %[1]s has no module %s. This installs it:\n"+
			"    %[1]s -m pip install ipykernel", python, report.MissingModule)
	case report.Error != "":
		err = fmt.Errorf("ipykernel did not start in %s:\n%s", python, report.Error)
	}
	return report, err
}
