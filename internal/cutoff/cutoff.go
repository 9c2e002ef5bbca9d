// Package cutoff recognises the error of an attempt whose worker was stopped from outside. systemd
// signals every process of a service, and Kubernetes every container of a pod, so that is how a
// shutdown can look to a run.
package cutoff

import (
	"errors"
	"os/exec"
	"syscall"
)

// signalledStatus plus a signal's number is the exit status of a shell or a JVM that the signal has ended.
const signalledStatus = 128

type lostConnection struct{ error }

func (e lostConnection) Unwrap() error { return e.error }

// LostConnection marks err as the loss of the connection to a worker. Its text stays the same.
func LostConnection(err error) error { return lostConnection{err} }

// Is reports whether err is a [LostConnection], or the exit of a process for SIGTERM or SIGINT.
func Is(err error) bool {
	if errors.As(err, new(lostConnection)) {
		return true
	}
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok || exit.ProcessState == nil {
		return false
	}
	signal := syscall.Signal(exit.ExitCode() - signalledStatus)
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		signal = status.Signal()
	}
	return signal == syscall.SIGTERM || signal == syscall.SIGINT
}
