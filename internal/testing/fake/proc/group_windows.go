package proc

import (
	"os"
	"os/exec"
)

func setProcessGroup(*exec.Cmd) {}

func killGroup(leader *os.Process) { _ = leader.Kill() }
