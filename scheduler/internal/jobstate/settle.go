package jobstate

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// find returns a claim's job and its index there. A claim is not found if its
// write never landed, or if a later term has taken it for interrupted.
func (s *State) find(name string, claim *Claim) (_ *JobState, index int, found bool) {
	j := s.Jobs[name]
	if j == nil {
		return nil, 0, false
	}
	index = slices.IndexFunc(j.Claims, func(c Claim) bool { return c.Same(claim) })
	return j, index, index >= 0
}

// Settle enters the result of a claim's run. job is the job's latest definition.
// Settling a claim twice changes nothing. It returns the job's state, or nil if the
// claim is not in it.
func (s *State) Settle(job *Job, claim *Claim, r *Result, now time.Time) *JobState {
	j, i, found := s.find(job.Name, claim)
	if !found {
		return nil
	}
	if !r.Final {
		j.interruptClaim(i, now, r.HandedOver)
		return j
	}
	j.conclude(i, job, r, now)
	if job.Schedule.IsFixedDelay() && j.Schedule == job.ScheduleText && j.nextState(job) == nextFromNow && !j.Gone() {
		mark := later(j.Mark, r.ended().Truncate(time.Millisecond))
		j.advance(mark, job.Schedule.Next(mark))
	}
	return j
}

// conclude ends the i'th claim with its final result, and queues what follows from that.
func (j *JobState) conclude(i int, job *Job, r *Result, now time.Time) {
	claim := j.Claims[i]
	j.complete(i, r.Outcome)
	if job.EveryReplica {
		return
	}
	if !j.hasResultOfLaterPut(&claim) {
		j.setLast(*r)
	}
	if j.Backfill.has(&claim) {
		j.noteBackfillResult(r, now)
	} else {
		j.owner.keepIfTriggered(*r)
	}
	if r.Outcome == jobtype.Succeeded {
		j.queueFollowUps(&claim, now)
	}
	// A cancelled run can have another outcome, as when it had timed out or been cut off already.
	if !claim.Cancelled || r.Outcome == jobtype.Succeeded {
		j.notify(job.Notify, r, now)
	}
}

// Detach records that the claimant no longer follows a claim's remote work.
func (s *State) Detach(name string, claim *Claim) {
	if j, i, found := s.find(name, claim); found {
		j.detachClaim(i)
	}
}

// GiveBack records that the claimant never called the job, so that the claim can
// be started later without running twice.
func (s *State) GiveBack(name string, start *Start) {
	j, i, found := s.find(name, &start.Claim)
	if !found {
		return
	}
	j.giveBackClaim(i)
	if !start.WasQueued && !start.Triggered() && len(j.Claims) == 1 {
		// Any queue began behind this claim, and so has waited for no run.
		j.setQueued(time.Time{})
	}
}

// Leader is what [State.EndOrphans] must know of the process that leads.
type Leader interface {
	// Runs reports whether the process is running a claim.
	Runs(job string, claim *Claim) bool
	// Definition returns a job as the process has it, or nil.
	Definition(job string) *Job
}

// EndOrphans deals with each owned claim that the leader is not running. A remote one
// is detached. Any other was interrupted, and gets a result. Settle the leader's ended runs first.
func (s *State) EndOrphans(leader Leader, now time.Time) (results []Result) {
	for _, j := range s.jobsThat((*JobState).hasClaims) {
		name := j.name
		for _, claim := range slices.Clone(j.Claims) {
			switch {
			case claim.State() != ClaimOwned || leader.Runs(name, &claim):
			case claim.Remote:
				s.Detach(name, &claim)
			default:
				results = append(results, j.interruptOrphan(&claim, leader.Definition(name), now))
			}
		}
	}
	return results
}

// RemoteRuns returns the IDs of the runs that have a claim for remote work.
func (s *State) RemoteRuns() (ids []string) {
	for _, j := range s.jobsThat((*JobState).hasClaims) {
		for i := range j.Claims {
			if j.Claims[i].Remote {
				ids = append(ids, j.Claims[i].RunID(j.name))
			}
		}
	}
	return ids
}

// interruptOrphan leaves the claim of a job that the leader lacks to one that has it.
func (j *JobState) interruptOrphan(claim *Claim, job *Job, now time.Time) Result {
	r := claim.result(j.name, jobtype.Interrupted)
	r.Identity, r.Term, r.Started = j.owner.Identity, claim.Term, claim.ClaimedAt
	r.Error, r.Final = "its leader's term ended before it reported a result", false
	if job != nil {
		r.Task = job.Task()
		job.JudgeInterruption(&r, claim.Reruns)
	}
	if job != nil && claim.Cancelled {
		r.Outcome, r.Final, r.GivenUp = jobtype.Cancelled, true, false
	}
	_, i, _ := j.owner.find(j.name, claim)
	if !r.Final {
		j.interruptClaim(i, now, false)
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
