package scheduler

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/leadcron/leadcron/internal/runoutput"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// MaxCheckpoint is the size of the largest checkpoint, in bytes.
const MaxCheckpoint = 4 << 10

// ErrHandOver is what a job returns once [Draining] is closed, to be recorded as
// interrupted and, with [OnInterruptResume], to go on under the next leader. At any
// other time it is a failure.
var ErrHandOver = errors.New("the run stopped for a handover")

var errNoRun = errors.New("the context is not that of a run")

// Checkpoint returns what was last saved for the run that ctx belongs to, or nil.
// A retry gets it under any policy, and a later leader only with [OnInterruptResume].
func Checkpoint(ctx context.Context) []byte {
	r := runOf(ctx)
	if r == nil {
		return nil
	}
	return bytes.Clone(r.lastCheckpoint())
}

// SaveCheckpoint stores up to [MaxCheckpoint] bytes with the run that ctx belongs to.
// It returns nil once they are durable, which takes a write of the ledger; a role makes
// at most 20 such writes a second. It fails on a leader that has been deposed.
//
// After an error the data may have been stored or not. In particular, if ctx has
// ended, the data is still written with the run's result where that is possible.
func SaveCheckpoint(ctx context.Context, data []byte) error {
	var err error
	switch r := runOf(ctx); {
	case r == nil:
		err = errNoRun
	case len(data) > MaxCheckpoint:
		err = Permanent(fmt.Errorf("its %d bytes are above the limit of %d", len(data), MaxCheckpoint))
	default:
		data = bytes.Clone(data)
		r.checkpoint.Store(&data)
		err = r.save(ctx, jobstate.Progress{Checkpoint: data})
	}
	if err != nil {
		return fmt.Errorf("saving the checkpoint: %w", err)
	}
	return nil
}

// Draining returns a channel that is closed once the run's leader has begun to step
// down. The run then has the shutdown grace until ctx ends, and no other tick starts
// meanwhile, so a long job should save a checkpoint and return [ErrHandOver].
// Outside a run the channel is nil.
func Draining(ctx context.Context) <-chan struct{} {
	r := runOf(ctx)
	if r == nil {
		return nil
	}
	return r.runner.claimCtx.Done()
}

// Permanent marks a job's error as one that no retry will mend. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// runContext is a run's own context, through which the functions above find the run.
type runContext struct {
	checkedContext
	run *run
}

type runKey struct{}

func (c *runContext) Value(key any) any {
	switch key {
	case runKey{}:
		return c.run
	case runoutput.Key{}:
		return &c.run.output
	}
	return c.checkedContext.Value(key)
}

func runOf(ctx context.Context) *run {
	r, _ := ctx.Value(runKey{}).(*run)
	return r
}

func (r *run) lastCheckpoint() []byte {
	if saved := r.checkpoint.Load(); saved != nil {
		return *saved
	}
	return r.Checkpoint
}
