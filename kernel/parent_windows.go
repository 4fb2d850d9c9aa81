package kernel

import (
	"context"
	"os"
	"strconv"

	"golang.org/x/sys/windows"
)

// watchParent calls onExit when the Jupyter process that started the kernel or an intermediate wrapper
// has exited. Jupyter omits JPY_PARENT_PID for a kernel that should outlive it.
func watchParent(ctx context.Context, onExit func()) {
	inherited, err := strconv.ParseUint(os.Getenv("JPY_PARENT_PID"), 10, 64)
	if err != nil || inherited == 0 {
		return
	}
	var parents []windows.Handle
	// A wrapper may not have passed on the handle.
	if _, err := windows.GetProcessId(windows.Handle(inherited)); err == nil {
		parents = append(parents, windows.Handle(inherited))
	}
	if parent, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(os.Getppid())); err == nil {
		defer windows.CloseHandle(parent)
		parents = append(parents, parent)
	}
	for len(parents) > 0 && ctx.Err() == nil {
		event, err := windows.WaitForMultipleObjects(parents, false, 200)
		if err != nil {
			return
		}
		if event != uint32(windows.WAIT_TIMEOUT) {
			onExit()
			return
		}
	}
}
