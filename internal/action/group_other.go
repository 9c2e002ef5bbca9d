//go:build !unix

package action

import (
	"context"
	"os/exec"
	"time"
)

// supervise runs cmd, and kills it when ctx ends, which it reports.
func supervise(ctx context.Context, cmd *exec.Cmd, _ time.Duration) (cancelled bool, err error) {
	wait, err := start(cmd)
	if err != nil {
		return false, err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	err = wait()
	return ctx.Err() != nil, err
}
