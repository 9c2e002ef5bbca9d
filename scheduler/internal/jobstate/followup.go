package jobstate

import (
	"slices"
	"time"
)

// This file is how one job comes after another.

// maxFollowUps is how many runs may wait to follow another job's successes.
const maxFollowUps = 100

// FollowUp is a success of another job, for which this one has yet to claim its run.
type FollowUp struct {
	// Tick and Request are those of the run that succeeded.
	Tick    time.Time `json:"tick"`
	Request string    `json:"request,omitempty"`
	// At is when its result was entered.
	At time.Time `json:"at"`
}

func (f FollowUp) claim() Claim {
	claim := Claim{Tick: f.Tick, Request: f.Request, FollowsUp: true}
	if claim.Triggered() {
		claim.AskedAt = f.At
	}
	return claim
}

// setAfter names the job that this one follows, or none.
func (j *JobState) setAfter(upstream string) {
	s := j.owner
	if j.After != "" {
		s.followers[j.After] = slices.DeleteFunc(s.followers[j.After], func(other *JobState) bool { return other == j })
	}
	j.After = upstream
	j.addToFollowers()
	j.touch()
}

func (j *JobState) addToFollowers() {
	if j.After != "" {
		j.owner.followers[j.After] = append(j.owner.followers[j.After], j)
	}
}

// queueFollowUps follows a success of the job's claim. It also serves the followers that
// this leader lacks, since the next one may have them.
func (j *JobState) queueFollowUps(claim *Claim, now time.Time) {
	for _, follower := range j.owner.followers[j.name] {
		if len(follower.FollowUps) == 2*maxFollowUps { // no plan has come to skip any
			follower.removeFirstFollowUp()
			follower.countSkipped(skipOverlap, 1)
		}
		follower.FollowUps = append(follower.FollowUps, FollowUp{Tick: claim.Tick, Request: claim.Request, At: now})
		j.writeTogetherWith(follower)
		j.owner.affect(follower)
	}
}

// stopFollowing is for an entry that passes to a stored job, which comes after no other.
func (j *JobState) stopFollowing() {
	j.setAfter("")
	for ; len(j.FollowUps) > 0; j.removeFirstFollowUp() {
		if j.FollowUps[0].Request == "" { // only ticks are counted
			j.countSkipped(skipChanged, 1)
		}
	}
}

func (j *JobState) removeFirstFollowUp() {
	j.FollowUps = j.FollowUps[1:]
	j.touch()
}

// planFollowUps serves them in order. They wait for the job's runs under any overlap
// policy but "allow", since each success is to have its run.
func (p *planner) planFollowUps() {
	for state := p.state; len(state.FollowUps) > 0; state.removeFirstFollowUp() {
		first := state.FollowUps[0]
		claim := first.claim()
		switch {
		case state.Disabled:
			p.skipFollowUp(claim, skipDisabled)
		case state.Paused:
			p.skipFollowUp(claim, skipPaused)
		case len(state.FollowUps) > maxFollowUps:
			p.skipFollowUp(claim, skipOverlap)
		case p.Now.Sub(first.At) > max(p.job.CatchUpWindow, Tolerance):
			p.skipFollowUp(claim, skipWindow)
		case !p.overlapAllowsStart():
			p.waitForRuns()
			return
		case !p.hasRoom(first.At):
			return
		default:
			p.own(&claim)
			state.addClaim(claim)
			p.start(Start{Claim: claim, Due: first.At})
		}
	}
}

func (p *planner) skipFollowUp(claim Claim, reason string) {
	if claim.Triggered() {
		p.skipTrigger(claim, reason)
		return
	}
	p.state.countSkipped(reason, 1)
	p.report(skipped(p.job.Name, claim.Tick, claim.Tick, 1, reason))
}

// LacksUpstream reports whether the job follows one that the latest leader does not have.
func (j *JobState) LacksUpstream() bool {
	upstream := j.owner.Jobs[j.After]
	return j.After != "" && j.Stage() == Owned && !j.Unknown() && !j.Disabled && (upstream == nil || upstream.Unknown() || upstream.Gone())
}
