package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/cutoff"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/leader"
)

// This file is how a run makes its attempts in this process, and what each comes to.

// execute calls the job until it succeeds or has no retry left.
func (r *run) execute() {
	rn, result := r.runner, &r.result
	r.makeContext()
	result.Job, result.Tick, result.Triggered = r.job.Name, r.Tick, r.Triggered()
	result.ID, result.Identity, result.Term = r.RunID(r.job.Name), rn.identity, rn.term
	result.Task, result.Final = r.job.policy().Task(), true
	r.output.Discards = rn.discardsOutput || r.job.DiscardOutput
	r.output.Secrets = rn.secrets
	var err error
	defer func() { r.finish(err) }() // also if the job calls runtime.Goexit

	result.Started = rn.clock.Now()
	r.startRunSpan()
	if r.job.Remote != nil {
		err = r.followRemote()
		return
	}
	// This is the last check before the job's first step. It reads the clock.
	for rn.runCtx.Err() == nil {
		result.Attempt++
		result.Outcome, err = Failed, errExited // stands if attempt never returns
		result.Outcome, err = r.attempt()
		r.endAttemptSpan(err)

		if !r.mayRetry(err) {
			return
		}
		if !r.waitForRetry(err) {
			break
		}
	}
	result.Outcome = r.outcomeOfCancellation()
}

// mayRetry is asked after an attempt that returned err.
func (r *run) mayRetry(err error) bool {
	failed := r.result.Outcome == Failed || r.result.Outcome == TimedOut
	if !failed || r.IsForOtherWork(r.job.policy()) { // as an adopted run can be
		return false
	}
	return r.result.Attempt <= r.job.Retries && !isPermanent(err)
}

// isPermanent is false for a nil pointer in an error, whose Unwrap panics.
func isPermanent(err error) bool {
	defer func() { _ = recover() }()
	return errors.As(err, new(permanentError))
}

// describe returns the current attempt as its job is told of it.
func (r *run) describe() Run {
	result := &r.result
	run := Run{
		Job: result.Job, Task: result.Task, Tick: result.Tick, ID: result.ID, Attempt: result.Attempt,
		Term: result.Term, Identity: result.Identity, Triggered: result.Triggered,
	}
	if r.Payload != nil {
		run.Payload = *r.Payload
	} else if stored := r.job.stored; stored != nil {
		run.Payload = stored.Spec.Payload
	}
	return run
}

func (r *run) attempt() (outcome Outcome, err error) {
	var ctx context.Context = &r.ctx
	result := &r.result
	if r.job.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.job.Timeout, errTimeout)
		defer cancel()
		r.timeoutAt.Store(new(time.Now().Add(r.job.Timeout)))
		defer r.timeoutAt.Store(nil)
	}
	defer func() {
		if p := recover(); p != nil {
			outcome, err = Failed, fmt.Errorf("panic: %v", p)
			r.reportPanic(err)
		}
	}()
	if r.runner.log.Enabled(ctx, slog.LevelDebug) {
		r.log().Debug("run started", "attempt", result.Attempt)
	}
	err = r.callAttempt(ctx, r.job.Func)
	switch {
	case err == nil:
		return Succeeded, nil
	case ctx.Err() == nil && r.runner.stoppedForHandover(err):
		return Interrupted, err
	case ctx.Err() == nil:
		return r.outcomeOfFailure(err), err
	case errors.Is(context.Cause(ctx), errTimeout):
		return TimedOut, err
	}
	return r.outcomeOfCancellation(), err
}

// reportPanic is called while the panic's stack is still there.
func (r *run) reportPanic(err error) {
	stack := string(debug.Stack())
	r.log().Error("job panicked", "err", err, "stack", stack)
	r.output.Note(err.Error() + "\n" + stack)
}

// stoppedForHandover reports whether a job that returned err did so because its term is ending.
func (rn *runner) stoppedForHandover(err error) bool {
	if rn.termCtx.Err() == nil && rn.claimCtx.Err() == nil {
		return false
	}
	reasons := []error{ErrHandOver, context.Canceled, leader.ErrYielded, leader.ErrShutdown, leader.ErrNotReady, leader.ErrLost}
	return slices.ContainsFunc(reasons, func(reason error) bool { return errors.Is(err, reason) })
}

// outcomeOfFailure takes a worker that was cut off for interrupted, if a step-down has begun or
// begins within shutdownLag. It unwraps the job's error, which panics if that is a nil pointer.
func (r *run) outcomeOfFailure(err error) Outcome {
	if !cutoff.Is(err) {
		return Failed
	}
	r.sleep(shutdownLag)
	if r.runner.termCtx.Err() == nil && r.runner.claimCtx.Err() == nil {
		return Failed
	}
	return Interrupted
}

// termWasLost reports whether the term has ended in anything but a planned handover.
func (rn *runner) termWasLost() bool {
	return errors.Is(context.Cause(rn.termCtx), leader.ErrLost) || errors.Is(context.Cause(rn.runCtx), leader.ErrLost)
}

func (r *run) outcomeOfCancellation() Outcome {
	if cause := context.Cause(&r.ctx); errors.Is(cause, errReplaced) || errors.Is(cause, errCancelled) {
		return Cancelled
	}
	return Interrupted
}

// waitForRetry reports whether the run may go on. A step-down does not wait for a retry.
func (r *run) waitForRetry(failure error) bool {
	pause := r.job.RetryBackoff
	for attempt := 1; attempt < r.result.Attempt && pause < maxRetryBackoff; attempt++ {
		pause = min(2*pause, maxRetryBackoff)
	}
	r.log().Warn("attempt failed", "attempt", r.result.Attempt, "retry", pause, "err", failure)
	return r.sleep(pause)
}

// sleep reports false if a step-down or the end of the run's context has cut it short.
func (r *run) sleep(pause time.Duration) bool {
	ctx, cancel := context.WithCancel(&r.ctx)
	defer cancel()
	defer context.AfterFunc(r.runner.claimCtx, cancel)()
	return retry.Sleep(ctx, pause)
}
