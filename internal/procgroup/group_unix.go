//go:build unix

// Package procgroup starts a process so that it and its descendants terminate with this process, even if this one
// is killed. The caller waits for the command, and then calls Kill.
package procgroup

import (
	"io"
	"os/exec"
	"sync"
	"syscall"
)

// watchdogScript waits for its stdin to close, which happens on any exit of this process, and then
// kills its process group. Unlike a poller inside Python it needs no GIL, and unlike Linux's
// parent-death signal it reaches grandchildren, and works on macOS.
const watchdogScript = `trap '' INT TERM HUP; read -r line; rm -rf -- "$@"; kill -s KILL 0`

// Group is a process group for the child and its descendants, isolated from this process's signals.
// The watchdog is its leader, so its id cannot be reused before the watchdog is waited for.
type Group struct {
	mu       sync.Mutex
	watchdog *exec.Cmd // nil once killed
	stdin    io.Closer
}

// Start starts command in a new group. If this process exits before Kill, temporaryDirectories are removed.
func Start(command *exec.Cmd, temporaryDirectories ...string) (*Group, error) {
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript, "synapse-kernel-watchdog")
	watchdog.Args = append(watchdog.Args, temporaryDirectories...)
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := watchdog.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := watchdog.Start(); err != nil {
		return nil, err
	}
	group := &Group{watchdog: watchdog, stdin: stdin}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watchdog.Process.Pid}
	if err := command.Start(); err != nil {
		group.Kill()
		return nil, err
	}
	return group, nil
}

// Interrupt sends SIGINT to every member.
func (g *Group) Interrupt() { g.signal(syscall.SIGINT) }

// Terminate sends SIGTERM to every member.
func (g *Group) Terminate() { g.signal(syscall.SIGTERM) }

func (g *Group) signal(signal syscall.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.watchdog != nil {
		_ = syscall.Kill(-g.watchdog.Process.Pid, signal)
	}
}

// Kill terminates every member and releases the group. It is idempotent.
func (g *Group) Kill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.watchdog != nil {
		_ = syscall.Kill(-g.watchdog.Process.Pid, syscall.SIGKILL)
		g.stdin.Close()
		_ = g.watchdog.Wait()
		g.watchdog = nil
	}
}

// Detached returns attributes that isolate a process from the terminal's SIGINT and SIGHUP.
func Detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
