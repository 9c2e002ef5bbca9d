package jobstate

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file has each change to a job's queue. Its callers decide which one is right.

func (j *JobState) has(matches func(*Owed) bool) bool { return j.first(matches) >= 0 }

// first returns the index of the oldest item that matches, or -1.
func (j *JobState) first(matches func(*Owed) bool) int {
	for i := range j.Owed {
		if matches(&j.Owed[i]) {
			return i
		}
	}
	return -1
}

// lastBefore returns the newest item before the given index that matches, or nil.
func (j *JobState) lastBefore(end int, matches func(*Owed) bool) *Owed {
	for i := end - 1; i >= 0; i-- {
		if matches(&j.Owed[i]) {
			return &j.Owed[i]
		}
	}
	return nil
}

func (j *JobState) countItems(matches func(*Owed) bool) (n int) {
	for i := range j.Owed {
		if matches(&j.Owed[i]) {
			n++
		}
	}
	return n
}

// IsOwedWork reports whether anything in the queue is worth keeping for a job that no leader has.
func (j *JobState) IsOwedWork() bool { return j.has((*Owed).outlastsRemoval) }

func (o *Owed) outlastsRemoval() bool { return !o.HandedOn && !o.isUnplanned() }

func (j *JobState) push(o Owed) { j.insert(len(j.Owed), o) }

func (j *JobState) insert(i int, o Owed) {
	j.Owed = slices.Insert(j.Owed, i, o)
	j.owner.checkpointBytes += len(o.Checkpoint)
	j.touch()
}

func (j *JobState) remove(i int) {
	j.touchEndOfRun(i)
	j.owner.checkpointBytes -= len(j.Owed[i].Checkpoint)
	j.Owed = slices.Delete(j.Owed, i, i+1)
	if len(j.Owed) == 0 && !j.owner.inMemory {
		j.Owed = nil // an idle job keeps no room for a queue
	}
}

func (j *JobState) removeAll(matches func(*Owed) bool) {
	for i := j.first(matches); i >= 0; i = j.first(matches) {
		j.remove(i)
	}
}

// cut splits the i'th item so that it ends at the given time or before, and the rest follows it. s has
// its ticks. cut reports false if the item begins later, or if s fails to give the first tick of the rest.
func (j *JobState) cut(i int, through time.Time, s schedule.Schedule) bool {
	o := &j.Owed[i]
	if o.Tick.After(through) || !o.LastTick().After(through) {
		return !o.Tick.After(through)
	}
	whole, rest := *o.Stretch, *o
	n, last := s.Count(o.Tick, through)
	next := s.Next(last)
	if next.IsZero() {
		return false
	}
	o.endAt(last, n, whole.Schedule)
	rest.Tick = earlier(next, whole.Last)
	rest.endAt(whole.Last, max(whole.Count-n, 2), whole.Schedule)
	j.insert(i+1, rest)
	return true
}

// endAt makes the item n ticks of a schedule, or a single run if last is its Tick.
func (o *Owed) endAt(last time.Time, n int64, scheduleText string) {
	o.Stretch = nil
	if last.After(o.Tick) {
		o.Stretch = &Stretch{Last: last, Count: n, Schedule: scheduleText}
	}
}

// absorb extends the item by next, if that has the ticks of s which come straight after its own.
func (o *Owed) absorb(next *Owed, s schedule.Schedule) bool {
	sameWork := o.Work == next.Work || o.Work != nil && next.Work != nil && *o.Work == *next.Work
	isAlike := sameWork && o.Source == next.Source && o.Request == next.Request && o.Variant == next.Variant && o.Failures == next.Failures
	if !isAlike || o.OneOff || next.OneOff || o.Checkpoint != nil || next.Checkpoint != nil || s.IsFixedDelay() || !s.Once().IsZero() {
		return false
	}
	text := s.String()
	if !o.isOf(text) || !next.isOf(text) || !s.Next(o.LastTick()).Equal(next.Tick) {
		return false
	}
	o.endAt(next.LastTick(), o.Count()+next.Count(), text)
	return true
}

func (o *Owed) isOf(scheduleText string) bool {
	return o.Stretch == nil || o.Stretch.Schedule == scheduleText
}

func (j *JobState) setStanding(i int, standing Standing) {
	if j.Owed[i].Standing != standing {
		j.Owed[i].Standing = standing
		j.touch()
	}
}

func (j *JobState) setWork(i int, work *Work) {
	j.Owed[i].Work = work
	j.touch()
}

func (j *JobState) setCheckpoint(i int, checkpoint []byte, at time.Time) {
	o := &j.Owed[i]
	j.owner.checkpointBytes += len(checkpoint) - len(o.Checkpoint)
	o.Checkpoint, o.CheckpointedAt = checkpoint, at
	j.touch()
}

// claim moves the i'th item, which is a single run, from Waiting or Detached to Running.
func (j *JobState) claim(i int, job *Job, in *Situation) {
	o := &j.Owed[i]
	if !o.InterruptedAt.IsZero() {
		o.Restarts++
		if !o.HandedOver {
			o.Reruns++
		}
		if !job.Resume {
			j.setCheckpoint(i, nil, time.Time{})
		}
	}
	if o.State == Waiting {
		o.Target, o.Place = in.Target, ""
	}
	o.State, o.Term, o.ClaimedAt, o.Remote, o.Group = Running, in.Term, in.Now, job.Remote, job.Group
	o.InterruptedAt, o.HandedOver = time.Time{}, false
	j.touchUrgently()
}

// unclaim moves the i'th item to Waiting. That is all for a claim that is given back.
func (j *JobState) unclaim(i int) *Owed {
	j.touchEndOfRun(i)
	o := &j.Owed[i]
	o.State, o.Term, o.ClaimedAt, o.Remote, o.Group = Waiting, 0, time.Time{}, false, ""
	o.Target, o.Place = "", ""
	return o
}

// detach moves the i'th item, which is remote work, from Running to Detached.
func (j *JobState) detach(i int) {
	o := &j.Owed[i]
	o.State, o.Term, o.FirstClaimedAt = Detached, 0, o.Began()
	j.touch()
}

// interrupt lets the i'th item wait for its attempt to start again.
func (j *JobState) interrupt(i int, now time.Time, handedOver bool) {
	began, claimedAt := j.Owed[i].Began(), j.Owed[i].ClaimedAt
	o := j.unclaim(i)
	o.FirstClaimedAt, o.ClaimedAt = began, claimedAt
	o.InterruptedAt, o.HandedOver = now, handedOver
}

// endAttempt notes r, and lets the i'th item wait.
func (j *JobState) endAttempt(i int, r *Result, now time.Time) *Owed {
	hadAttempt := j.Owed[i].Going() || !j.Owed[i].FirstClaimedAt.IsZero()
	o := j.unclaim(i)
	if hadAttempt {
		o.Failures++
	}
	o.FirstClaimedAt, o.InterruptedAt, o.HandedOver = time.Time{}, time.Time{}, false
	o.Failure = &Failure{Outcome: r.Outcome, Error: Clip(r.Error+r.Reason, maxErrorText), At: now.Truncate(time.Millisecond)}
	return o
}

// awaitRetry lets the i'th item wait for the retry that r names.
func (j *JobState) awaitRetry(i int, r *Result, now time.Time) {
	j.endAttempt(i, r, now).From = r.RetryAt
}

// count adds the i'th item's final result to the counts. Only ticks are counted,
// and each once, so that the counts add up to those that have left the queue or are kept in it.
func (j *JobState) count(i int, r *Result) {
	switch o := &j.Owed[i]; {
	case o.Triggered() || o.Counted:
	case r.Outcome == jobtype.Skipped:
		j.countSkipped(r.Reason, o.Count())
	default:
		increase(&j.Counts, r.Outcome, o.Count())
		j.countTicks(r.Outcome, "", o.Count())
	}
}

// touchEndOfRun is touch, when the i'th item's run is no longer going. A place in a group
// must not be free in a later write than the one that has the next claim for it.
func (j *JobState) touchEndOfRun(i int) {
	if j.Owed[i].Group != "" {
		j.touchUrgently()
	} else {
		j.touch()
	}
}

func (j *JobState) checkpointBytes() (size int) {
	for i := range j.Owed {
		size += len(j.Owed[i].Checkpoint)
	}
	return size
}
