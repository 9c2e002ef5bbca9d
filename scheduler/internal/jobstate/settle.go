package jobstate

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// find returns a claim's job and its index there. A claim is not found if its
// write never landed, or if a later term has taken it for interrupted.
func (s *State) find(name string, claim *Owed) (_ *JobState, index int, found bool) {
	j := s.Jobs[name]
	if j == nil {
		return nil, 0, false
	}
	index = j.first(claim.Same)
	return j, index, index >= 0
}

// Settle enters the result of a claim's run. job is the job's latest definition.
// Settling a claim twice changes nothing. It returns the job's state, or nil if the
// claim is not in it.
func (s *State) Settle(job *Job, claim *Owed, r *Result, now time.Time) *JobState {
	j, i, found := s.find(job.Name, claim)
	if !found {
		return nil
	}
	if !r.Final {
		j.awaitNextAttempt(i, r, now)
		return j
	}
	j.conclude(i, job, r, now)
	if job.Schedule.IsFixedDelay() && j.Schedule == job.ScheduleText && j.nextState(job) == nextFromNow && !j.Gone() {
		mark := later(j.Mark, r.ended().Truncate(time.Millisecond))
		j.advance(mark, job.Schedule.Next(mark))
		j.noteDeparture() // the job may have been removed during the run
	}
	return j
}

// awaitNextAttempt takes a result that is not final.
func (j *JobState) awaitNextAttempt(i int, r *Result, now time.Time) {
	if r.RetryAt.IsZero() {
		j.interrupt(i, now, r.HandedOver)
	} else {
		j.awaitRetry(i, r, now)
	}
}

// conclude gives the i'th item its final result, and queues what follows from that.
func (j *JobState) conclude(i int, job *Job, r *Result, now time.Time) {
	o := j.Owed[i]
	j.count(i, r)
	if job.keeps(&o, r) {
		j.keep(i, job, r, now)
	} else {
		j.remove(i)
		if j.Shadowed.isOneOffOf(&o) { // nothing is left of it to give the name back to
			j.Shadowed = nil
		}
	}
	if job.EveryReplica {
		return
	}
	if o.Going() || o.hasBegun() || o.OneOff { // a one-off's only tick must show, also if it did not run
		last := *r
		last.Started = cmp.Or(last.Started, now)
		j.setLast(last)
	}
	if j.Backfill.has(&o) {
		j.noteBackfillResult(&o, r, now)
	} else {
		j.owner.keepIfTriggered(*r)
	}
	switch {
	case r.Outcome == jobtype.Succeeded:
		j.queueFollowUps(&o, job, now)
		if o.isEarlierPut() {
			j.noteDone(o.digestOfPut())
		}
		if o.Source == FromTrigger && o.Work == nil { // it has done the one-off's work
			j.removeAll((*Owed).isFailedLatestPut)
		}
	case r.Outcome == jobtype.Skipped && o.Source == FromTrigger:
		j.freeKey(o.Request)
	}
	// A cancelled run can have another outcome, as when it had timed out or been cut off already.
	if !o.Cancelled || r.Outcome == jobtype.Succeeded {
		j.notify(job, &o, r, now)
	}
}

// Detach records that the claimant no longer follows a claim's remote work.
func (s *State) Detach(name string, claim *Owed) {
	if j, i, found := s.find(name, claim); found {
		j.detach(i)
	}
}

// GiveBack records that the claimant never called the job, so that the run can
// be started later without running twice.
func (s *State) GiveBack(name string, start *Start) {
	j, i, found := s.find(name, &start.Owed)
	if !found {
		return
	}
	o := j.unclaim(i)
	if !o.isUnstartedTick() || o.Standing != Fresh || j.isRunning() {
		return
	}
	// Any queue began behind this claim, and so has waited for no run.
	for k := i + 1; k < len(j.Owed); k++ {
		if behind := &j.Owed[k]; behind.isUnstartedTick() && behind.Standing == Queued {
			j.setStanding(k, Fresh)
		}
	}
}

// Leader is what [State.EndOrphans] and an [Applier] must know of the process that leads.
type Leader interface {
	// Runs reports whether the process is running a claim.
	Runs(job string, claim *Owed) bool
	// Definition returns a job as the process has it, or nil.
	Definition(job string) *Job
	// Situation returns what a plan would know, but for the room in the limits.
	Situation(job string) Situation
}

// EndOrphans deals with each owned claim that the leader is not running. A remote one
// is detached. Any other was interrupted, and gets a result. Settle the leader's ended runs first.
func (s *State) EndOrphans(leader Leader, now time.Time) (results []Result) {
	for _, j := range s.jobsThat((*JobState).isRunning) {
		results = append(results, j.EndOrphans(leader, now)...)
	}
	return results
}

// EndOrphans is [State.EndOrphans] for one job.
func (j *JobState) EndOrphans(leader Leader, now time.Time) (results []Result) {
	if !j.isRunning() {
		return nil
	}
	for _, claim := range slices.Clone(j.Owed) {
		switch {
		case claim.State != Running || leader.Runs(j.name, &claim):
		case claim.Remote:
			j.owner.Detach(j.name, &claim)
		default:
			results = append(results, j.interruptOrphan(&claim, leader.Definition(j.name), now))
		}
	}
	return results
}

// RemoteRuns returns the IDs of the runs that have a claim for remote work.
func (s *State) RemoteRuns() (ids []string) {
	for _, j := range s.jobsThat((*JobState).isRunning) {
		for i := range j.Owed {
			if j.Owed[i].Remote {
				ids = append(ids, j.Owed[i].RunID(j.name))
			}
		}
	}
	return ids
}

const unreportedText = "its leader's term ended before it reported a result"

// IsGuess reports whether r is what a later leader made of an attempt whose own result it did not find.
func (r *Result) IsGuess() bool { return strings.HasSuffix(r.Error, unreportedText) }

// interruptOrphan leaves the claim of a job that the leader lacks to one that has it.
func (j *JobState) interruptOrphan(claim *Owed, job *Job, now time.Time) Result {
	r := claim.result(j.name, jobtype.Interrupted)
	r.Identity, r.Term, r.Started = j.owner.Identity, claim.Term, claim.ClaimedAt
	r.Attempt, r.Error, r.Final = claim.Attempt(), unreportedText, false
	if job != nil {
		r.Task = job.Task()
		job.JudgeInterruption(&r, claim, claim.Reruns, now)
	}
	if job != nil && claim.Cancelled {
		r.Outcome, r.Final, r.GivenUp, r.RetryAt = jobtype.Cancelled, true, false, time.Time{}
	}
	_, i, _ := j.owner.find(j.name, claim)
	if !r.Final {
		j.awaitNextAttempt(i, &r, now)
	} else {
		j.conclude(i, job, &r, now)
	}
	return r
}

// SetTrouble records what is wrong with a job, or that nothing is.
func (s *State) SetTrouble(name string, trouble Trouble) {
	j := s.Jobs[name]
	trouble.ScheduleError = Clip(trouble.ScheduleError, maxErrorText)
	trouble.StuckReason = Clip(trouble.StuckReason, maxErrorText)
	switch {
	case j == nil:
	case !trouble.Stuck && trouble.ScheduleError == "":
		if j.Trouble != nil {
			j.setTrouble(nil)
		}
	case j.Trouble == nil || *j.Trouble != trouble:
		j.setTrouble(new(trouble))
	}
}
