// Package proc runs the child processes of the fakes, and kills them on shutdown.
package proc

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// Process is a child process and its descendants.
type Process struct {
	Stdout, Stderr *Log
	// Done is closed when the child has exited. Err is valid after that.
	Done chan struct{}
	Err  error

	cmd *exec.Cmd
}

var children = struct {
	sync.Mutex
	running map[*Process]bool
	closed  bool
}{running: map[*Process]bool{}}

// Start runs cmd in a new process group, which is killed when cmd exits. It retains the last maxLines lines of stderr,
// and of stdout unless cmd redirects it. With mergeStreams, Stdout receives both.
func Start(cmd *exec.Cmd, maxLines int, mergeStreams bool) (*Process, error) {
	process := &Process{
		Stdout: &Log{maxLines: maxLines},
		Stderr: &Log{maxLines: maxLines},
		Done:   make(chan struct{}),
		cmd:    cmd,
	}
	if cmd.Stdout == nil {
		cmd.Stdout = process.Stdout
	}
	cmd.Stderr = process.Stderr
	if mergeStreams {
		cmd.Stderr = process.Stdout
	}
	cmd.WaitDelay = time.Second // A grandchild may hold the pipes open.
	setProcessGroup(cmd)

	children.Lock()
	defer children.Unlock()
	if children.closed {
		return nil, errors.New("the fake is shutting down")
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	children.running[process] = true
	go process.wait()
	return process, nil
}

func (p *Process) wait() {
	if err := p.cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
		p.Err = err
	}
	children.Lock()
	killGroup(p.cmd.Process)
	delete(children.running, p)
	children.Unlock()
	close(p.Done)
}

// Kill kills the process and its descendants, and waits for the process to exit.
func (p *Process) Kill() {
	children.Lock()
	if children.running[p] {
		killGroup(p.cmd.Process)
	}
	children.Unlock()
	<-p.Done
}

// KillAll kills every child, and makes later calls to Start fail.
func KillAll() {
	var wg sync.WaitGroup
	children.Lock()
	children.closed = true
	for process := range children.running {
		wg.Go(process.Kill)
	}
	children.Unlock()
	wg.Wait()
}

// FindFreePort returns an unused loopback port, for a child that cannot listen on port 0.
func FindFreePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// Serve starts a server, waits until it listens on the loopback port, and returns that address.
func Serve(cmd *exec.Cmd, port int) (string, error) {
	process, err := Start(cmd, 50, true)
	if err != nil {
		return "", err
	}
	address := fmt.Sprintf("127.0.0.1:%d", port)
	deadline := time.After(3 * time.Minute)
	for {
		if conn, err := net.Dial("tcp", address); err == nil {
			return address, conn.Close()
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-deadline:
			process.Kill()
		case <-process.Done:
		}
		return "", fmt.Errorf("%s did not start:\n%s", cmd.Path, strings.Join(process.Stdout.Lines(), "\n"))
	}
}
