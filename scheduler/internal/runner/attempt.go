package runner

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
	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file is how a run makes an attempt in this process, and what that comes to.

// shutdownLag is how much later a shutdown may reach this process than a run's worker.
const shutdownLag = 2 * time.Second

var (
	errTimeout = fmt.Errorf("the job's timeout has passed: %w", context.DeadlineExceeded)
	errExited  = errors.New("the job called runtime.Goexit")
)

// execute makes the attempt that was claimed.
func (r *run) execute() {
	rn, result := r.runner, &r.result
	result.Job, result.Tick, result.Triggered = r.Job.Name, r.Tick, r.Triggered()
	result.ID, result.Identity, result.Term = r.RunID(r.Job.Name), rn.Identity, rn.term.Number
	result.Task, result.Final = r.Job.Task(), true
	r.output.Discards = rn.DiscardsOutput || r.Job.DiscardOutput
	r.output.Secrets = rn.secrets
	var err error
	defer func() { r.finish(err) }() // also if the job calls runtime.Goexit

	result.Started = rn.Clock.Now()
	r.startRunSpan()
	if r.Job.Remote != nil {
		err = r.followRemote()
		return
	}
	// This is the last check before the job's first step. It reads the clock.
	if rn.ctx.Err() != nil {
		result.Outcome = r.outcomeOfCancellation()
		return
	}
	result.Attempt = r.Attempt()
	result.Outcome, err = jobtype.Failed, errExited // stands if callJob never returns
	result.Outcome, err = r.callJob()
}

// adviceOf gives none for a nil pointer in an error, whose Unwrap panics.
func adviceOf(err error) (advice jobstate.Advice) {
	defer func() { _ = recover() }()
	if asked, found := errors.AsType[retry.WaitError](err); found {
		advice.Wait, advice.Replaces = asked.Wait, !asked.AtLeast
	}
	advice.Permanent = errors.As(err, new(PermanentError))
	return advice
}

// describe returns the current attempt as its job is told of it.
func (r *run) describe() jobtype.Run {
	result := &r.result
	run := jobtype.Run{
		Job: result.Job, Task: result.Task, Tick: result.Tick, ID: result.ID, Attempt: result.Attempt,
		Term: result.Term, Identity: result.Identity, Triggered: result.Triggered,
	}
	if r.Work != nil {
		run.Payload = r.Work.Payload
	} else if stored := r.Job.Stored; stored != nil {
		run.Payload = stored.Spec.Payload
	}
	return run
}

func (r *run) callJob() (outcome jobtype.Outcome, err error) {
	var ctx context.Context = &r.ctx
	result := &r.result
	if r.Job.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.Job.Timeout, errTimeout)
		defer cancel()
		r.timeoutAt.Store(new(time.Now().Add(r.Job.Timeout)))
		defer r.timeoutAt.Store(nil)
	}
	defer func() {
		if p := recover(); p != nil {
			outcome, err = jobtype.Failed, fmt.Errorf("panic: %v", p)
			r.reportPanic(err)
		}
	}()
	if r.runner.reporter.Log.Enabled(ctx, slog.LevelDebug) {
		r.log().Debug("run started", "attempt", result.Attempt)
	}
	err = r.callAttempt(ctx, r.Job.Func)
	switch {
	case err == nil:
		return jobtype.Succeeded, nil
	case ctx.Err() == nil && r.runner.stoppedForHandover(err):
		return jobtype.Interrupted, err
	case ctx.Err() == nil:
		return r.outcomeOfFailure(err), err
	case errors.Is(context.Cause(ctx), errTimeout):
		return jobtype.TimedOut, err
	}
	return r.outcomeOfCancellation(), err
}

// callAttempt calls work inside the middleware and the attempt's span.
func (r *run) callAttempt(ctx context.Context, work jobtype.Func) error {
	ctx = r.startAttemptSpan(ctx)
	for _, wrap := range slices.Backward(r.runner.Middleware) {
		work = wrap(work)
	}
	return work(ctx, r.describe())
}

// reportPanic is called while the panic's stack is still there.
func (r *run) reportPanic(err error) {
	stack := string(debug.Stack())
	r.log().Error("job panicked", "err", err, "stack", stack)
	r.output.Note(err.Error() + "\n" + stack)
}

// stoppedForHandover reports whether a job that returned err did so because its term is ending.
func (rn *Runner) stoppedForHandover(err error) bool {
	if !rn.isSteppingDown() {
		return false
	}
	reasons := []error{ErrHandOver, context.Canceled, leader.ErrYielded, leader.ErrShutdown, leader.ErrNotReady, leader.ErrLost}
	return slices.ContainsFunc(reasons, func(reason error) bool { return errors.Is(err, reason) })
}

// outcomeOfFailure takes a worker that was cut off for interrupted, if a step-down has begun or
// begins within shutdownLag. It unwraps the job's error, which panics if that is a nil pointer.
func (r *run) outcomeOfFailure(err error) jobtype.Outcome {
	if !cutoff.Is(err) {
		return jobtype.Failed
	}
	r.sleep(shutdownLag)
	if !r.runner.isSteppingDown() {
		return jobtype.Failed
	}
	return jobtype.Interrupted
}

func (r *run) outcomeOfCancellation() jobtype.Outcome {
	if cause := context.Cause(&r.ctx); errors.Is(cause, engine.ErrReplaced) || errors.Is(cause, engine.ErrCancelled) {
		return jobtype.Cancelled
	}
	return jobtype.Interrupted
}

// sleep is cut short by a step-down, and by the end of the run's context.
func (r *run) sleep(pause time.Duration) {
	ctx, cancel := context.WithCancel(&r.ctx)
	defer cancel()
	defer context.AfterFunc(r.runner.term.Claiming, cancel)()
	retry.Sleep(ctx, pause)
}
