//go:build unix

package action

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/leadcron/leadcron/internal/child"
	"github.com/leadcron/leadcron/scheduler"
)

// exitTime is how long a process gets to exit by itself after its command has.
// The command may have sent it a signal as its last step.
const exitTime = 100 * time.Millisecond

// starting holds a token for each command that is being started.
var starting = make(chan struct{}, maxStarting)

// supervise runs cmd as the leader of a process group, and returns when that
// group is gone or killed.
func (c command) supervise(ctx context.Context, cmd *exec.Cmd, lifeline *os.File) (ending, error) {
	select {
	case starting <- struct{}{}:
	case <-ctx.Done():
		return cancelled, ended(ctx)
	}
	started := sync.OnceFunc(func() { <-starting })
	defer started()

	orders, dismiss, err := startWatchdog("/bin/sh", lifeline, c.scratch)
	if err != nil {
		return complete, err
	}
	defer dismiss()
	output, err := pipeOutput(cmd)
	if err != nil {
		return complete, err
	}
	defer output.finish()

	// The kernel sends the parent-death signal when the starting thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	child.DieWithParent(cmd.SysProcAttr)
	if err := ended(ctx); err != nil {
		return cancelled, err
	}
	wait, err := child.Start(cmd)
	if err != nil {
		return complete, err
	}
	group := &processGroup{id: cmd.Process.Pid}
	fmt.Fprintln(orders, group.id)
	output.closeWriteEnds()
	started()
	scheduler.Launched(ctx)

	end := sync.OnceFunc(func() { group.end(c.killDelay) })
	defer context.AfterFunc(ctx, end)()
	err = wait()
	c.awaitLeftovers(ctx, group, output)

	wasCancelled, leftovers := ctx.Err() != nil, group.alive()
	end()
	whole := output.finish()
	switch {
	case wasCancelled:
		return cancelled, err
	case leftovers:
		return killedLeftovers, err
	case !whole:
		return outputLeftOpen, err
	}
	return complete, err
}

// awaitLeftovers gives what a command has left running the time that it is due.
func (c command) awaitLeftovers(ctx context.Context, group *processGroup, output *outputPipes) {
	if c.Background == "wait" {
		group.await(ctx)
		output.await(ctx)
		return
	}
	// A process that still has the output may be a filter such as tee, at its last lines.
	forOutput, cancel := context.WithTimeout(ctx, c.killDelay)
	defer cancel()
	leftovers := group.alive() // asked at once, while the group's number cannot have been reused
	output.await(forOutput)
	if !leftovers {
		return
	}
	forExit, cancel := context.WithTimeout(ctx, exitTime)
	defer cancel()
	group.await(forExit)
}
