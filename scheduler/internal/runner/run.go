package runner

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/leadcron/leadcron/internal/runoutput"
	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

var errCannotSave = fmt.Errorf("the run's leader can no longer write the ledger: %w", ErrHandOver)

// run is an attempt that has started. It is the [engine.Handle] of its claim.
type run struct {
	*engine.Run
	runner *Runner

	ctx runContext
	// endRemote is closed to end remote work, which the end of the term must not do. It is nil for other runs.
	endRemote chan struct{}

	// timeoutAt is the end of the current attempt's time, or nil.
	timeoutAt atomic.Pointer[time.Time]
	// checkpoint is the last that this process was given for the run, or nil.
	checkpoint atomic.Pointer[[]byte]
	// obstacle is what holds up remote work, or nil.
	obstacle atomic.Pointer[string]
	// output is the end of what the run has printed.
	output runoutput.Tail

	// These belong to the run's goroutine until it has sent end.
	result jobstate.Result
	end    engine.RunEnded
	spans  spans
}

// Cancel ends the run for good. It may be called once.
func (r *run) Cancel(cause error) {
	r.ctx.cancel(cause)
	if r.endRemote != nil {
		close(r.endRemote)
	}
}

// Observe implements [engine.Handle].
func (r *run) Observe() engine.RunObserved {
	seen := engine.RunObserved{Run: r.Run, Cancelled: r.ctx.made().Err() != nil}
	if timeoutAt := r.timeoutAt.Load(); timeoutAt != nil {
		seen.TimeoutAt = *timeoutAt
	}
	if obstacle := r.obstacle.Load(); obstacle != nil {
		seen.Obstacle = *obstacle
	}
	return seen
}

func (r *run) log() *slog.Logger {
	return r.runner.reporter.Log.With("job", r.Job.Name, "term", r.runner.term.Number, "tick", r.Tick, "run", r.RunID(r.Job.Name))
}

func (r *run) lastCheckpoint() []byte {
	if saved := r.checkpoint.Load(); saved != nil {
		return *saved
	}
	return r.Checkpoint
}

// save returns nil once the progress is in an acknowledged write of the run's own term.
func (r *run) save(ctx context.Context, progress jobstate.Progress) error {
	select {
	case <-r.runner.savesEnded:
		return errCannotSave
	default:
	}
	answer := make(chan error, 1)
	r.runner.table.Send(&engine.Save{Run: r.Run, Progress: progress, Reply: func(err error) { answer <- err }})
	select {
	case err := <-answer:
		return err
	case <-r.runner.savesEnded:
		return errCannotSave
	case <-ctx.Done():
		return ctx.Err()
	}
}

// finish ends the run's context, hands the run back to the engine, and reports its result.
func (r *run) finish(err error) {
	rn := r.runner
	defer rn.reports.Done()
	r.ctx.end()
	r.end.Run = r.Run
	hasResult := r.result.Attempt > 0 && !r.end.Detached
	if hasResult {
		r.completeResult(err)
		r.end.Result = &r.result
	}
	r.endSpans(err)
	if r.Job.StartsProcess {
		rn.Processes.Release(1)
	}
	rn.table.Send(&r.end)
	rn.calls.Done()
	if hasResult {
		rn.reporter.record(&r.result)
		rn.reporter.notify(&r.result)
	}
}

func (r *run) completeResult(err error) {
	result := &r.result
	result.Duration = max(0, r.runner.Clock.Now().Sub(result.Started))
	if err != nil {
		result.Error = r.errorText(err)
	}
	switch result.Outcome {
	case jobtype.Interrupted:
		r.judgeInterruption()
	case jobtype.Failed, jobtype.TimedOut:
		r.latestPolicy().JudgeFailure(result, &r.Owed, adviceOf(err), r.runner.Clock.Now())
	case jobtype.Succeeded, jobtype.Cancelled, jobtype.Skipped:
	}
	if result.Term != 0 && !r.output.IsEmpty() {
		result.Printed = true
		result.Output, result.OutputTruncated = r.output.Text()
		r.runner.reporter.History.AddOutput(result)
	}
}

// judgeInterruption decides whether the run is to start again.
func (r *run) judgeInterruption() {
	reruns := r.Reruns
	if !bytes.Equal(r.lastCheckpoint(), r.Checkpoint) && r.Job.Resumes() {
		reruns = 0
	}
	r.result.HandedOver = !r.runner.termWasLost()
	r.latestPolicy().JudgeInterruption(&r.result, &r.Owed, reruns, r.runner.Clock.Now())
}

func (r *run) latestPolicy() *jobstate.Job {
	return cmp.Or(r.runner.table.Get(r.Job.Name), r.Job).Policy()
}

// errorText returns an attempt's error as it is stored and sent. It is masked before it is cut, which could split a secret.
func (r *run) errorText(err error) string {
	text := fmt.Sprint(err) // Sprint survives a nil pointer in an error
	return jobstate.Clip(r.runner.secrets.Mask(text), jobstate.MaxErrorText)
}
