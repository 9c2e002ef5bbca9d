package jobstate

import (
	"encoding/json"
	"slices"
	"time"
)

// overdueAfter is longer than a failover with the default lease.
const overdueAfter = 30 * time.Second

// Unknown reports whether the latest leader has no such job.
func (j *JobState) Unknown() bool { return !j.UnknownSince.IsZero() }

// Expected reports whether Next is a tick that should run.
func (j *JobState) Expected() bool {
	return !j.Next.IsZero() && !j.Paused && !j.Disabled && !j.Unknown() && j.Next.After(j.Resumed)
}

// Idle reports whether the job has nothing to start or finish before its next tick.
func (j *JobState) Idle(now time.Time) bool {
	return len(j.Claims) == 0 && len(j.Triggers) == 0 && !j.Backlog && j.Next.After(now)
}

// Overdue reports whether Next should have started over 30 s ago. A tick that
// waits its turn in a backlog or a queue is not overdue, as long as that has a run
// to wait for.
func (j *JobState) Overdue(now time.Time) bool {
	if !j.Expected() || now.Sub(j.Next)-j.Jitter <= overdueAfter {
		return false
	}
	inLine := j.Backlog || j.QueuedThrough.After(j.Mark)
	last, hasRun := j.lastResult()
	betweenRuns := hasRun && now.Sub(last.ended()) <= overdueAfter
	waitsItsTurn := inLine && (j.isRunning() || betweenRuns)
	return !waitsItsTurn
}

// Behind is how long Next had been due when the latest tick started, if that is
// over 30 s. Jitter alone cannot cause that, since it never passes the next tick.
func (j *JobState) Behind() time.Duration {
	var started time.Time
	if last, ok := j.lastResult(); ok && !last.Triggered {
		started = last.Started
	}
	for _, claim := range j.Claims {
		if claim.Going() && !claim.Triggered() {
			started = later(started, claim.Began())
		}
	}
	if behind := started.Sub(j.Next); j.Expected() && behind > overdueAfter {
		return behind
	}
	return 0
}

// MarkInFuture reports whether the mark is further ahead than a difference
// between two sound clocks could explain.
func (j *JobState) MarkInFuture(now time.Time) bool { return j.Mark.Sub(now) > overdueAfter }

// TroubleIn returns the trouble that the given term has recorded, if any.
func (j *JobState) TroubleIn(term uint64) Trouble {
	if j.Trouble == nil || j.Trouble.Term != term {
		return Trouble{}
	}
	return *j.Trouble
}

// LastResult returns the result of the run that ended last.
func (j *JobState) LastResult(name string) (_ Result, ok bool) {
	r, ok := j.lastResult()
	if !ok {
		return Result{}, false
	}
	r.Job = name
	if r.ID == "" {
		r.ID = RunID(name, r.Tick, "")
	}
	return r, true
}

// lastResult decodes Last. One that is damaged counts as none, since no tick depends on it.
func (j *JobState) lastResult() (r Result, ok bool) {
	if j.Last == nil {
		return r, false
	}
	err := json.Unmarshal(j.Last, &r)
	return r, err == nil && r.Outcome != ""
}

// PendingTriggers counts the triggers that no leader has claimed. Those of a job
// that the leader does not know are left out, since they may wait for good.
func (s *State) PendingTriggers() (n int) {
	for _, j := range s.Jobs {
		if !j.Unknown() {
			n += len(j.Triggers)
		}
	}
	return n
}

// Awaits reports whether the run with the given ID has yet to get its final result.
func (s *State) Awaits(id string) bool {
	for name, j := range s.Jobs {
		pending := slices.ContainsFunc(j.Triggers, func(t Trigger) bool { return RunID(name, t.At.UTC(), t.Request) == id })
		claimed := slices.ContainsFunc(j.Claims, func(c Claim) bool { return c.RunID(name) == id })
		if pending || claimed {
			return true
		}
	}
	return false
}
