// Package runner calls jobs. Each claim is for one attempt, which has a goroutine and a context of
// its own: with the timeout, the middleware and the spans, or to follow remote work. The runner
// tells the engine of a run's progress and of the attempt's end as events.
package runner

import (
	"context"
	"errors"
	"sync"

	"go.opentelemetry.io/otel/trace"

	"github.com/leadcron/leadcron/internal/clock"
	"github.com/leadcron/leadcron/internal/secret"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/remote"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// Options are the same for all runs of a Scheduler.
type Options struct {
	Identity   string
	Clock      clock.Clock
	Middleware []jobtype.Middleware
	// Tracer is nil if runs have no spans.
	Tracer         trace.Tracer
	DiscardsOutput bool
	// Processes gets back the place of each run that has started a process.
	Processes engine.ProcessLimit
}

// Term is the time in which a Runner's runs may go on.
type Term struct {
	// Number is 0, and Remote nil, for jobs that run on every replica.
	Number uint64
	Remote *remote.Term
	// Context is the term's own. Claiming ends a moment after it, or on a shutdown: that is the start of a step-down.
	Context, Claiming context.Context
	// Held ends when runs must stop: after the grace of a step-down, or at once on a loss.
	Held context.Context
	// Values has further values for the runs' contexts.
	Values context.Context
}

// Table is the part of a Scheduler that outlasts a term. Its methods must not block.
type Table interface {
	// Send gives an event to the engine of this term, or of a later one.
	Send(engine.Event)
	// Get returns a job's latest definition, or nil.
	Get(job string) *engine.Definition
}

// Runner calls the jobs of one term. It is safe for concurrent use.
type Runner struct {
	Options
	term     Term
	table    Table
	reporter *Reporter
	// secrets are masked in all that a run leaves behind.
	secrets *secret.Set

	// ctx is the parent of the runs' contexts, and cancel ends it.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// ended is a child of ctx that has ended as a run's context does.
	ended context.Context
	// savesEnded is closed by RefuseSaves.
	savesEnded chan struct{}
	endSaves   func()

	// calls counts the runs that have not returned, and reports the results that the user's OnResult has not finished with.
	calls, reports sync.WaitGroup
}

// New returns a Runner with no runs.
func New(options Options, term Term, table Table, reporter *Reporter) *Runner {
	cancellable, cancel := context.WithCancelCause(withValues{term.Held, term.Values})
	ended, end := context.WithCancelCause(cancellable)
	end(errRunEnded)
	savesEnded := make(chan struct{})
	return &Runner{
		Options: options, term: term, table: table, reporter: reporter, secrets: secret.From(cancellable),
		ctx: checkedContext{cancellable, term.Held}, cancel: cancel, ended: ended,
		savesEnded: savesEnded, endSaves: sync.OnceFunc(func() { close(savesEnded) }),
	}
}

// Start begins a run whose claim is acknowledged, and sets its Handle.
func (rn *Runner) Start(claimed *engine.Run) {
	r := &run{Run: claimed, runner: rn}
	r.ctx.run, claimed.Handle = r, r
	if r.Remote {
		r.endRemote = make(chan struct{})
	}
	if r.Cancelled { // it is adopted only to be ended
		r.Cancel(engine.ErrCancelled)
	}
	rn.calls.Add(1)
	rn.reports.Add(1)
	go r.execute()
}

// Report tells of results that the engine has decided on with no run, such as skipped ticks.
func (rn *Runner) Report(results []jobstate.Result) {
	for i := range results {
		rn.reporter.record(&results[i])
	}
	rn.reports.Go(func() { // the user's code must not hold up the caller
		for i := range results {
			rn.reporter.notify(&results[i])
		}
	})
}

// Context ends when all runs must stop.
func (rn *Runner) Context() context.Context { return rn.ctx }

var errStopped = errors.New("the shutdown grace is over")

// CancelAll ends the context of each run. Remote work goes on.
func (rn *Runner) CancelAll() { rn.cancel(errStopped) }

// RefuseSaves fails each save that waits, and all later ones.
func (rn *Runner) RefuseSaves() { rn.endSaves() }

// WaitForRuns returns once each run has.
func (rn *Runner) WaitForRuns() { rn.calls.Wait() }

// WaitForReports returns once each run has, and the user has been told of each result.
func (rn *Runner) WaitForReports() { rn.reports.Wait() }

func (rn *Runner) isSteppingDown() bool {
	return rn.term.Context.Err() != nil || rn.term.Claiming.Err() != nil
}

// termWasLost reports whether the term has ended in anything but a planned handover.
func (rn *Runner) termWasLost() bool {
	return errors.Is(context.Cause(rn.term.Context), leader.ErrLost) || errors.Is(context.Cause(rn.ctx), leader.ErrLost)
}
