package jobstate

import (
	"maps"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// overdueAfter is longer than a failover with the default lease.
const overdueAfter = 30 * time.Second

// Unknown reports whether the latest leader has no such job. A stored job is never
// unknown, although its entry in a ledger of format 1 may say so.
func (j *JobState) Unknown() bool { return !j.UnknownSince.IsZero() && j.Stored == nil }

// Copy returns the entry as it is now, for reading only. The copy of nil is nil.
func (j *JobState) Copy() *JobState {
	if j == nil {
		return nil
	}
	c := *j
	c.Claims, c.Triggers, c.FollowUps = slices.Clone(j.Claims), slices.Clone(j.Triggers), slices.Clone(j.FollowUps)
	c.Counts, c.Skips = maps.Clone(j.Counts), maps.Clone(j.Skips)
	if j.Backfill != nil {
		c.Backfill = new(*j.Backfill)
	}
	return &c
}

// Expected reports whether the job has a next tick and is meant to run. See also [JobState.NextAllowed].
func (j *JobState) Expected() bool {
	isHeld := j.Paused || j.Disabled || j.Unknown() || j.Stage() != Owned
	return !j.Next.IsZero() && !isHeld && j.Next.After(j.Resumed)
}

// Idle reports whether the job has nothing to start or finish before its next tick.
func (j *JobState) Idle(now time.Time) bool {
	return len(j.Claims) == 0 && len(j.Triggers)+len(j.FollowUps) == 0 && !j.Backlog && !j.Delayed && !j.Backfilling() && j.Next.After(now)
}

// Overdue reports whether Next should have started over 30 s ago. A tick that
// waits its turn in a backlog or a queue is not overdue, as long as that has a run
// to wait for. Neither is one that waits for room in its group.
func (j *JobState) Overdue(now time.Time) bool {
	due := j.oldestDue()
	if due.IsZero() || now.Sub(due)-j.Jitter <= overdueAfter || j.WaitsForGroup != "" {
		return false
	}
	inLine := j.Backlog || j.QueuedThrough.After(j.Mark)
	inLine = inLine || len(j.FollowUps) > 0
	last, hasRun := j.lastResult()
	betweenRuns := hasRun && now.Sub(last.ended()) <= overdueAfter
	waitsItsTurn := inLine && (j.isRunning() || betweenRuns)
	return !waitsItsTurn
}

// oldestDue returns when the oldest unclaimed tick or follow-up is due, without jitter, or zero.
// Excluded ticks do not count.
func (j *JobState) oldestDue() time.Time {
	switch {
	case len(j.FollowUps) > 0 && !j.Unknown():
		return j.FollowUps[0].At
	case !j.Expected() || j.AllExcluded():
		return time.Time{}
	case j.Stored != nil && j.Stored.Spec.IsOneOff():
		return later(j.Next, j.Stored.PutAt)
	}
	return j.NextAllowed()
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
	if due := j.oldestDue(); !due.IsZero() && started.Sub(due) > overdueAfter {
		return started.Sub(due)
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
	if j.Stored != nil {
		r.Task = j.Stored.Spec.Task
	}
	if r.ID == "" && r.Outcome != jobtype.Skipped {
		r.ID = RunID(name, r.Tick, "")
	}
	return r, true
}

// lastResult decodes Last. One that is damaged counts as none, since no tick depends on it.
func (j *JobState) lastResult() (r Result, ok bool) {
	if j.Last == nil {
		return r, false
	}
	err := r.UnmarshalJSON(j.Last)
	return r, err == nil && r.Outcome != ""
}

// PendingTriggers counts the triggers that no leader has claimed. Those of a job
// that the leader does not know are left out, since they may wait for good.
func (s *State) PendingTriggers() (n int) {
	for _, j := range s.Jobs { // any order: it is a sum
		if !j.Unknown() && !j.LacksTask() {
			n += len(j.Triggers)
		}
	}
	return n
}

// Awaits reports whether the run with the given ID has yet to get its final result.
func (s *State) Awaits(id string) bool {
	for name, j := range s.Jobs { // any order: any match will do
		pending := slices.ContainsFunc(j.Triggers, func(t Trigger) bool { return RunID(name, t.At.UTC(), t.Request) == id })
		claimed := slices.ContainsFunc(j.Claims, func(c Claim) bool { return c.RunID(name) == id })
		if pending || claimed {
			return true
		}
	}
	return false
}
