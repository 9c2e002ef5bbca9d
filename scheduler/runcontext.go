package scheduler

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/runner"
)

// This file is what a job can do with its run's context.

// MaxCheckpoint is the size of the largest checkpoint, in bytes.
const MaxCheckpoint = runner.MaxCheckpoint

// ErrHandOver is what a job returns once [Draining] is closed, to be recorded as
// interrupted and, with [OnInterruptResume], to go on under the next leader. At any
// other time it is a failure.
var ErrHandOver = runner.ErrHandOver

// Checkpoint returns what was last saved for the run that ctx belongs to, or nil.
// A retry gets it under any policy, and a later leader only with [OnInterruptResume].
func Checkpoint(ctx context.Context) []byte { return runner.Checkpoint(ctx) }

// SaveCheckpoint stores up to [MaxCheckpoint] bytes with the run that ctx belongs to.
// It returns nil once they are durable, which takes a write of the ledger; a role makes
// at most 20 such writes a second. It fails on a leader that has been deposed.
//
// After an error the data may have been stored or not. In particular, if ctx has
// ended, the data is still written with the run's result where that is possible.
func SaveCheckpoint(ctx context.Context, data []byte) error {
	if err := runner.SaveCheckpoint(ctx, data); err != nil {
		return fmt.Errorf("saving the checkpoint: %w", err)
	}
	return nil
}

// Draining returns a channel that is closed once the run's leader has begun to step
// down. The run then has the shutdown grace until ctx ends, and no other tick starts
// meanwhile, so a long job should save a checkpoint and return [ErrHandOver].
// Outside a run the channel is nil.
func Draining(ctx context.Context) <-chan struct{} { return runner.Draining(ctx) }

// Launched says that the work of a run with [Job.ReportsLaunch] has begun. In any other run, and outside one, it does nothing.
func Launched(ctx context.Context) { runner.Launched(ctx) }

// Permanent marks a job's error as one that no retry will mend. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return runner.PermanentError{Err: err}
}

// RetryAfter asks for the retry of a failed attempt after the given wait, in place of the job's own.
// It uses up a retry as any failure does, so the job needs one left. It returns nil for nil.
func RetryAfter(wait time.Duration, err error) error { return retry.After(wait, err) }

// Logger returns the logger of the run that ctx belongs to. Its lines go to [Config.Log] with
// the job, run ID and attempt. They are also the run's output, for [Control.Logs]: from level
// Info up, and below that if the log takes them. Outside a run it is [slog.Default].
//
// A call waits for a log that is slow. If the log has stalled, the line is only kept as output.
func Logger(ctx context.Context) *slog.Logger { return runner.Logger(ctx) }
