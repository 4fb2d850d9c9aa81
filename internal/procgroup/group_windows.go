package procgroup

import (
	"fmt"
	"os/exec"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Group is a job object for the child and its descendants. Windows kills them when
// its last handle closes, which happens on any exit of this process.
type Group struct {
	mu     sync.Mutex
	job    windows.Handle
	event  windows.Handle // ipykernel raises KeyboardInterrupt when it is set
	killed bool
}

// Start starts command in a new group. Temporary directories are not removed on Windows.
func Start(command *exec.Cmd, _ ...string) (*Group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	group := &Group{job: job}
	if err := group.start(command); err != nil {
		group.Kill()
		return nil, err
	}
	return group, nil
}

func (g *Group) start(command *exec.Cmd) (err error) {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	inheritable := windows.SecurityAttributes{InheritHandle: 1}
	inheritable.Length = uint32(unsafe.Sizeof(inheritable))
	if g.event, err = windows.CreateEvent(&inheritable, 0, 0, nil); err != nil {
		return err
	}
	command.SysProcAttr = Detached()
	command.SysProcAttr.AdditionalInheritedHandles = []syscall.Handle{syscall.Handle(g.event)}
	command.Env = append(command.Environ(), fmt.Sprintf("JPY_INTERRUPT_EVENT=%d", g.event))
	if err := command.Start(); err != nil {
		return err
	}
	const access = windows.PROCESS_SET_QUOTA | windows.PROCESS_TERMINATE
	process, err := windows.OpenProcess(access, false, uint32(command.Process.Pid))
	if err == nil {
		defer windows.CloseHandle(process)
		err = windows.AssignProcessToJobObject(g.job, process)
	}
	if err != nil {
		_ = command.Process.Kill()
		_ = command.Wait()
	}
	return err
}

// Terminate is Kill: Windows has no graceful termination for a process without a window.
func (g *Group) Terminate() { g.Kill() }

// Interrupt reaches only a child that watches the event in JPY_INTERRUPT_EVENT, as ipykernel does.
func (g *Group) Interrupt() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.killed {
		_ = windows.SetEvent(g.event)
	}
}

// Kill terminates every member and releases the group. It is idempotent.
func (g *Group) Kill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.killed {
		g.killed = true
		_ = windows.CloseHandle(g.job)
		_ = windows.CloseHandle(g.event)
	}
}

// Detached returns attributes that isolate a process from the console's Ctrl-C and close events.
func Detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}
