package enginesim

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file is the part of the model that is about a job's own ticks.

func (j *jobSpec) excludes(tick time.Time) bool {
	return tick.Before(j.NotBefore) || j.hasEndedBy(tick) || j.closure.has(tick)
}

func (j *jobSpec) hasEndedBy(tick time.Time) bool {
	return !j.NotAfter.IsZero() && tick.After(j.NotAfter)
}

// firstAllowed returns zero if no tick from the given one on is allowed.
func (j *jobSpec) firstAllowed(tick time.Time) time.Time {
	for ; !tick.IsZero() && !j.hasEndedBy(tick); tick = j.ticks.after(tick) {
		if !j.excludes(tick) {
			return tick
		}
	}
	return time.Time{}
}

// due is the tick with its jitter. A one-off for a time that had passed is due at its put.
func (m *model) due(tick time.Time) time.Time {
	due, span := tick, m.job.Jitter
	if tick.IsZero() {
		return tick
	}
	if span > 0 {
		if next := later(m.job.ticks.after(tick), m.job.ticks.once); next.After(tick) { // a one-off may have been put again
			span = min(span, next.Sub(tick))
		}
		due = tick.Add(jitterOf(m.job.Name, tick, span))
	}
	if m.job.ticks.kind == oneOff {
		return later(due, m.stored.PutAt)
	}
	return due
}

func (m *model) isDue(tick time.Time) bool { return !tick.IsZero() && !m.due(tick).After(m.Now) }

func (m *model) isMissed(due time.Time) bool {
	return earlier(later(m.AttendedSince, m.DefinedSince), m.Now).Sub(due) > onTime
}

func (m *model) nowInMillis() time.Time { return m.Now.Truncate(ms) }

func (m *model) goOnFrom(mark, next time.Time) {
	m.entry.Mark, m.entry.Next = later(m.entry.Mark, mark), next
}

// skipWhile skips the oldest ticks of a timetable. A fixed delay then counts from now.
func (m *model) skipWhile(ticks *timetable, matches func(tick time.Time) bool, reasonFor func(tick time.Time) string) (skipped bool) {
	for tick := m.entry.Next; !tick.IsZero() && matches(tick); tick = m.entry.Next {
		m.end(tick, "", jobtype.Skipped, reasonFor(tick))
		from := tick
		if ticks.kind == fixedDelay {
			from = later(tick, m.nowInMillis())
		}
		m.goOnFrom(tick, ticks.after(from))
		skipped = true
	}
	return skipped
}

// skipGap gives one reason to all ticks up to a time.
func (m *model) skipGap(ticks *timetable, end time.Time, reason string) {
	m.skipWhile(ticks, func(tick time.Time) bool { return !tick.After(end) }, func(time.Time) string { return reason })
}

// skipByPolicy leaves excluded ticks their own reason.
func (m *model) skipByPolicy(reason string, matches func(tick time.Time) bool) (skipped bool) {
	return m.skipWhile(m.job.ticks, matches, func(tick time.Time) string {
		if m.job.excludes(tick) {
			return "calendar"
		}
		return reason
	})
}

func (m *model) hasClaimedTick() bool {
	return slices.ContainsFunc(m.entry.Claims, func(c jobstate.Claim) bool { return c.Request == "" })
}

// takeDefinition lets a job that is new, changed, enabled or resumed go on from now.
func (m *model) takeDefinition() {
	e, job := &m.entry, m.job
	if e.Stored != nil && m.stored == nil { // a configured job takes a stored one's name
		if e.Stored.Deleted || e.Stored.Done != "" {
			e.Schedule, e.Next, e.Paused, e.Resumed = "", time.Time{}, false, time.Time{}
		}
		m.backfill.Next = time.Time{}
		for i := range e.Claims {
			if e.Claims[i].Task == nil {
				e.Claims[i].Task = &e.Stored.Spec.Task
			}
		}
	}
	if e.Schedule != job.ticks.text {
		m.takeSchedule()
	}
	m.takeNotBefore()
	e.Backlog = e.Backlog && job.CatchUp == jobtype.CatchUpAll
	m.findNextTick()
	if e.Disabled && !job.Disabled {
		m.skipGap(job.ticks, m.Now, "disabled")
	}
	e.Disabled = job.Disabled
	if !e.Resumed.IsZero() {
		m.skipGap(job.ticks, earlier(e.Resumed, m.Now), "paused")
		if m.Now.Sub(e.Resumed) > time.Minute {
			m.AttendedSince = m.Now
		}
		e.Resumed = time.Time{}
	}
}

func (m *model) takeSchedule() {
	e, ticks := &m.entry, m.job.ticks
	from := m.Now
	switch {
	case e.Schedule == "" && m.forgottenUntil.After(m.Now):
		from = m.forgottenUntil.Add(ms)
	case e.Schedule == "":
		from = earlier(later(m.DefinedSince, m.forgottenUntil), m.Now)
	case m.stored != nil && m.stored.PutAt.After(e.Mark):
		from = earlier(m.stored.PutAt, m.Now)
	}
	hadTicks := e.Schedule != "" && e.Schedule != noTicks.text
	if hadTicks {
		m.skipGap(timetableOf(e.Schedule), from, "schedule-changed")
	}
	from = from.Truncate(ms)
	e.Schedule, e.Begins, e.Excluded, e.QueuedThrough, e.Backlog, e.Delayed = ticks.text, time.Time{}, nil, time.Time{}, false, false
	m.isRedefined = true

	switch {
	case ticks.kind == oneOff && ticks.once.After(e.Mark) && (m.job.Remote == nil || ticks.once.After(m.forgottenUntil)):
		e.Next = ticks.once
	case ticks.kind == oneOff: // an earlier run may have had that tick
		e.Next = later(m.nowInMillis(), later(e.Mark, ticks.once).Add(ms))
	case ticks.countsFromItsStart() && m.job.NotBefore.After(later(e.Mark, from)):
		e.Begins = m.job.NotBefore
		m.goOnFrom(from, m.job.NotBefore)
	case !hadTicks && e.Mark.Before(from) && ticks.startsAtOnce():
		m.goOnFrom(from.Add(-ms), later(from, m.nowInMillis()))
	case !hadTicks && e.Mark.Before(from):
		m.goOnFrom(from.Add(-ms), ticks.after(from))
	default:
		m.goOnFrom(from, ticks.after(later(e.Mark, from)))
	}
	if ticks.kind == fixedDelay && m.hasClaimedTick() {
		e.Next = time.Time{}
	}
}

// takeNotBefore moves the first tick of a rate or a delay that has not begun.
func (m *model) takeNotBefore() {
	e, ticks, notBefore := &m.entry, m.job.ticks, m.job.NotBefore
	hasBegun := !e.Mark.Before(e.Begins)
	if e.Begins.IsZero() {
		hasBegun = m.hasCounted || m.hasClaimedTick() || e.Move.Count > 0
	}
	if !ticks.countsFromItsStart() || e.Begins.Equal(notBefore) || hasBegun {
		return
	}
	switch now := later(m.nowInMillis(), e.Mark.Add(ms)); {
	case notBefore.After(now):
		m.skipGap(ticks, m.Now, "calendar")
		e.Begins, e.Next = notBefore, notBefore
	case e.Begins.After(now) && ticks.startsAtOnce():
		e.Begins, e.Next = time.Time{}, now
	case e.Begins.After(now):
		e.Begins, e.Next = time.Time{}, ticks.after(now)
	default:
		return
	}
	e.QueuedThrough, m.isRedefined = time.Time{}, true
}

// findNextTick is for a fixed delay whose run has no known end, and for a mark that was rewound.
func (m *model) findNextTick() {
	e, isDelay := &m.entry, m.job.ticks.kind == fixedDelay
	if e.Next.IsZero() && (isDelay && !m.hasClaimedTick() || !isDelay && !e.Resumed.IsZero()) {
		e.Next = m.job.ticks.after(later(e.Mark, m.nowInMillis()))
	}
}

// planOldestTick reports whether to go on with the next tick.
func (m *model) planOldestTick() (goOn bool) {
	e, job := &m.entry, m.job
	if job.ticks.kind != oneOff && (m.Now.Before(job.NotBefore) || job.hasEndedBy(e.Next)) {
		if m.Now.Before(job.NotBefore) {
			m.wakeBy(job.NotBefore)
		}
		m.rest()
		return false
	}
	if m.skipExcluded() {
		return true
	}
	tick, due := e.Next, m.due(e.Next)
	if !m.isDue(tick) {
		m.wakeBy(due)
		m.rest()
		return false
	}
	if m.skipForeign() || m.skipTooOld() || m.isMissed(due) && tick.After(e.QueuedThrough) && m.catchUp() {
		return true
	}
	m.metRun = m.metRun || m.Runs > 0
	switch {
	case e.Backlog && m.Runs > 0:
		return false
	case !m.mayOverlap():
		return m.overlap(due)
	case !m.hasRoom(due):
		if m.waitsFor == jobstate.RoomInGroup {
			m.queue()
		}
		return false
	}
	m.goOnFrom(tick, job.ticks.after(tick))
	if job.ticks.kind == fixedDelay {
		e.Next = time.Time{}
	}
	if e.QueuedThrough.Before(tick) {
		e.QueuedThrough = time.Time{}
	}
	m.claim(tick, "", due, !tick.After(m.queuedBefore))
	return true
}

// rest ends a backlog, once no tick is due and no run is going.
func (m *model) rest() {
	if m.Runs == 0 {
		m.entry.Backlog, m.entry.Delayed = false, false
	}
}

// skipExcluded skips one stretch. The ticks that the entry has as excluded stay so, whatever has been edited since.
func (m *model) skipExcluded() (skipped bool) {
	e, job := &m.entry, m.job
	var isInStretch func(tick time.Time) bool
	switch recorded := e.Excluded; {
	case recorded != nil && recorded.From.Equal(e.Next):
		isInStretch = func(tick time.Time) bool { return recorded.Until.IsZero() || tick.Before(recorded.Until) }
	case e.Next.Before(job.NotBefore):
		isInStretch = func(tick time.Time) bool { return tick.Before(job.NotBefore) }
	case job.hasEndedBy(e.Next):
		isInStretch = job.hasEndedBy
	default:
		isInStretch = job.closure.has
	}
	for tick := e.Next; !tick.IsZero() && !tick.After(m.Now) && isInStretch(tick); tick = e.Next {
		m.end(tick, "", jobtype.Skipped, "calendar")
		m.goOnFrom(tick, job.ticks.after(tick))
		skipped = true
	}
	return skipped
}

func (m *model) skipForeign() (skipped bool) {
	return m.stored == nil && m.skipByPolicy("foreign-leader", func(tick time.Time) bool { return !tick.After(m.ForeignUntil) })
}

func (m *model) skipTooOld() (skipped bool) {
	window := max(m.job.CatchUpWindow, onTime+m.waitForLateRun())
	return m.skipByPolicy("catch-up-window", func(tick time.Time) bool { return m.Now.Sub(m.due(tick)) > window })
}

// catchUp deals with a missed tick.
func (m *model) catchUp() (skipped bool) {
	m.metCatchUp = true
	switch {
	case m.job.CatchUp == jobtype.CatchUpNone || m.job.EveryReplica:
		return m.skipByPolicy("missed", func(tick time.Time) bool { return m.isMissed(m.due(tick)) })
	case m.job.CatchUp == jobtype.CatchUpLatest:
		_, newest := m.newestDue()
		return m.skipByPolicy("missed", func(tick time.Time) bool { return m.isMissed(m.due(tick)) && tick.Before(newest) })
	}
	m.entry.Backlog = true
	return false
}

// newestDue returns the newest unclaimed tick that is due, and the newest of those that is not excluded.
func (m *model) newestDue() (newest, newestAllowed time.Time) {
	for tick := m.entry.Next; m.isDue(tick); tick = m.job.ticks.after(tick) {
		newest = tick
		if !m.job.excludes(tick) {
			newestAllowed = tick
		}
		if m.job.ticks.kind == fixedDelay {
			break
		}
	}
	return newest, newestAllowed
}

// waitForLateRun is how long a tick waits for a run that began late. That is up to a second, unless a backfill has delayed it.
func (m *model) waitForLateRun() time.Duration {
	switch {
	case m.Runs == 0 || m.Lateness < 0:
		return 0
	case m.entry.Delayed:
		return m.Lateness
	}
	return min(m.Lateness, onTime)
}

// overlap deals with a tick that cannot start beside the job's runs, and reports whether it has skipped any.
func (m *model) overlap(due time.Time) (skipped bool) {
	wait := m.waitForLateRun()
	switch {
	case m.onlyBackfillRuns():
		m.entry.Delayed = true
	case m.entry.Delayed && m.Now.Before(due.Add(wait)):
		m.wakeBy(due.Add(wait))
	case m.job.Overlap == jobtype.OverlapSkip:
		skipped = m.skipByPolicy("overlap", func(tick time.Time) bool { return m.Now.Sub(m.due(tick)) >= wait })
		if !skipped {
			m.wakeBy(due.Add(wait))
		}
		return skipped
	case m.job.Overlap == jobtype.OverlapReplace:
		_, newest := m.newestDue()
		if m.skipByPolicy("overlap", newest.After) {
			return true
		}
		m.replaces = true
	}
	m.waitForRuns()
	m.queue()
	return false
}

// queue keeps the due ticks from being missed. It stops at one that was missed behind the queue.
func (m *model) queue() {
	e, ticks := &m.entry, m.job.ticks
	if !e.Next.After(e.QueuedThrough) {
		if behind := ticks.after(e.QueuedThrough); behind.IsZero() || m.isMissed(m.due(behind)) {
			return
		}
	}
	newest, _ := m.newestDue()
	e.QueuedThrough = later(e.QueuedThrough, newest)
	if ticks.kind != fixedDelay {
		m.wakeBy(m.due(ticks.after(e.QueuedThrough)))
	}
}
