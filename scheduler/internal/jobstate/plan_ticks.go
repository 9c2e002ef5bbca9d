package jobstate

import (
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// planOldestTick deals with the oldest unclaimed tick, by the steps in the
// package's documentation. It reports whether to go on with the next tick.
func (p *planner) planOldestTick() (goOn bool) {
	state := p.state
	if p.isOutOfBounds() {
		p.endBacklogIfIdle()
		if p.Now.Before(p.job.Filter.NotBefore) {
			p.out.Wake = p.job.Filter.NotBefore
		}
		return false
	}
	if skipped := p.skipExcluded(); skipped {
		return true
	}
	due := p.job.due(state.Next)
	if state.Next.IsZero() || due.After(p.Now) {
		p.endBacklogIfIdle()
		p.out.Wake, p.out.WakesForTick = due, !due.IsZero()
		return false
	}
	if !state.Next.After(p.ForeignUntil) && p.job.Stored == nil { // no other implementation runs stored jobs
		return p.skipAllowedThrough(earlier(p.ForeignUntil, p.Now), skipForeign)
	}
	if tooOld := p.windowCutoff(); !due.After(tooOld) {
		return p.skipDueBy(tooOld, skipWindow)
	}
	if missed := !due.After(p.missedCutoff()) && !state.isQueued(state.Next); missed {
		skipped := p.applyCatchUp()
		if skipped {
			return true
		}
	}

	switch {
	case state.Backlog && p.Runs > 0:
		return false
	case !p.overlapAllowsStart() && p.onlyBackfillRuns():
		state.setDelayed(true)
		p.waitForRuns()
		p.queueDueTicks()
		return false
	case !p.overlapAllowsStart() && state.Delayed && p.Now.Before(due.Add(p.overlapWait())):
		p.waitForRuns()
		p.queueDueTicks()
		p.wakeBy(due.Add(p.overlapWait()))
		return false
	case !p.overlapAllowsStart():
		return p.applyOverlap(due)
	case !p.hasRoom(due):
		if p.out.WaitsFor == RoomInGroup {
			p.queueDueTicks()
		}
		return false
	}
	p.claimOldestTick(due)
	return true
}

func (p *planner) endBacklogIfIdle() {
	if p.state.Backlog && p.Runs == 0 {
		p.state.setBacklog(false)
	}
	if p.Runs == 0 {
		p.state.setDelayed(false)
	}
}

// overlapWait is how long a tick waits for the run before it under "skip". A run that started
// late gets as long to finish as if it had started on time, up to a second more.
// What a backfill has delayed gets all of that time, also under "replace".
func (p *planner) overlapWait() time.Duration {
	if p.Runs == 0 {
		return 0
	}
	if p.state.Delayed {
		return max(p.Lateness, 0)
	}
	return min(max(p.Lateness, 0), Tolerance)
}

// windowCutoff is the latest due time that is outside the catch-up window. However
// short the window, a tick that is on time is inside it.
func (p *planner) windowCutoff() time.Time {
	window := max(p.job.CatchUpWindow, Tolerance+p.overlapWait())
	return p.Now.Add(-window - time.Nanosecond)
}

// applyCatchUp deals with missed ticks, and reports whether it skipped any.
func (p *planner) applyCatchUp() (skipped bool) {
	switch {
	case p.job.CatchUp == jobtype.CatchUpNone || p.job.EveryReplica:
		return p.skipDueBy(p.missedCutoff(), skipMissed)
	case p.job.CatchUp == jobtype.CatchUpLatest:
		newest := p.lastAllowedDueBy(p.Now)
		lastToSkip := earlier(p.lastDueBy(p.missedCutoff()), newest.Add(-time.Nanosecond))
		return p.skipAllowedThrough(lastToSkip, skipMissed)
	case !p.state.Backlog:
		p.state.setBacklog(true)
	}
	return false
}

// applyOverlap deals with a tick that cannot start beside the job's runs. It reports
// whether to go on with the next tick, which is not so if this one waits.
func (p *planner) applyOverlap(due time.Time) (goOn bool) {
	switch p.job.Overlap {
	case jobtype.OverlapSkip:
		skipped := p.skipDueBy(p.Now.Add(-p.overlapWait()), skipOverlap)
		if !skipped {
			p.out.Wake = due.Add(p.overlapWait())
		}
		return skipped
	case jobtype.OverlapReplace:
		allButNewest := p.lastAllowedDueBy(p.Now).Add(-time.Nanosecond)
		skipped := p.skipAllowedThrough(allButNewest, skipOverlap)
		if skipped {
			return true // the newest may have been missed, so it starts from the first step
		}
		p.out.CancelRuns = true
	case jobtype.OverlapAllow: // a limit on runs is reached
		p.waitForRuns()
	case jobtype.OverlapQueue:
	}
	p.queueDueTicks()
	return false
}

// queueDueTicks records that the due ticks wait for a run, so that the next leader
// does not take them for missed. It stops at a missed tick behind the queue, which
// catch-up decides about when it has become the oldest.
func (p *planner) queueDueTicks() {
	state, s := p.state, p.job.Schedule
	if state.isQueued(state.Next) {
		behindQueue := s.Next(state.QueuedThrough)
		if behindQueue.IsZero() || !p.job.due(behindQueue).After(p.missedCutoff()) {
			return
		}
	}
	if last := p.lastDueBy(p.Now); last.After(state.QueuedThrough) {
		state.setQueued(last)
	}
	if !s.IsFixedDelay() {
		p.out.Wake = p.job.due(s.Next(state.QueuedThrough))
	}
}

func (p *planner) claimOldestTick(due time.Time) {
	state := p.state
	claim := Claim{Tick: state.Next}
	p.own(&claim)
	var next time.Time
	if !p.job.Schedule.IsFixedDelay() {
		next = p.job.Schedule.Next(claim.Tick)
	}
	state.advance(claim.Tick, next)
	if state.QueuedThrough.Before(claim.Tick) {
		state.setQueued(time.Time{})
	}
	state.addClaim(claim)
	p.start(Start{Claim: claim, Due: due, WasQueued: !claim.Tick.After(p.queuedBeforePlan)})
}

// lastDueBy returns the newest unclaimed tick that is due by limit, or zero.
func (p *planner) lastDueBy(limit time.Time) time.Time {
	_, last := countTicks(p.job.Schedule, p.state.Next, limit)
	if p.job.due(last).After(limit) {
		// Its jitter puts it after the limit. The tick before is due, since
		// jitter never reaches the next tick.
		_, last = countTicks(p.job.Schedule, p.state.Next, last.Add(-time.Nanosecond))
	}
	return last
}

// skipDueBy skips the ticks that are due by limit, and reports whether there were any.
func (p *planner) skipDueBy(limit time.Time, reason string) (skipped bool) {
	return p.skipAllowedThrough(p.lastDueBy(limit), reason)
}

// skipThrough skips the unclaimed ticks of s up to limit, whatever their jitter,
// and reports whether there were any.
func (p *planner) skipThrough(s schedule.Schedule, limit time.Time, reason string) (skipped bool) {
	first := p.state.Next
	n, last := countTicks(s, first, limit)
	if n == 0 {
		return false
	}
	p.countSkipped(first, last, n, reason)
	from := last
	if s.IsFixedDelay() {
		from = later(last, p.nowInMillis())
	}
	p.state.advance(last, s.Next(from))
	return true
}

// countTicks is Schedule.Count, but a fixed delay has only one tick at a time.
func countTicks(s schedule.Schedule, first, limit time.Time) (n int64, last time.Time) {
	if s.IsFixedDelay() {
		limit = earlier(limit, first)
	}
	return s.Count(first, limit)
}
