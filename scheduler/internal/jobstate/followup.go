package jobstate

import (
	"slices"
	"time"
)

// This file is how one job comes after another.

// maxFollowUps is how many runs may wait to follow another job's successes. Those that a pause or
// at-least-once delivery keeps count by their stretches. With twice as many, that other job waits.
const maxFollowUps = 100

// setAfter names the job that this one follows, or none.
func (j *JobState) setAfter(upstream string) {
	s := j.owner
	if j.After != "" {
		s.followers[j.After] = slices.DeleteFunc(s.followers[j.After], func(other *JobState) bool { return other == j })
	}
	if before := s.Jobs[j.After]; before != nil && j.Stage() != Owned { // it may have waited for this one to arrive
		s.affect(before)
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

func (o *Owed) isUnstartedFollowUp() bool { return o.Source == FromUpstream && o.isUnstarted() }

// queueFollowUps follows a success of the job's run. It also serves the followers that
// this leader lacks, since the next one may have them.
func (j *JobState) queueFollowUps(success *Owed, job *Job, now time.Time) {
	for _, follower := range j.owner.followers[j.name] {
		o := Owed{Source: FromUpstream, Tick: success.Tick, Request: success.Request, AskedAt: success.AskedAt, From: now}
		if success.Variant != "" || follower.mayHaveHad(&o) {
			o.Variant = variantOf(success.RunID(j.name))
		}
		before := follower.lastBefore(len(follower.Owed), (*Owed).isUnstartedFollowUp)
		mayJoin := before != nil && (before.Standing == Backlog || follower.Unknown()) && !before.HandedOn && !job.Custom
		if !mayJoin || !before.absorb(&o, job.Schedule) {
			follower.push(o)
		}
		follower.limitUnplanned()
		j.writeTogetherWith(follower)
		j.owner.affect(follower)
	}
}

// mayHaveHad reports whether the job may have had a run with a follow-up's ID: as a tick of its own, or after
// another job. A job that comes after another has its mark at the time when it began to.
func (j *JobState) mayHaveHad(o *Owed) bool {
	if j.Stage() == Arriving { // what it has had is in another role
		return true
	}
	hasRun := len(j.Owed) > 0 || len(j.Counts) > 0 || j.Last != nil || j.Move.Count > 0
	return hasRun && !later(o.Tick, o.AskedAt).After(j.Mark)
}

// isUnplanned reports whether a follow-up has come while no leader had its job.
func (o *Owed) isUnplanned() bool { return o.isUnstartedFollowUp() && o.Standing == Fresh }

// limitUnplanned bounds the queue of a job that may have been removed for good.
func (j *JobState) limitUnplanned() {
	if j.Unknown() && j.countItems((*Owed).isUnplanned) > 2*maxFollowUps {
		oldest := j.first((*Owed).isUnplanned)
		j.count(oldest, new(j.Owed[oldest].skipped(j.name, skipOverlap)))
		j.remove(oldest)
	}
}

// placesAsFollowUp is what the item counts toward maxFollowUps.
func (o *Owed) placesAsFollowUp() int64 {
	switch {
	case !o.isUnstartedFollowUp():
		return 0
	case o.Standing == Backlog:
		return 1
	}
	return o.Count()
}

func (j *JobState) excessFollowUps() int64 {
	places := int64(0)
	for i := range j.Owed {
		places += j.Owed[i].placesAsFollowUp()
	}
	return places - maxFollowUps
}

// trimFollowUps skips the oldest of too many.
func (p *planner) trimFollowUps() {
	for j := p.state; !p.job.AtLeastOnce && j.excessFollowUps() > 0; {
		i := j.first((*Owed).isUnstartedFollowUp)
		if o, excess := &j.Owed[i], j.excessFollowUps(); o.placesAsFollowUp() > excess {
			s, _ := p.scheduleOf(o)
			last := o.Tick
			for range excess - 1 {
				last = s.Next(last)
			}
			j.cut(i, last, s)
		}
		p.skip(i, skipOverlap)
	}
	for j := p.state; j.Disabled && j.has((*Owed).isUnplanned); {
		p.skip(j.first((*Owed).isUnplanned), skipDisabled)
	}
}

// serveFollowUp lets it wait for the job's runs under any overlap policy but "allow", since each success is to have its run.
func (p *planner) serveFollowUp(i int) (goOn bool) {
	switch {
	case p.isHeld(&p.state.Owed[i]):
	case !p.overlapAllowsStart():
		p.waitForRuns()
	default:
		return p.startIfRoom(i)
	}
	return false
}

// FollowUpsWaiting counts the successes of another job for which this one has yet to start its run.
func (j *JobState) FollowUpsWaiting() (n int64) {
	for i := range j.Owed {
		if j.Owed[i].isUnstartedFollowUp() {
			n += j.Owed[i].Count()
		}
	}
	return n
}

// FollowUpTicks returns the ticks of those successes, but of a stretch only the first and the last.
func (j *JobState) FollowUpTicks() (ticks []time.Time) {
	for i := range j.Owed {
		if o := &j.Owed[i]; o.isUnstartedFollowUp() {
			ticks = append(ticks, o.Tick)
			if o.Stretch != nil {
				ticks = append(ticks, o.Stretch.Last)
			}
		}
	}
	return ticks
}

// fullFollower returns a job that comes after this one and can take no further follow-up, or nil.
func (j *JobState) fullFollower() *JobState {
	for _, follower := range j.owner.followers[j.name] {
		if !follower.Unknown() && len(follower.Owed) >= 2*maxFollowUps && follower.countItems((*Owed).isUnstartedFollowUp) >= 2*maxFollowUps {
			return follower
		}
	}
	return nil
}

// hasArrivingFollower reports whether the rest of a chain is still on its way to this role. The move may
// yet be rolled back, which would leave that job's follow-ups here.
func (j *JobState) hasArrivingFollower() bool {
	return slices.ContainsFunc(j.owner.followers[j.name], func(follower *JobState) bool {
		return follower.Stage() == Arriving && !follower.Unknown() && !follower.Move.Unchecked
	})
}

// LacksUpstream reports whether the job follows one that the latest leader does not have.
func (j *JobState) LacksUpstream() bool {
	upstream := j.owner.Jobs[j.After]
	return j.After != "" && j.Stage() == Owned && !j.Unknown() && !j.Disabled && (upstream == nil || upstream.Unknown() || upstream.Gone())
}
