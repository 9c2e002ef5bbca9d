package runner

import (
	"context"
	"log/slog"
	"runtime/debug"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// History keeps the results of leader-only jobs. Its methods do not block.
type History interface {
	AddResult(*jobstate.Result)
	AddOutput(*jobstate.Result)
}

// Reporter is where every result of a role goes. It is safe for concurrent use.
type Reporter struct {
	Log *slog.Logger
	// Role is empty unless there are several.
	Role string
	// History is nil for jobs that run on every replica, and OnResult may be nil.
	History  History
	OnResult func(jobtype.Result)
}

// record adds a result to the log and to the history. It never blocks.
func (rp *Reporter) record(r *jobstate.Result) {
	rp.logResult(r)
	if rp.History != nil {
		rp.History.AddResult(r)
	}
}

// logResult looks at the level before it calls writeLine. That function's arguments
// make a goroutine's stack grow, which costs more than an empty run.
func (rp *Reporter) logResult(r *jobstate.Result) {
	if r.Outcome != jobtype.Succeeded || rp.Log.Enabled(context.Background(), slog.LevelInfo) {
		rp.writeLine(r)
	}
}

func (rp *Reporter) writeLine(r *jobstate.Result) {
	switch {
	case r.GivenUp:
		rp.Log.Error("run given up", "job", r.Job, "term", r.Term, "tick", r.Tick, "run", r.ID, "err", r.Error)
	case r.Outcome == jobtype.Succeeded:
		rp.Log.Info("run succeeded", "job", r.Job, "term", r.Term, "tick", r.Tick, "run", r.ID, "duration", r.Duration)
	case r.IsRetriedFailure():
		rp.Log.Warn("attempt failed", "job", r.Job, "term", r.Term, "tick", r.Tick, "run", r.ID, "attempt", r.Attempt, "retry", r.RetryAt, "err", r.Error)
	case r.Excluded(): // the user asked for this, so it is no warning
		rp.Log.Info("tick skipped", "job", r.Job, "term", r.Term, "tick", r.Tick, "reason", r.Reason, "count", r.Count)
	case r.Outcome == jobtype.Skipped:
		rp.Log.Warn("tick skipped", "job", r.Job, "term", r.Term, "tick", r.Tick, "reason", r.Reason, "count", r.Count)
	case r.Outcome == jobtype.Cancelled, r.Outcome == jobtype.Interrupted:
		rp.Log.Warn("run "+string(r.Outcome), "job", r.Job, "term", r.Term, "tick", r.Tick, "run", r.ID, "final", r.Final, "err", r.Error)
	default:
		rp.Log.Error("run failed", "job", r.Job, "term", r.Term, "tick", r.Tick, "run", r.ID, "outcome", r.Outcome, "attempt", r.Attempt, "err", r.Error)
	}
}

// notify calls Config.OnResult, which is the user's code. It hears of a run that fails when no retry is left.
func (rp *Reporter) notify(r *jobstate.Result) {
	if rp.OnResult != nil && !r.IsRetriedFailure() {
		rp.callOnResult(r)
	}
}

func (rp *Reporter) callOnResult(r *jobstate.Result) {
	defer func() {
		if p := recover(); p != nil {
			rp.Log.Error("OnResult panicked", "job", r.Job, "panic", p, "stack", string(debug.Stack()))
		}
	}()
	result := r.Result
	result.Role = rp.Role
	rp.OnResult(result)
}
