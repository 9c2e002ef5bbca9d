package jobstate

import (
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

const (
	// manualSchedule is the text of a schedule with no ticks.
	manualSchedule = "-"
	// maxRequestAge is longer than a request takes to reach a leader that is at work.
	maxRequestAge = time.Minute
	// maxForgottenAhead keeps one wrong mark, once it is forgotten, from holding up every new job.
	maxForgottenAhead = 5 * time.Minute
)

// adoptDefinition brings the stored state in line with the job as this process
// defines it. A job that is changed, enabled or resumed goes on from now, and the
// ticks of the gap are counted.
func (p *planner) adoptDefinition() {
	state, job := p.state, p.job
	if state.Stored != nil && job.Stored == nil {
		state.shadow(p.Now)
	}
	if state.After != job.After {
		state.setAfter(job.After)
	}
	zoneBefore := state.TimeZone()
	if state.Schedule != job.ScheduleText {
		p.adoptSchedule()
	}
	p.adoptZone(zoneBefore)
	p.adoptNotBefore()
	if state.Jitter != job.Jitter {
		state.setJitter(job.Jitter)
	}
	if state.Backlog && job.CatchUp != jobtype.CatchUpAll {
		state.setBacklog(false)
	}
	if !state.UnknownSince.IsZero() {
		state.setUnknownSince(time.Time{})
	}
	p.findNextTick()
	if state.Disabled != job.Disabled {
		state.setDisabled(job.Disabled)
		if !job.Disabled {
			p.skipGap(p.Now, skipDisabled)
		}
	}
	if !state.Resumed.IsZero() {
		p.skipGap(earlier(state.Resumed, p.Now), skipPaused)
		if p.Now.Sub(state.Resumed) > maxRequestAge {
			// The operator's clock is behind, so ticks of the pause are left. They were missed.
			p.AttendedSince = p.Now
		}
		state.setResumed(time.Time{})
	}
}

// skipGap skips the ticks of a time in which the job was not meant to run.
func (p *planner) skipGap(end time.Time, reason string) {
	p.skipThrough(p.job.Schedule, end, reason)
	if p.job.Custom && p.state.nextState(p.job) == nextNone {
		// The schedule may be failing. When it recovers, it must not catch up on the gap.
		p.state.advance(end.Truncate(time.Millisecond), time.Time{})
	}
}

func (p *planner) adoptSchedule() {
	state, s := p.state, p.job.Schedule
	isNew, hadNoTicks := state.Schedule == "", state.Schedule == manualSchedule
	var from time.Time
	if isNew {
		from = p.beginningOfNewJob()
	} else {
		from = p.timeOfChange()
		p.skipThrough(p.storedSchedule(), from, skipChanged)
	}
	from = from.Truncate(time.Millisecond)
	state.setSchedule(p.job.ScheduleText)

	switch {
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
	if s.IsFixedDelay() && state.hasClaimedTick() {
		state.advance(state.Mark, time.Time{})
	}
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
	if stored := p.job.Stored; stored != nil && stored.PutAt.After(p.state.Mark) {
		return earlier(stored.PutAt, p.Now)
	}
	return p.Now
}

// beginningOfNewJob is after all that a forgotten job of the same name may have run.
// That can be ahead of now, if the clock of the leader that ran it was.
func (p *planner) beginningOfNewJob() time.Time {
	forgottenUntil := p.state.owner.ForgottenUntil
	if ahead := forgottenUntil.Sub(p.Now); ahead > 0 && ahead <= maxForgottenAhead {
		return forgottenUntil.Add(time.Millisecond)
	}
	return earlier(later(p.DefinedSince, forgottenUntil), p.Now)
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

// storedSchedule returns the schedule that the stored mark belongs to. The text
// of a custom or a clipped one cannot be parsed. Unless this process had that
// schedule itself, only its next tick is known.
func (p *planner) storedSchedule() schedule.Schedule {
	if previous := p.job.Previous; previous != nil && ScheduleText(*previous) == p.state.Schedule {
		return *previous
	}
	if parsed, err := schedule.Parse(p.state.Schedule); err == nil {
		return parsed
	}
	return schedule.FixedDelay(0) // one tick at a time, and then none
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
