package scheduler

import (
	"context"
	"log/slog"
	"runtime/debug"

	"github.com/leadcron/leadcron/scheduler/internal/history"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// reporter is where every result goes. It is safe for concurrent use.
type reporter struct {
	log *slog.Logger
	// role is empty unless there are several.
	role string
	// history is nil without an election, and onResult may be nil.
	history  *history.Recorder
	onResult func(Result)
}

// logResult looks at the level before it calls writeLine. That function's arguments
// make a goroutine's stack grow, which costs more than an empty run.
func (rp *reporter) logResult(r *jobstate.Result) {
	if r.Outcome != Succeeded || rp.log.Enabled(context.Background(), slog.LevelInfo) {
		rp.writeLine(r)
	}
}

func (rp *reporter) writeLine(r *jobstate.Result) {
	switch {
	case r.GivenUp:
		rp.log.Error("run given up", "job", r.Job, "term", r.Term, "tick", r.Tick, "run", r.ID, "err", r.Error)
	case r.Outcome == Succeeded:
		rp.log.Info("run succeeded", "job", r.Job, "term", r.Term, "tick", r.Tick, "run", r.ID, "duration", r.Duration)
	case r.Excluded(): // the user asked for this, so it is no warning
		rp.log.Info("tick skipped", "job", r.Job, "term", r.Term, "tick", r.Tick, "reason", r.Reason, "count", r.Count)
	case r.Outcome == Skipped:
		rp.log.Warn("tick skipped", "job", r.Job, "term", r.Term, "tick", r.Tick, "reason", r.Reason, "count", r.Count)
	case r.Outcome == Cancelled, r.Outcome == Interrupted:
		rp.log.Warn("run "+string(r.Outcome), "job", r.Job, "term", r.Term, "tick", r.Tick, "run", r.ID, "final", r.Final, "err", r.Error)
	default:
		rp.log.Error("run failed", "job", r.Job, "term", r.Term, "tick", r.Tick, "run", r.ID, "outcome", r.Outcome, "attempt", r.Attempt, "err", r.Error)
	}
}

// notify calls Config.OnResult, which is the user's code.
func (rp *reporter) notify(r *jobstate.Result) {
	if rp.onResult != nil {
		rp.callOnResult(r)
	}
}

func (rp *reporter) callOnResult(r *jobstate.Result) {
	defer func() {
		if p := recover(); p != nil {
			rp.log.Error("OnResult panicked", "job", r.Job, "panic", p, "stack", string(debug.Stack()))
		}
	}()
	result := r.Result
	result.Role = rp.role
	rp.onResult(result)
}
