package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/leadcron/leadcron/internal/retry"
)

const (
	maxRetryBackoff = 5 * time.Minute
	maxErrorText    = 2 << 10
)

var (
	errReplaced = errors.New("a later run replaces this one")
	errTimeout  = fmt.Errorf("the job's timeout has passed: %w", context.DeadlineExceeded)
	errStopped  = errors.New("the scheduler has stopped, and the shutdown grace is over")
	errExited   = errors.New("the job called runtime.Goexit")
)

// execution is a flight in this process.
type execution struct {
	start
	slot   *slot
	job    *Job
	shift  *shift
	ctx    context.Context
	cancel context.CancelCauseFunc

	// result is set when the execution is handed back. It has no Outcome if the
	// job was never called.
	result Result
}

// run calls the job until it succeeds or has no retry left.
func (x *execution) run() {
	e, r := x.shift.engine, &x.result
	err := errExited
	defer func() { x.finish(err) }()

	*r = Result{
		Job: x.job.Name, Tick: x.Tick, ID: runID(x.job.Name, x.Tick, x.Request), Triggered: x.Request != "",
		Identity: e.identity, Term: x.shift.term, Started: e.clock.Now(),
	}
	for pause := x.job.RetryBackoff; ; pause = max(pause, min(2*pause, maxRetryBackoff)) {
		// This is the last check before the job's first step. It reads the clock.
		if x.shift.held.Err() != nil {
			if r.Attempt > 0 {
				r.Outcome = Interrupted
			}
			return
		}
		r.Attempt++
		r.Outcome, err = Failed, errExited
		r.Outcome, err = x.attempt()
		if r.Outcome != Failed && r.Outcome != TimedOut || r.Attempt > x.job.Retries {
			return
		}
		e.log.Warn("attempt failed", "job", r.Job, "term", r.Term, "tick", r.Tick, "attempt", r.Attempt, "retry", pause, "err", err)
		if !x.pause(pause) {
			r.Outcome = x.cutOff()
			return
		}
	}
}

func (x *execution) attempt() (outcome Outcome, err error) {
	ctx, r, log := x.ctx, &x.result, x.shift.log
	if x.job.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, x.job.Timeout, errTimeout)
		defer cancel()
	}
	defer func() {
		if p := recover(); p != nil {
			outcome, err = Failed, fmt.Errorf("panic: %v", p)
			log.Error("job panicked", "job", r.Job, "term", r.Term, "tick", r.Tick, "err", err, "stack", string(debug.Stack()))
		}
	}()
	if log.Enabled(ctx, slog.LevelDebug) {
		log.Debug("run started", "job", r.Job, "term", r.Term, "tick", r.Tick, "attempt", r.Attempt)
	}
	err = x.job.Func(ctx, Run{Job: r.Job, Tick: r.Tick, ID: r.ID, Attempt: r.Attempt, Term: r.Term, Identity: r.Identity, Triggered: r.Triggered})
	switch {
	case err == nil:
		return Succeeded, nil
	case ctx.Err() == nil:
		return Failed, err
	case errors.Is(context.Cause(ctx), errTimeout):
		return TimedOut, err
	}
	return x.cutOff(), err
}

func (x *execution) cutOff() Outcome {
	if errors.Is(context.Cause(x.ctx), errReplaced) {
		return Cancelled
	}
	return Interrupted
}

// pause waits for a retry. A step-down does not wait for one.
func (x *execution) pause(d time.Duration) bool {
	ctx, cancel := context.WithCancel(x.ctx)
	defer cancel()
	defer context.AfterFunc(x.shift.open, cancel)()
	return retry.Sleep(ctx, d)
}

// finish hands the execution back to its engine.
func (x *execution) finish(err error) {
	e, r := x.shift.engine, &x.result
	defer x.shift.running.Done()
	if x.cancel != nil {
		x.cancel(nil)
	}
	if r.Outcome != "" {
		r.Duration = max(0, e.clock.Now().Sub(r.Started))
		if err != nil {
			r.Error = clip(fmt.Sprint(err), maxErrorText) // Sprint survives a nil pointer in an error
		}
	}
	result := *r
	e.inbox.handBack(x)
	if result.Outcome != "" {
		e.report(result)
	}
}
