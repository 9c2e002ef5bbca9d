package jobstate

import (
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file takes the ticks that are due from the schedule: into the queue, or into the counts of skipped ones.

// maxStretches is how many items a queue may have before ticks that can wait stay outside it.
const maxStretches = maxFailed + 100

// reach says how far collect goes.
type reach int

const (
	// stopAtPause leaves the ticks that a later plan can still deal with: those of a pause
	// that holds, those beyond the job's bounds, and those that a long queue has no room for.
	stopAtPause reach = iota
	// leaveNothing is for a definition that is about to be replaced or disabled, and for ticks that are to be cancelled.
	leaveNothing
)

// collectDueTicks is collect for an ordinary plan.
func (p *planner) collectDueTicks() {
	next := p.state.Next
	if p.state.Disabled || next.IsZero() || next.After(p.Now) || p.Placement.Belongs != "" {
		return
	}
	limit := p.Now
	if p.job.Jitter > 0 && !p.state.Paused(p.Now) {
		limit = p.job.lastDueBy(p.job.Schedule, next, p.Now, p.Now)
	}
	p.collect(limit, stopAtPause)
	if p.job.Schedule.IsFixedDelay() && p.state.Next.After(next) { // its tick was excluded, and the next may be due too
		p.collectDueTicks()
	}
}

// isOwedTicksOfPauses reports whether the job's ticks join the queue in a pause too. Those of
// any other recurring job are left until its end, when the operator says whether they are owed.
func (j *Job) isOwedTicksOfPauses() bool { return j.AtLeastOnce && !j.isStoredOneOff() }

// collectAll leaves no tick up to limit to the definition that is about to be replaced.
func (p *planner) collectAll(limit time.Time) {
	if p.state.Disabled && !p.job.isStoredOneOff() {
		p.skipThrough(p.job.Schedule, limit, skipDisabled)
	} else {
		p.collect(limit, leaveNothing)
	}
}

// collect raises the mark over the ticks up to limit, by the steps in the package's documentation.
func (p *planner) collect(limit time.Time, how reach) {
	j, s := p.state, p.job.Schedule
	for !j.Next.IsZero() && !j.Next.After(limit) {
		end := limit
		pause, inPause, until := j.pauseOver(j.Next, p.Now)
		if !until.IsZero() {
			end = earlier(end, until.Add(-time.Nanosecond))
		}
		mayStop, isOneOff := how == stopAtPause, p.job.isStoredOneOff()
		isLong := mayStop && len(j.Owed) >= maxStretches && !isOneOff
		switch {
		case inPause && pause.Holds(p.Now) && mayStop && !p.job.isOwedTicksOfPauses():
			return
		case isOneOff:
			p.collectOneOff(inPause)
		case inPause && !pause.CatchUp && !p.job.AtLeastOnce:
			p.skipThrough(s, end, skipPaused)
		case mayStop && p.isOutOfBounds():
			return
		case p.skipExcluded(end):
		case !j.Next.After(p.ForeignUntil) && p.job.Stored == nil: // no other implementation runs stored jobs
			p.skipAllowedThrough(earlier(p.ForeignUntil, end), skipForeign)
		case isLong && !j.Next.After(p.windowCutoff()):
			p.skipAllowedThrough(earlier(p.windowCutoff(), end), skipWindow)
		case isLong && p.job.CatchUp == jobtype.CatchUpAll:
			return
		default:
			p.collectAllowed(end, inPause)
		}
	}
}

// collectOneOff puts even an excluded tick in the queue, where it stays as failed work.
func (p *planner) collectOneOff(inPause bool) {
	j := p.state
	o := Owed{Tick: j.Next, OneOff: true}
	if inPause || j.wasQueued(o.Tick) {
		o.Standing = Queued
	}
	isExcluded := j.exclusion() != nil || p.job.excludes(o.Tick)
	j.push(o)
	j.advance(o.Tick, time.Time{})
	if isExcluded {
		p.skip(len(j.Owed)-1, skipCalendar)
	}
}

// collectAllowed adds the next tick to the queue, with those up to limit that follow it and are not excluded.
func (p *planner) collectAllowed(limit time.Time, inPause bool) {
	j, s := p.state, p.job.Schedule
	o := p.joining
	o.Tick = j.Next
	switch {
	case j.wasQueued(o.Tick):
		o.Standing, limit = Queued, earlier(limit, j.QueuedUntil)
	case inPause:
		o.Standing = Missed
	}
	var next time.Time
	if !s.IsFixedDelay() {
		next = s.Next(o.Tick)
	}
	if !next.IsZero() && !next.After(limit) {
		_, allowedThrough := p.job.Filter.Excludes(s, o.Tick)
		n, last := s.Count(o.Tick, later(o.Tick, earlier(limit, allowedThrough)))
		o.endAt(last, n, s.String())
		next = s.Next(last)
	}
	before := j.lastBefore(len(j.Owed), (*Owed).isUnstartedTick)
	if before == nil || before.Standing != o.Standing || !before.absorb(&o, s) {
		j.push(o)
	}
	j.advance(o.LastTick(), next)
}

// takeBackTicksAfter removes the waiting ticks that a rewind makes future ones. Those before them stay owed.
func (p *planner) takeBackTicksAfter(t time.Time) {
	j := p.state
	isTick := func(o *Owed) bool { return o.isUnstartedTick() && !o.OneOff }
	for i := 0; i < len(j.Owed); i++ {
		if o := &j.Owed[i]; isTick(o) {
			s, _ := p.scheduleOf(o)
			j.cut(i, t, s)
		}
	}
	j.removeAll(func(o *Owed) bool { return isTick(o) && o.Tick.After(t) })
}

// wakeForNextTick ends a plan. Even a tick that must wait behind others joins the queue
// at its time, so that readers see it and a later edit of the job's bounds leaves it alone.
func (p *planner) wakeForNextTick() {
	j := p.state
	switch {
	case p.paused && !p.job.isOwedTicksOfPauses(), j.Disabled, j.Next.IsZero(), p.Placement.Belongs != "":
	case p.isOutOfBounds():
		if p.Now.Before(p.job.Filter.NotBefore) {
			p.wakeBy(p.job.Filter.NotBefore)
		}
	case len(j.Owed) >= maxStretches && !j.Next.After(p.Now): // the end of a run makes room
	default:
		due := p.job.due(j.Next)
		p.wakeBy(due)
		p.out.WakesForTick = p.out.Wake.Equal(due)
	}
}

// lastDueBy returns the newest tick of s from first to last that is due by limit, or zero.
func (j *Job) lastDueBy(s schedule.Schedule, first, last, limit time.Time) time.Time {
	_, newest := countTicks(s, first, earlier(last, limit))
	if j.due(newest).After(limit) {
		// Its jitter puts it after the limit. The tick before is due, since
		// jitter never reaches the next tick.
		_, newest = countTicks(s, first, newest.Add(-time.Nanosecond))
	}
	return newest
}

// skipThrough skips the ticks of s that are not in the queue, up to limit and whatever their jitter.
func (p *planner) skipThrough(s schedule.Schedule, limit time.Time, reason string) {
	first := p.state.Next
	n, last := countTicks(s, first, limit)
	if n == 0 {
		return
	}
	p.countSkipped(first, last, n, reason)
	from := last
	if s.IsFixedDelay() {
		from = later(last, p.nowInMillis())
	}
	p.state.advance(last, s.Next(from))
}

// countTicks is Schedule.Count, but a fixed delay has only one tick at a time.
func countTicks(s schedule.Schedule, first, limit time.Time) (n int64, last time.Time) {
	if s.IsFixedDelay() {
		limit = earlier(limit, first)
	}
	return s.Count(first, limit)
}
