//go:build unix

package action

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"github.com/leadcron/leadcron/internal/child"
)

// watchdogScript reads a process group's number, and kills the group when its
// input ends, which happens when this process dies, however it dies. It then
// closes the lifeline, and removes the directory $1 unless that is empty text.
const watchdogScript = `trap '' HUP INT QUIT TERM; read group && { read never; kill -9 "-$group"; }; exec 3>&-; [ -z "$1" ] || rm -rf -- "$1"`

// startWatchdog starts a shell that awaits a group's number on orders. It holds
// lifeline open, so this process is not proven dead until the group is killed.
// scratch is the absolute path of a directory that must not outlast this process, or empty.
// Where there is no shell there is no watchdog, and only child.DieWithParent helps.
func startWatchdog(shell string, lifeline *os.File, scratch string) (orders io.Writer, dismiss func(), err error) {
	cmd := exec.Command(shell, "-c", watchdogScript, "leadcron-watchdog", scratch)
	cmd.Env, cmd.Dir = []string{}, "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of signals to our own group
	if lifeline != nil {
		cmd.ExtraFiles = []*os.File{lifeline}
	}
	var wait func() error
	if orders, err = cmd.StdinPipe(); err == nil {
		wait, err = child.Start(cmd)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return io.Discard, func() {}, nil
	} else if err != nil {
		return nil, nil, fmt.Errorf("start the command's watchdog: %w", err)
	}
	return orders, func() {
		_ = cmd.Process.Kill()
		_ = wait()
	}, nil
}
