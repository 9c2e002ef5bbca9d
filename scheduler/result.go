package scheduler

import (
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

func exportResult(r *jobstate.Result) Result {
	return Result{
		Job: r.Job, Role: r.Role, Task: r.Task, Tick: r.Tick, ID: r.ID, Triggered: r.Triggered, Outcome: r.Outcome, Final: !r.Rerun,
		Identity: r.Identity, Term: r.Term,
		Started: r.Started, Duration: r.Duration, Attempt: r.Attempt, Error: r.Error,
		Reason: r.Reason, Count: r.Count, LastTick: r.LastTick,
	}
}
