//go:build unix

package procgroup

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"testing"
)

// startShell returns once script has printed a line. output reaches EOF when every descendant has exited.
func startShell(t *testing.T, script string, temporaryDirectories ...string) (group *Group, output io.Reader) {
	t.Helper()
	command := exec.Command("/bin/sh", "-c", script)
	stdout, err := command.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if group, err = Start(command, temporaryDirectories...); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		group.Kill()
		_ = command.Wait()
	})
	lines := bufio.NewReader(stdout)
	if _, err := lines.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return group, lines
}

// withGrandchild prints "survived" unless a grandchild that ignores signals is killed.
const withGrandchild = `trap '' INT TERM; (echo started; sleep 30; echo survived) & wait`

func TestKillTerminatesDescendants(t *testing.T) {
	group, output := startShell(t, withGrandchild)
	group.Kill()
	if text, err := io.ReadAll(output); len(text) > 0 || err != nil {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestWatchdogCleansUpWhenItsStdinCloses(t *testing.T) {
	directory := t.TempDir()
	group, output := startShell(t, withGrandchild, directory)
	group.stdin.Close() // The exit of this process has the same effect.
	if text, err := io.ReadAll(output); len(text) > 0 || err != nil {
		t.Errorf("got %q, %v", text, err)
	}
	if _, err := os.Stat(directory); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the temporary directory was not removed: %v", err)
	}
}

func TestInterruptAndTerminateSendTheirSignals(t *testing.T) {
	const script = `trap 'echo INT; exit' INT; trap 'echo TERM; exit' TERM; echo started; while :; do sleep 0.05; done`
	for expected, send := range map[string]func(*Group){"INT\n": (*Group).Interrupt, "TERM\n": (*Group).Terminate} {
		group, output := startShell(t, script)
		send(group)
		if text, err := io.ReadAll(output); string(text) != expected {
			t.Errorf("got %q, %v; expected %q", text, err, expected)
		}
	}
}

func TestStartReportsAMissingProgram(t *testing.T) {
	if _, err := Start(exec.Command("/no/such/program")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
