package jobstate

import (
	"fmt"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file starts the runs of a job's queue, as far as its overlap policy and the limits allow.

const (
	// crowdedPercent is how full a ledger may be before a job that holds failed work or a retry starts no new run.
	crowdedPercent = 90
	// blockedPoll is how soon a job is planned again that waits for such room.
	blockedPoll = time.Second
)

// serve takes the runs that have begun first, and then each source in turn. Within a source the oldest goes first.
func (p *planner) serve() {
	j := p.state
	p.inBacklog = p.job.CatchUp == jobtype.CatchUpAll && j.hasTickThatIs(Backlog)
	p.delayed = j.hasTickThatIs(Delayed)
	for i := 0; i < len(j.Owed); i++ {
		p.serveBegun(i)
	}
	p.trimFollowUps()
	p.serveFrom(FromTrigger, (*planner).serveTrigger)
	p.serveFrom(FromUpstream, (*planner).serveFollowUp)
	if p.Placement.Belongs == "" {
		p.serveFrom(FromSchedule, (*planner).serveTick)
		p.serveFrom(FromBackfill, (*planner).serveBackfill)
	}
	p.noteWhatWaits()
}

func (j *JobState) hasTickThatIs(standing Standing) bool {
	return j.has(func(o *Owed) bool { return o.Source == FromSchedule && o.Standing == standing && !j.isSetAside(o) })
}

// serveFrom gives serve a source's oldest run that has yet to start, for as long as that starts or ends it.
func (p *planner) serveFrom(source Source, serve func(p *planner, i int) (goOn bool)) {
	isNext := func(o *Owed) bool { return o.Source == source && o.isUnstarted() && !p.state.isSetAside(o) }
	for i := p.state.first(isNext); i >= 0 && serve(p, i); i = p.state.first(isNext) {
	}
}

// pauseHolds reports whether the run waits until the job is resumed.
func (p *planner) pauseHolds(o *Owed) bool { return p.paused && o.Source != FromTrigger }

func (p *planner) isHeld(o *Owed) bool {
	return p.state.Disabled || p.pauseHolds(o) || p.state.isSetAside(o)
}

// isBetweenAttempts reports whether a run that waits counts as going for the overlap policy.
func (p *planner) isBetweenAttempts(o *Owed) bool {
	return o.State == Waiting && o.hasBegun() && o.Source != FromBackfill && !p.isHeld(o)
}

// busy counts the runs that the overlap policy sees.
func (p *planner) busy() int { return p.Runs + p.state.countItems(p.isBetweenAttempts) }

// overlapAllows reports whether a run may start beside so many others of its job.
func (p *planner) overlapAllows(others int) bool {
	if others == 0 {
		return true
	}
	return p.job.Overlap == jobtype.OverlapAllow && others < maxRunsOfJob && (p.Runs == 0 || p.ExtraRoom > 0)
}

func (p *planner) overlapAllowsStart() bool { return p.overlapAllows(p.busy()) }

// serveBegun is for remote work that no leader follows, retries, reruns, and what an operator insists on.
// Those wait for the job's runs, even under "skip" and "replace".
func (p *planner) serveBegun(i int) {
	o := &p.state.Owed[i]
	if o.State == Detached { // it is going already, so nothing holds it back
		p.claim(i, true)
		return
	}
	if o.State != Waiting || o.isUnstarted() || p.isHeld(o) {
		return
	}
	others := p.Runs
	if !o.hasBegun() {
		others = p.busy()
	}
	switch {
	case o.WaitsForRetry() && o.From.After(p.Now):
		p.wakeBy(o.From)
	case others > 0 && p.inBacklog, o.Stretch != nil && p.Placement.Belongs != "":
	case !p.overlapAllows(others):
		p.waitForRuns()
	default:
		p.startIfRoom(i)
	}
}

func (p *planner) serveTrigger(i int) (goOn bool) {
	switch {
	case p.state.Disabled:
		p.skip(i, skipDisabled)
		return true
	case p.overlapAllowsStart():
		return p.startIfRoom(i)
	case p.onlyBackfillRuns():
	case p.job.Overlap == jobtype.OverlapSkip:
		p.skip(i, skipOverlap)
		return true
	case p.job.Overlap == jobtype.OverlapReplace && p.replaceRuns():
		return true
	}
	p.waitForRuns()
	return false
}

func (p *planner) serveTick(i int) (goOn bool) {
	o := &p.state.Owed[i]
	due := p.dueOf(o)
	switch {
	case p.isHeld(o):
	case due.After(p.Now): // an edit has put it in the queue before its jitter had passed
		p.wakeBy(due)
	case p.inBacklog && p.busy() > 0:
	case p.overlapAllowsStart():
		return p.startIfRoom(i)
	case p.onlyBackfillRuns():
		p.delayed = true
		p.waitForRuns()
	case p.delayed && p.Now.Before(due.Add(p.overlapWait())):
		p.waitForRuns()
		p.wakeBy(due.Add(p.overlapWait()))
	default:
		return p.applyOverlap(i, due)
	}
	return false
}

// applyOverlap deals with a tick that cannot start beside the job's runs.
func (p *planner) applyOverlap(i int, due time.Time) (goOn bool) {
	o := &p.state.Owed[i]
	switch p.job.Overlap {
	case jobtype.OverlapSkip:
		goOn = p.skipUpTo(i, p.lastDueBy(o, p.Now.Add(-p.overlapWait())), skipOverlap)
		if !goOn {
			p.wakeBy(due.Add(p.overlapWait()))
		}
	case jobtype.OverlapReplace:
		allButNewest := p.state.newestTick().Add(-time.Nanosecond)
		goOn = !o.OneOff && p.skipUpTo(i, allButNewest, skipOverlap) || p.replaceRuns()
	case jobtype.OverlapAllow: // a limit on runs is reached
		p.waitForRuns()
	case jobtype.OverlapQueue:
	}
	return goOn
}

// replaceRuns ends a run that is between attempts, and reports whether it found one. Once none is left, it asks to cancel the job's runs.
func (p *planner) replaceRuns() (endedOne bool) {
	i := p.state.first(p.isBetweenAttempts)
	if i < 0 {
		p.out.CancelRuns = true
		return false
	}
	p.cancelWaiting(i, "a later run replaces this one")
	return true
}

// overlapWait is how long a tick waits for the run before it under "skip". A run that started
// late gets as long to finish as if it had started on time, up to a second more.
// What a backfill has delayed gets all of that time, also under "replace".
func (p *planner) overlapWait() time.Duration {
	if p.Runs == 0 {
		return 0
	}
	if p.delayed {
		return max(p.Lateness, 0)
	}
	return min(max(p.Lateness, 0), Tolerance)
}

// dueOf is when a run could have started.
func (p *planner) dueOf(o *Owed) time.Time {
	switch {
	case !o.From.IsZero():
		return o.From
	case o.Source == FromSchedule:
		return p.job.timing(o).due(o.Tick)
	}
	return later(o.Tick, o.AskedAt)
}

// startIfRoom claims the i'th item, or the first run of that stretch.
func (p *planner) startIfRoom(i int) (started bool) {
	j := p.state
	o := &j.Owed[i]
	if p.isBlocked(o) || !p.hasRoom(p.dueOf(o)) {
		return false
	}
	if o.Stretch != nil {
		s, _ := p.scheduleOf(o)
		if !j.cut(i, o.Tick, s) { // a custom schedule has failed, and is asked again
			return false
		}
	}
	p.claim(i, false)
	return true
}

func (p *planner) claim(i int, adopted bool) {
	j := p.state
	j.claim(i, p.job, &p.Situation)
	p.start(Start{Owed: j.Owed[i], Due: p.dueOf(&j.Owed[i]), Adopted: adopted})
}

// isBlocked reports whether a run must not start, since the ledger could not keep what may come of it.
func (p *planner) isBlocked(o *Owed) bool {
	j := p.state
	if j.Move.LastTakenOver && j.hasArrivingFollower() {
		p.wakeBy(p.Now.Add(movePoll))
		return true
	}
	if hasOwnPlace := o.hasBegun() || o.Counted && o.Stretch == nil; hasOwnPlace { // it is a retry, or was failed work
		return false
	}
	switch full := j.fullFollower(); {
	case full != nil:
		p.blocked = fmt.Sprintf("job %q, which comes after it, is owed as many runs as it can hold", full.name)
	case len(j.Owed) == 1:
		return false
	case names.IsNotification(j.name): // those that fail do not pile up, since the next one takes them over
		return false
	case j.countItems(isFailed) >= maxFailed:
		p.blocked = "it keeps as much failed work as a job can: retry or discard that"
		return true // the request that does so has the job planned
	case j.owner.isFullerThan(crowdedPercent) && j.has(func(o *Owed) bool { return o.Failure != nil && !o.Going() }):
		p.blocked = "the ledger is nearly full, and the job has failed work or a retry in it: retry or discard failed work"
	default:
		return false
	}
	p.wakeBy(p.Now.Add(blockedPoll))
	return true
}

// noteWhatWaits records that the runs which are left have waited for this leader, so that
// the next does not take them for missed. Neighbours that are alike become one stretch.
func (p *planner) noteWhatWaits() {
	j := p.state
	for i := 0; i < len(j.Owed); i++ {
		o := &j.Owed[i]
		switch {
		case !o.isUnstarted():
		case o.Source == FromUpstream && (p.paused || p.job.AtLeastOnce):
			j.setStanding(i, Backlog)
		case o.Source == FromUpstream && o.Standing == Fresh:
			j.setStanding(i, Queued)
		case o.Source == FromSchedule && p.Placement.Belongs == "":
			j.setStanding(i, p.standingOfTicks())
			before := j.lastBefore(i, (*Owed).isUnstartedTick)
			if before != nil && before.absorb(o, p.job.Schedule) {
				j.remove(i)
				i--
			}
		}
	}
}

func (p *planner) standingOfTicks() Standing {
	switch {
	case p.inBacklog:
		return Backlog
	case p.delayed:
		return Delayed
	}
	return Queued
}
