package jobstate

import (
	"maps"
	"slices"
	"time"
)

// OverdueAfter is longer than a failover with the default lease.
const OverdueAfter = 30 * time.Second

// Unknown reports whether the latest leader has no such job. A stored job is never
// unknown, although its entry in a ledger of format 1 may say so.
func (j *JobState) Unknown() bool { return !j.UnknownSince.IsZero() && j.Stored == nil }

// Stranded counts the runs that wait for a job which the latest leader does not have, and were owed before its removal.
func (j *JobState) Stranded() (runs int64) {
	if !j.Unknown() {
		return 0
	}
	for i := range j.Owed {
		if o := &j.Owed[i]; o.State == Waiting && o.outlastsRemoval() {
			runs += o.Count()
		}
	}
	return runs
}

// Copy returns the entry as it is now, for reading only. The copy of nil is nil.
func (j *JobState) Copy() *JobState {
	if j == nil {
		return nil
	}
	c := *j
	c.Owed = slices.Clone(j.Owed)
	c.Counts, c.Skips = maps.Clone(j.Counts), maps.Clone(j.Skips)
	if j.Backfill != nil {
		c.Backfill = new(*j.Backfill)
	}
	return &c
}

// isHeld reports whether the job is not meant to start a tick.
func (j *JobState) isHeld(now time.Time) bool {
	return j.Disabled || j.Unknown() || j.Stage() != Owned || j.Paused(now)
}

// Expected reports whether the schedule has a next tick that is meant to run. See also [JobState.NextAllowed].
func (j *JobState) Expected(now time.Time) bool {
	if j.Next.IsZero() || j.isHeld(now) {
		return false
	}
	_, isInPause, _ := j.pauseOver(j.Next, now)
	return !isInPause
}

// NextToStart returns the oldest tick that has yet to start and is meant to, or zero.
func (j *JobState) NextToStart(now time.Time) time.Time {
	if i := j.first(j.isTickInLine); i >= 0 && !j.isHeld(now) {
		return j.Owed[i].Tick
	}
	if !j.Expected(now) {
		return time.Time{}
	}
	return j.NextAllowed()
}

// Idle reports whether the job has nothing to start or finish before its next tick.
func (j *JobState) Idle(now time.Time) bool { return !j.has((*Owed).Active) && j.Next.After(now) }

// Overdue reports whether a tick, a follow-up or a retry should have started over 30 s ago. One
// that waits its turn in a backlog or a queue is not overdue, as long as that has a run
// to wait for. Neither is one that waits for room in its group or its task.
func (j *JobState) Overdue(now time.Time) bool {
	due, inLine := j.oldestDue(now)
	group, _ := j.QueuedInGroup(now)
	if due.IsZero() || now.Sub(due)-j.Jitter <= OverdueAfter || group != "" || !j.QueuedInTaskSince(now).IsZero() {
		return false
	}
	last, hasRun := j.lastResult()
	betweenRuns := hasRun && now.Sub(last.ended()) <= OverdueAfter
	betweenAttempts := j.has(func(o *Owed) bool { return o.WaitsForRetry() && now.Sub(o.From) <= OverdueAfter })
	waitsItsTurn := inLine && (j.isRunning() || betweenRuns || betweenAttempts)
	return !waitsItsTurn
}

// oldestDue returns when the oldest tick, follow-up or retry that has yet to start is due, without
// jitter, or zero. Excluded ticks do not count. inLine says that a leader has seen it wait.
func (j *JobState) oldestDue(now time.Time) (due time.Time, inLine bool) {
	if j.isHeld(now) {
		return time.Time{}, false
	}
	consider := func(t time.Time, isOneOff, waits bool) {
		if isOneOff && j.Stored != nil { // one for a time that had passed is not late
			t = later(t, j.Stored.PutAt)
		}
		if due.IsZero() || t.Before(due) {
			due, inLine = t, waits
		}
	}
	for i := range j.Owed {
		if o := &j.Owed[i]; (o.WaitsForRetry() || o.isUnstartedTick() || o.isUnstartedFollowUp()) && !j.isSetAside(o) {
			consider(later(o.Tick, o.From), o.OneOff, true)
		}
	}
	if j.Expected(now) && !j.AllExcluded() {
		consider(j.NextAllowed(), j.Stored != nil && j.Stored.Spec.IsOneOff(), j.wasQueued(j.Next) || j.hasTickThatIs(Backlog))
	}
	return due, inLine
}

// Behind is how long the next run had been due when the latest tick started, if that is
// over 30 s. Jitter alone cannot cause that, since it never passes the next tick.
func (j *JobState) Behind(now time.Time) time.Duration {
	var started time.Time
	if last, ok := j.lastResult(); ok && !last.Triggered {
		started = last.Started
	}
	for i := range j.Owed {
		if o := &j.Owed[i]; !o.Triggered() && o.Active() {
			started = later(started, o.Began())
		}
	}
	if due, _ := j.oldestDue(now); !due.IsZero() && started.Sub(due) > OverdueAfter {
		return started.Sub(due)
	}
	return 0
}

// MarkInFuture reports whether the mark is further ahead than a difference
// between two sound clocks could explain.
func (j *JobState) MarkInFuture(now time.Time) bool { return j.Mark.Sub(now) > OverdueAfter }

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
	if r.ID == "" && r.IsOfOneRun() {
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
		if len(j.Owed) > 0 && !j.Unknown() && !j.LacksTask() {
			n += j.countItems((*Owed).isPendingTrigger)
		}
	}
	return n
}

// Awaits reports whether the run with the given ID has yet to get its final result. It may get it in the job's next role.
func (s *State) Awaits(id string) bool {
	j := s.Jobs[JobOfRunID(id)]
	return j != nil && j.has(func(o *Owed) bool { return o.Active() && o.RunID(j.name) == id })
}
