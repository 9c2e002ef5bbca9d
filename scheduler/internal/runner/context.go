package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/logqueue"
	"github.com/leadcron/leadcron/internal/runoutput"
	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file is a run's context, and what a job can do with it. Package scheduler documents that for users.

// MaxCheckpoint is the size of the largest checkpoint, in bytes.
const MaxCheckpoint = 4 << 10

// ErrHandOver is what a job returns to stop for a step-down.
var ErrHandOver = errors.New("the run stopped for a handover")

var (
	errNoRun    = errors.New("the context is not that of a run")
	errRunEnded = errors.New("the run has ended")
)

// PermanentError is a job's error that no retry will mend.
type PermanentError struct{ Err error }

func (e PermanentError) Error() string { return e.Err.Error() }
func (e PermanentError) Unwrap() error { return e.Err }

// Checkpoint returns nil outside a run.
func Checkpoint(ctx context.Context) []byte {
	r := runOf(ctx)
	if r == nil {
		return nil
	}
	return bytes.Clone(r.lastCheckpoint())
}

// SaveCheckpoint returns nil once data is durable.
func SaveCheckpoint(ctx context.Context, data []byte) error {
	r := runOf(ctx)
	if r == nil {
		return errNoRun
	}
	if len(data) > MaxCheckpoint {
		return PermanentError{fmt.Errorf("its %d bytes are above the limit of %d", len(data), MaxCheckpoint)}
	}
	data = bytes.Clone(data)
	r.checkpoint.Store(&data)
	return r.save(ctx, jobstate.Progress{Checkpoint: data})
}

// Draining returns a channel that is closed at the start of a step-down, or nil outside a run.
func Draining(ctx context.Context) <-chan struct{} {
	r := runOf(ctx)
	if r == nil {
		return nil
	}
	return r.runner.term.Claiming.Done()
}

// Launched tells the engine that the run's work has begun.
func Launched(ctx context.Context) {
	if r := runOf(ctx); r != nil && r.Job.ReportsLaunch {
		r.runner.table.Send(engine.RunLaunched{Run: r.Run})
	}
}

// Logger returns a logger whose lines are also the run's output, or [slog.Default] outside a run.
func Logger(ctx context.Context) *slog.Logger {
	r := runOf(ctx)
	if r == nil {
		return slog.Default()
	}
	log := logqueue.Bulk(r.log()).With("attempt", r.Attempt())
	level := slog.LevelInfo
	if log.Enabled(ctx, slog.LevelDebug) {
		level = slog.LevelDebug
	}
	kept := slog.NewTextHandler(&r.output, &slog.HandlerOptions{Level: level})
	return slog.New(slog.NewMultiHandler(kept, log.Handler()))
}

// runContext is a run's own context, through which the functions above find the run. It makes
// its cancellable part on first use, so a short run that has no use for it does not pay for it.
type runContext struct {
	run *run

	once        sync.Once
	cancellable context.Context
	cancelFunc  context.CancelCauseFunc
}

func (c *runContext) made() context.Context {
	c.once.Do(func() { c.cancellable, c.cancelFunc = context.WithCancelCause(c.run.runner.ctx) })
	return c.cancellable
}

func (c *runContext) cancel(cause error) {
	c.made()
	c.cancelFunc(cause)
}

// end is for a run that has returned. Its job may have kept the context.
func (c *runContext) end() {
	c.once.Do(func() { c.cancellable, c.cancelFunc = c.run.runner.ended, func(error) {} })
	c.cancelFunc(errRunEnded)
}

func (c *runContext) Deadline() (time.Time, bool) { return c.run.runner.ctx.Deadline() }
func (c *runContext) Done() <-chan struct{}       { return c.made().Done() }
func (c *runContext) Err() error                  { return checkedContext{c.made(), c.run.runner.ctx}.Err() }

type runKey struct{}

func (c *runContext) Value(key any) any {
	switch key {
	case runKey{}:
		return c.run
	case runoutput.Key{}:
		return &c.run.output
	}
	return c.made().Value(key)
}

func runOf(ctx context.Context) *run {
	r, _ := ctx.Value(runKey{}).(*run)
	return r
}

// withValues is a context that also has the values of another.
type withValues struct {
	context.Context
	more context.Context
}

func (c withValues) Value(key any) any {
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.more.Value(key)
}

// checkedContext is a context whose Err first calls an ancestor's. A term's Err
// reads the clock and ends the term if it is over, which cancels its descendants.
// So Err is right even if the process has just woken and no timer has fired yet.
type checkedContext struct {
	context.Context
	ancestor context.Context
}

func (c checkedContext) Err() error {
	_ = c.ancestor.Err()
	return c.Context.Err()
}
