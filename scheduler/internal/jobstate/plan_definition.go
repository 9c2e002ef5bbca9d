package jobstate

import (
	"cmp"
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

const (
	// manualSchedule is the text of a schedule with no ticks.
	manualSchedule = "-"
	// maxForgottenAhead keeps one wrong mark, once it is forgotten, from holding up every new job.
	maxForgottenAhead = 5 * time.Minute
)

// adoptDefinition brings the stored state in line with the job as this process defines it. The ticks
// that fell due before a change join the queue first. Those of a time in which the job was disabled are skipped.
func (p *planner) adoptDefinition() {
	state, job := p.state, p.job
	if state.Stored != nil && job.Stored == nil {
		p.shadowStoredJob()
	}
	if state.Schedule == "" || !state.UnknownSince.IsZero() {
		p.noteComing()
	}
	if !state.UnknownSince.IsZero() {
		p.skipTicksOfOtherName()
		state.setUnknownSince(time.Time{})
	}
	followsAnother := job.After != "" && state.After != job.After
	if state.After != job.After {
		state.setAfter(job.After)
	}
	zoneBefore := state.TimeZone()
	if state.Schedule != job.ScheduleText {
		p.adoptSchedule()
	} else if followsAnother { // see mayHaveHad
		state.advance(p.nowInMillis(), state.Next)
	}
	p.adoptZone(zoneBefore)
	p.adoptNotBefore()
	if state.Jitter != job.Jitter {
		state.setJitter(job.Jitter)
	}
	p.findNextTick()
	if state.Disabled != job.Disabled {
		p.adoptDisabled()
	}
}

// shadowStoredJob keeps the stored job's ticks from becoming runs of the configured one.
func (p *planner) shadowStoredJob() {
	if p.state.Schedule != p.job.ScheduleText {
		before := *p
		before.job = p.state.jobOfEntry()
		before.settleFirst(earlier(p.Now, p.DefinedSince), leaveNothing)
	}
	p.state.shadow(p.Now)
	if p.state.Schedule != p.job.ScheduleText {
		p.skipThrough(p.storedSchedule(), p.Now, skipChanged)
	}
}

func (p *planner) adoptDisabled() {
	state := p.state
	switch {
	case p.job.isStoredOneOff(): // it has no later tick to make up for this one
	case p.job.Disabled:
		p.collect(earlier(p.Now, p.DefinedSince.Add(-time.Millisecond)), leaveNothing)
	default:
		p.skipThrough(p.job.Schedule, earlier(cmp.Or(p.EnabledAt, p.Now), p.Now), skipDisabled)
		if p.job.Custom && state.nextState(p.job) == nextNone {
			// The schedule may be failing. When it recovers, it must not catch up on the gap.
			state.advance(p.nowInMillis(), time.Time{})
		}
	}
	state.setDisabled(p.job.Disabled)
}

func (p *planner) adoptSchedule() {
	state, s := p.state, p.job.Schedule
	isNew, hadNoTicks := state.Schedule == "", state.Schedule == manualSchedule
	var from, sameLocalTick time.Time
	if isNew {
		from = p.beginningOfNewJob()
	} else {
		from = p.timeOfChange()
		old := p.storedSchedule()
		p.collectAllOf(old, from)
		sameLocalTick = s.SameLocalTick(old, state.Next)
	}
	from = from.Truncate(time.Millisecond)
	state.setSchedule(p.job.ScheduleText)
	if p.job.Stored == nil && !p.job.Custom && s.String() != p.job.ScheduleText {
		state.LongSchedule = s.String()
	}

	switch {
	case !sameLocalTick.IsZero():
		p.goOnInOtherZone(sameLocalTick, from)
	case p.job.isStoredOneOff() && p.isUnused(s.Once()):
		state.advance(state.Mark, s.Once())
	case p.job.isStoredOneOff():
		// The job has had this tick or a later one, or may have. Its run needs an ID of its own.
		state.advance(state.Mark, later(p.nowInMillis(), later(state.Mark, s.Once()).Add(time.Millisecond)))
	case s.Period() > 0 && p.job.Filter.NotBefore.After(later(state.Mark, from)):
		state.advance(from, time.Time{})
		p.beginAtNotBefore()
	case (isNew || hadNoTicks) && state.Mark.Before(from):
		// A fixed rate or delay has its first tick at from, so the mark stays below that.
		state.advance(from.Add(-time.Millisecond), p.firstTick(from))
	default:
		state.advance(from, s.Next(later(state.Mark, from)))
	}
	if s.IsFixedDelay() && state.hasActiveTick() {
		state.advance(state.Mark, time.Time{})
	}
}

// collectAllOf is collectAll for the schedule that the job has had.
func (p *planner) collectAllOf(old schedule.Schedule, limit time.Time) {
	if p.state.Next.IsZero() || p.state.Next.After(limit) {
		return
	}
	job, before := *p.job, *p
	job.Schedule, before.job = old, &job
	before.collectAll(limit)
}

// goOnInOtherZone gives the job its next tick. That and further ones may have passed in
// the new zone. They are owed from now, and need IDs of their own if the mark has passed them.
func (p *planner) goOnInOtherZone(next, changed time.Time) {
	state := p.state
	state.advance(state.Mark, next)
	p.joining = Owed{Standing: Queued, Released: changed, Variant: variantOf(state.Schedule + changed.UTC().String())}
	p.collectAll(state.Mark)
	p.joining.Variant = ""
	p.collectAll(changed)
	p.joining = Owed{}
}

// adoptNotBefore moves the first tick of a rate or a delay that has not begun, if its not-before was edited.
func (p *planner) adoptNotBefore() {
	state, s, notBefore := p.state, p.job.Schedule, p.job.Filter.NotBefore
	if s.Period() == 0 || state.Begins.Equal(notBefore) || state.hasBegun() {
		return
	}
	now := later(p.nowInMillis(), state.Mark.Add(time.Millisecond))
	switch {
	case notBefore.After(now):
		p.skipThrough(s, p.Now, skipCalendar) // these fell due while it was paused, queued or had no leader
		p.beginAtNotBefore()
	case state.Begins.After(now): // the bound that it waited for is lifted
		state.setBeginning(time.Time{}, s.First(now))
	}
}

// beginAtNotBefore needs that bound to be after the mark.
func (p *planner) beginAtNotBefore() {
	filter := p.job.Filter
	p.state.setBeginning(filter.NotBefore, filter.First(p.job.Schedule, p.state.Mark))
}

// isUnused reports whether a one-off's tick can give its run an ID. Remote work is found by
// that ID and outlasts its job's entry, so the run would take an earlier one's result for its own.
func (p *planner) isUnused(tick time.Time) bool {
	if p.job.Remote && !tick.After(p.state.owner.ForgottenUntil) {
		return false
	}
	return tick.After(p.state.Mark)
}

// timeOfChange is when a job's new schedule takes over. A stored job may have been put
// long before a leader with its task comes to plan it.
func (p *planner) timeOfChange() time.Time {
	if stored := p.job.Stored; stored != nil && !stored.PutAt.Before(p.state.Mark) {
		return earlier(stored.PutAt, p.Now)
	}
	return p.Now
}

// beginningOfNewJob is after all that a forgotten job of the same name may have run.
// That can be ahead of now, if the clock of the leader that ran it was.
func (p *planner) beginningOfNewJob() time.Time {
	if stored := p.job.Stored; stored != nil { // its put has seen to that
		if stored.PutAt.Sub(p.Now) > maxForgottenAhead {
			return p.Now
		}
		return stored.PutAt
	}
	forgottenUntil := p.state.owner.ForgottenUntil
	if ahead := forgottenUntil.Sub(p.Now); ahead > 0 && ahead <= maxForgottenAhead {
		return forgottenUntil.Add(time.Millisecond)
	}
	from := earlier(later(p.DefinedSince, forgottenUntil), p.Now)
	if mark := p.markToTakeOver(); !mark.IsZero() {
		from = earlier(from, later(mark, forgottenUntil))
	}
	if handled := p.handledUnderOtherName(p.job.ScheduleText); !handled.Before(from) && handled.Sub(p.Now) <= maxForgottenAhead {
		return handled.Add(time.Millisecond)
	}
	return from
}

// firstTick returns the first tick of a job that begins at from. That of a fixed rate
// or delay belongs to no particular time, so it is put off rather than missed.
func (p *planner) firstTick(from time.Time) time.Time {
	first := p.job.Schedule.First(from)
	if strings.HasPrefix(p.job.ScheduleText, "@fixed-") {
		return later(first, p.nowInMillis())
	}
	return first
}

// storedSchedule returns the schedule that the stored mark belongs to. Of a custom one
// that this process has not had itself, only the next tick is known.
func (p *planner) storedSchedule() schedule.Schedule {
	s, _ := p.job.scheduleNamed(cmp.Or(p.state.LongSchedule, p.state.Schedule))
	return s
}

// findNextTick asks the schedule for a next tick, if the job has none and may get one.
func (p *planner) findNextTick() {
	var next time.Time
	switch p.state.nextState(p.job) {
	case nextKnown, nextAfterRun:
	case nextFromNow:
		if p.job.isStoredOneOff() {
			return // only a put gives it a tick
		}
		next = p.job.Schedule.Next(later(p.state.Mark, p.nowInMillis()))
	case nextNone:
		if p.job.Custom {
			next = p.job.Schedule.Next(p.state.Mark)
		}
	}
	if !next.IsZero() {
		p.state.advance(p.state.Mark, next)
	}
}

// nowInMillis is for times that become ticks, and so parts of run IDs.
func (p *planner) nowInMillis() time.Time { return p.Now.Truncate(time.Millisecond) }
