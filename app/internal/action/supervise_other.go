//go:build !unix

package action

import (
	"context"
	"errors"
	"os"
	"os/exec"

	"github.com/leadcron/leadcron/internal/child"
	"github.com/leadcron/leadcron/scheduler"
)

// supervise runs cmd, and kills it when ctx ends.
func (c command) supervise(ctx context.Context, cmd *exec.Cmd, _ *os.File) (ending, error) {
	cmd.WaitDelay = c.killDelay // for a background process that keeps the output open
	wait, err := child.Start(cmd)
	if err != nil {
		return complete, err
	}
	scheduler.Launched(ctx)
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	err = wait()
	switch {
	case ctx.Err() != nil:
		return cancelled, err
	case errors.Is(err, exec.ErrWaitDelay):
		return outputLeftOpen, nil
	}
	return complete, err
}
