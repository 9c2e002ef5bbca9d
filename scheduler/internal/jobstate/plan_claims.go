package jobstate

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// planUnownedClaims starts again, or ends, the claims that no leader is running.
func (p *planner) planUnownedClaims() {
	for i := 0; i < len(p.state.Claims); {
		removed := p.planUnownedClaim(i)
		if !removed {
			i++
		}
	}
}

func (p *planner) planUnownedClaim(i int) (removed bool) {
	state, claim := p.state, p.state.Claims[i]
	if claim.Cancelled && !claim.Going() {
		p.abandon(i, claim.result(p.job.Name, jobtype.Cancelled), cancelledText)
		return true
	}
	if state.Gone() && !state.Stored.Withdrawn && !claim.Going() {
		p.abandon(i, claim.result(p.job.Name, jobtype.Interrupted), "the job was deleted before the run could start again")
		return true
	}
	// Remote work that is known to exist can still be followed to its end.
	isUnderWay := claim.State() == ClaimOwned || claim.State() == ClaimDetached && claim.Place != ""
	if claim.IsForOtherWork(p.job) && !isUnderWay {
		r := claim.result(p.job.Name, jobtype.Interrupted)
		r.GivenUp = true
		p.abandon(i, r, "the job was given other work before the run could start again")
		return true
	}
	switch claim.State() {
	case ClaimOwned:
		return false
	case ClaimDetached:
		return p.adopt(i)
	case ClaimInterrupted:
		r := claim.result(p.job.Name, jobtype.Interrupted)
		r.HandedOver = claim.HandedOver
		p.job.JudgeInterruption(&r, claim.Reruns)
		if r.Final {
			p.abandon(i, r, "this leader's definition of the job does not run it again")
			return true
		}
	case ClaimUnstarted:
	}
	if reason := state.reasonToSkipUnstarted(p.job, &claim, &p.Situation); reason != "" {
		state.removeClaim(i)
		state.countSkipped(reason, 1)
		p.report(skipped(p.job.Name, claim.Tick, claim.Tick, 1, reason))
		return true
	}
	if p.Now.Sub(p.windowBegins(&claim)) > max(p.job.CatchUpWindow, Tolerance) {
		r := claim.result(p.job.Name, jobtype.Interrupted)
		r.GivenUp = p.job.Rerun
		p.abandon(i, r, "its leader's term ended, and the catch-up window passed before it could start again")
		return true
	}

	switch {
	case state.Disabled, state.Paused && (!claim.Triggered() || state.Backfill.has(&claim)):
		// The claim waits until the job is enabled or resumed.
	case p.Runs > 0 && (p.job.Overlap != jobtype.OverlapAllow || state.Backlog):
		// The claim waits for the run to end, even under "skip" and "replace".
	case !p.overlapAllowsStart(): // a cap of "allow" is reached
		p.waitForRuns()
	case !p.hasRoom(claim.ClaimedAt):
	default:
		state.reclaim(i, p.job, p.Term, p.Now)
		state.Claims[i].Target = p.Target
		p.start(state.startAgain(p.job, state.Claims[i]))
	}
	return false
}

// adopt takes over remote work. It is going already, so nothing holds it back.
func (p *planner) adopt(i int) (removed bool) {
	if !p.job.Remote {
		r := p.state.Claims[i].result(p.job.Name, jobtype.Interrupted)
		r.GivenUp = true
		p.abandon(i, r, "the job no longer runs as a Kubernetes Job, so nobody follows the one that this run may have")
		return true
	}
	p.state.reclaim(i, p.job, p.Term, p.Now)
	start := p.state.startAgain(p.job, p.state.Claims[i])
	start.Adopted = true
	p.start(start)
	return false
}

// abandon ends the i'th claim with r, which gets the given error unless it has one.
func (p *planner) abandon(i int, r Result, why string) {
	p.sign(&r)
	r.Started = p.Now
	if r.Error == "" {
		r.Error = why
	}
	p.state.conclude(i, p.job, &r, p.Now)
	p.out.Results = append(p.out.Results, r)
}

// windowBegins returns the time from which a claim's catch-up window counts. How long
// a run had lasted must not count against it if it was handed over, or will resume.
func (p *planner) windowBegins(claim *Claim) time.Time {
	if claim.HandedOver || p.job.Resume {
		return later(claim.InterruptedAt, claim.ClaimedAt)
	}
	return claim.ClaimedAt
}

// reasonToSkipUnstarted applies catch-up and its window to a tick that was claimed
// and never started. It returns "" if the tick may still start, and for any other claim.
func (j *JobState) reasonToSkipUnstarted(job *Job, claim *Claim, in *Situation) string {
	if claim.State() != ClaimUnstarted {
		return ""
	}
	return j.reasonToSkipLate(job, new(j.startAgain(job, *claim)), in)
}

// startAgain returns the Start of a claim that was given back or interrupted.
func (j *JobState) startAgain(job *Job, claim Claim) Start {
	if claim.Triggered() {
		return Start{Claim: claim, Due: claim.triggeredAt()}
	}
	return Start{Claim: claim, Due: job.due(claim.Tick), WasQueued: j.isQueued(claim.Tick)}
}

func (j *JobState) reasonToSkipLate(job *Job, s *Start, in *Situation) string {
	switch {
	case s.Triggered(), s.TimesRestarted() > 0, s.Adopted, s.FollowsUp: // catch-up is only about a tick's first start
		return ""
	case job.excludes(s.Tick): // an edit since the claim
		return skipCalendar
	case in.Now.Sub(s.Due) > max(job.CatchUpWindow, Tolerance):
		return skipWindow
	case s.WasQueued, s.Due.After(in.missedCutoff()):
		return ""
	case job.CatchUp == jobtype.CatchUpNone:
		return skipMissed
	case job.CatchUp == jobtype.CatchUpLatest && j.hasDueTickAfter(s.Tick, job, in.Now):
		return skipMissed
	}
	return ""
}

// hasDueTickAfter reports whether a newer tick than the given one is claimed or due.
func (j *JobState) hasDueTickAfter(tick time.Time, job *Job, now time.Time) bool {
	claimed := slices.ContainsFunc(j.Claims, func(c Claim) bool { return !c.Triggered() && c.Tick.After(tick) })
	if claimed || !j.Expected() {
		return claimed
	}
	next, _ := job.Filter.FirstAllowed(job.Schedule, j.Next)
	return !next.IsZero() && !job.due(next).After(now)
}

// TooLate reports whether a claim that took an outage to write must not start
// after all. The caller then gives it back with [State.GiveBack], and the next
// plan counts it as skipped.
func (s *State) TooLate(job *Job, start *Start, now time.Time) bool {
	j := s.Jobs[job.Name]
	return j != nil && j.reasonToSkipLate(job, start, &Situation{Now: now, AttendedSince: now}) != ""
}
