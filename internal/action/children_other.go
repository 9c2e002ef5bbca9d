//go:build !linux

package action

import (
	"context"
	"os/exec"
	"syscall"
)

func start(cmd *exec.Cmd) (wait func() error, err error) { return cmd.Wait, cmd.Start() }

func dieWithParent(*syscall.SysProcAttr) {}

// ReapOrphans returns at once: only a Linux container makes a program PID 1.
func ReapOrphans(context.Context) {}
