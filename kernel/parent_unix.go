//go:build unix

package kernel

import (
	"context"
	"errors"
	"os"
	"strconv"
	"syscall"
	"time"
)

// watchParent calls onExit when the Jupyter process that started the kernel has exited. Jupyter
// omits JPY_PARENT_PID for a kernel that should outlive it.
func watchParent(ctx context.Context, onExit func()) {
	jupyter, err := strconv.Atoi(os.Getenv("JPY_PARENT_PID"))
	if err != nil || jupyter <= 0 {
		return
	}
	exists := func() bool { return !errors.Is(syscall.Kill(jupyter, 0), syscall.ESRCH) }
	// A wrapper process may be the direct parent, and Jupyter may be outside the kernel's container.
	parent, visible := os.Getppid(), exists()
	for os.Getppid() == parent && (!visible || exists()) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(500 * time.Millisecond):
		}
	}
	onExit()
}
