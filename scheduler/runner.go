package scheduler

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/leadcron/leadcron/internal/clock"
	"github.com/leadcron/leadcron/internal/runoutput"
	"github.com/leadcron/leadcron/internal/secret"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/remote"
)

const (
	maxRetryBackoff = 5 * time.Minute
	maxErrorText    = 2 << 10
	// shutdownLag is how much later a shutdown may reach this process than a run's worker.
	shutdownLag = 2 * time.Second
)

var (
	errTimeout  = fmt.Errorf("the job's timeout has passed: %w", context.DeadlineExceeded)
	errExited   = errors.New("the job called runtime.Goexit")
	errRunEnded = errors.New("the run has ended")
)

// runner calls the jobs of one loop, each run in a goroutine and a context of its own.
type runner struct {
	identity string
	// term is 0 for jobs that run on every replica.
	term  uint64
	log   *slog.Logger
	clock clock.Clock

	table     *jobTable
	processes *processLimit
	reporter  *reporter

	// These come from the Config. tracer is nil without a TracerProvider.
	middleware     []Middleware
	tracer         trace.Tracer
	discardsOutput bool
	// secrets are masked in all that a run leaves behind.
	secrets *secret.Set

	// claimCtx ends when no more ticks may be claimed: at the start of a step-down.
	claimCtx context.Context
	// runCtx ends when runs must stop: after the grace, or at once on a loss. It is
	// the parent of their contexts, and cancelRuns ends it.
	runCtx     context.Context
	cancelRuns context.CancelCauseFunc
	// yield ends the term, if it has not ended yet.
	yield func()
	// termCtx is the term's own context, which claimCtx follows a moment later.
	termCtx context.Context

	// saves carries runs' progress to the loop.
	saves *saveQueue
	// remote is nil for jobs that run on every replica.
	remote *remote.Term

	// ledgerKeepsResults says that results are stored by the write that settles them.
	ledgerKeepsResults atomic.Bool

	// calls counts the runs that have not returned, and reports the results that
	// Config.OnResult has not finished with.
	calls, reports sync.WaitGroup
}

// setContexts derives the runs' contexts from held, with the values of values added.
func (rn *runner) setContexts(claimCtx, held, values context.Context) {
	cancellable, cancel := context.WithCancelCause(withValues{held, values})
	rn.claimCtx, rn.runCtx, rn.cancelRuns = claimCtx, checkedContext{cancellable, held}, cancel
	rn.secrets = secret.From(rn.runCtx)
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

// run is a claim in this process, from its plan until its end is written.
type run struct {
	jobstate.Start
	job    *definition
	runner *runner

	// began is when the loop started the run, on the monotonic clock, or zero.
	began time.Time
	// makeContext sets ctx and cancel.
	contextOnce sync.Once
	ctx         runContext
	cancel      context.CancelCauseFunc
	// endRemote is closed to end remote work, which the end of the term must not do. It is nil for other runs.
	endRemote chan struct{}

	// Only the loop uses these. cancelSeen is when it found ctx ended, or zero.
	slot       *slot
	lateness   time.Duration
	cancelSeen time.Time
	// stuck is why the run is stuck, or empty.
	stuck      string
	askedToEnd bool
	// wasSettled says that the state had the claim when the run's result was last entered.
	wasSettled bool

	// timeoutAt is the end of the current attempt's time, or nil.
	timeoutAt atomic.Pointer[time.Time]
	// checkpoint is the last that this process was given for the run, or nil.
	checkpoint atomic.Pointer[[]byte]
	// obstacle is what holds up remote work, or nil.
	obstacle atomic.Pointer[string]
	// output is the end of what the run has printed, and attemptNumber is for its Logger.
	output        runoutput.Tail
	attemptNumber atomic.Int64

	// These belong to the run's goroutine until the run has ended. detached says
	// that its remote work is left to the next leader.
	result   jobstate.Result
	detached bool
	spans    spans
}

// called reports, of a run that has ended, whether its job was ever called.
func (r *run) called() bool { return r.result.Attempt > 0 }

// makeContext is left to the run's goroutine, so that the loop can start the next
// run sooner. The loop calls it too if it needs the context, and may come first.
func (r *run) makeContext() {
	r.contextOnce.Do(func() {
		r.ctx.Context, r.cancel = context.WithCancelCause(r.runner.runCtx)
		r.ctx.ancestor, r.ctx.run = r.runner.runCtx, r
	})
}

// cancelIfStarted ends the run for good, for errReplaced or errCancelled. Only the loop calls it.
func (r *run) cancelIfStarted(cause error) {
	if r.began.IsZero() || r.askedToEnd {
		return
	}
	r.askedToEnd = true
	r.makeContext()
	r.cancel(cause)
	if r.endRemote != nil {
		close(r.endRemote)
	}
}

func (r *run) log() *slog.Logger {
	return r.runner.log.With("job", r.job.Name, "term", r.runner.term, "tick", r.Tick, "run", r.RunID(r.job.Name))
}

func (r *run) wasCancelled() bool {
	r.makeContext()
	return r.ctx.Context.Err() != nil
}

// start begins a run whose claim is acknowledged.
func (rn *runner) start(r *run) {
	rn.calls.Add(1)
	rn.reports.Add(1)
	go r.execute()
}

// discard frees what a run had reserved.
func (rn *runner) discard(r *run) {
	if r.job.StartsProcess {
		rn.processes.release(1)
	}
}

// record adds a result to the log and, unless the ledger does that, to the history. It never blocks.
func (rn *runner) record(r *jobstate.Result) {
	rn.reporter.logResult(r)
	if r.Term != 0 && !rn.ledgerKeepsResults.Load() {
		rn.reporter.history.AddResult(r)
	}
}

// reportDecided reports the results that a plan decided on, such as skipped ticks.
func (rn *runner) reportDecided(results []jobstate.Result) {
	if len(results) == 0 {
		return
	}
	for i := range results {
		rn.record(&results[i])
	}
	rn.reports.Go(func() { // the user's code must not hold up the loop
		for i := range results {
			rn.reporter.notify(&results[i])
		}
	})
}

// finish ends the run's context, hands the run back to the loop, and reports its result.
func (r *run) finish(err error) {
	rn, result := r.runner, &r.result
	defer rn.reports.Done()
	r.cancel(errRunEnded)
	if r.called() {
		result.Duration = max(0, rn.clock.Now().Sub(result.Started))
		if err != nil {
			result.Error = r.errorText(err)
		}
		if result.Outcome == Interrupted {
			r.judgeInterruption()
		}
		r.keepOutput()
	}
	r.endSpans(err)
	rn.discard(r)
	rn.table.addEnded(r)
	rn.calls.Done()
	if r.called() {
		rn.record(result)
		rn.reporter.notify(result)
	}
}

// judgeInterruption decides whether the run is to start again, by its job's latest definition.
func (r *run) judgeInterruption() {
	reruns := r.Reruns
	if !bytes.Equal(r.lastCheckpoint(), r.Checkpoint) && r.job.policy().Resume {
		reruns = 0
	}
	r.result.HandedOver = !r.runner.termWasLost()
	cmp.Or(r.runner.table.get(r.job.Name), r.job).policy().JudgeInterruption(&r.result, reruns)
}
