package enginesim

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file works out which ticks have fallen due in a step, from the schedules and the times of their edits.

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

// position is how far a job has got in a timetable. text is empty for a job that has yet to begin.
type position struct {
	text       string
	mark, next time.Time
}

func positionOf(entry *jobstate.JobState) position {
	return position{entry.Schedule, entry.Mark, entry.Next}
}

// walk follows a job's timetable through a step.
type walk struct {
	*step
	position
	begins time.Time
	// passed has the ticks that have fallen due.
	passed []owedRun
}

// ticksThatFellDue requires that the job goes on from the tick after those.
func (s *step) ticksThatFellDue() []owedRun {
	w := walk{step: s, position: positionOf(s.before), begins: s.before.Begins}
	switch {
	case isGone(s.before) && s.stored != nil:
		return nil
	case s.request == nil:
		w.takeDefinition()
	default:
		w.takeRequest()
	}
	w.catchUpWithEntry()
	return w.passed
}

// takeRequest lets a put or a delete apply only to the ticks after it.
func (w *walk) takeRequest() {
	replacesSpec := w.stored != nil && w.after.Stored != w.stored && (w.is(jobstate.RequestPut) || w.is(jobstate.RequestDelete))
	switch {
	case w.stored == nil && !w.before.UnknownSince.IsZero() && (w.after == noEntry || w.after.Stored != nil):
		w.passThrough(earlier(w.before.UnknownSince, w.Now)) // a job that was removed is owed its ticks until then
	case w.stored == nil:
	case w.job != nil && (replacesSpec || w.after.Schedule != w.text):
		w.takeDefinition()
	case w.job == nil && (replacesSpec || w.after.Schedule != w.text):
		w.takeSpec()
	}
	if replacesSpec && (w.job != nil || knowsTicksWithoutTask(w.stored.Spec, w.text)) {
		w.passThrough(w.timeOfRequest())
	}
	hasEnded := isGone(w.after) || w.after.Schedule == ""
	if hasEnded || w.is(jobstate.RequestRewind) && w.after.Mark.Before(w.before.Mark) {
		w.text, w.next = w.after.Schedule, time.Time{}
	}
}

// takeSpec is takeDefinition for a stored job whose task the leader lacks.
func (w *walk) takeSpec() {
	if spec := w.stored.Spec; w.text != spec.Schedule && knowsTicksWithoutTask(spec, w.text) {
		w.takeSchedule(withoutTask(w.name, spec))
	}
}

// passThrough passes the ticks up to a time.
func (w *walk) passThrough(limit time.Time) {
	ticks := timetableOf(w.text)
	for !w.next.IsZero() && !w.next.After(limit) {
		tick := w.next
		w.passed = append(w.passed, w.newRun(&jobstate.Owed{Tick: tick, OneOff: ticks.kind == oneOff}))
		w.mark, w.next = later(w.mark, tick), ticks.after(tick)
		if ticks.kind == fixedDelay && !w.skips(tick, "calendar") { // an excluded tick takes no time
			w.next = time.Time{}
		}
	}
}

func (s *step) skips(tick time.Time, reason string) bool {
	return slices.ContainsFunc(s.decision.Results, func(r jobstate.Result) bool {
		return r.Reason == reason && !tick.Before(r.Tick) && !tick.After(r.LastTick)
	})
}

// catchUpWithEntry passes the ticks that the step has taken from the job's present timetable.
func (w *walk) catchUpWithEntry() {
	got, ticks := w.after, timetableOf(w.text)
	if got == noEntry {
		return
	}
	if w.next.IsZero() && ticks.period > 0 && !got.Next.IsZero() {
		w.next = ticks.after(later(w.mark, w.nowInMillis()))
	}
	if !got.Next.Equal(w.next) {
		w.passThrough(got.Mark)
	}
	if ticks.kind == fixedDelay && len(w.passed) > 0 && !got.Next.Equal(w.next) {
		w.next = time.Time{}
		if !got.Next.IsZero() { // it counts from now, since its tick has had no run
			w.next = ticks.after(later(w.mark, w.nowInMillis()))
		}
	}
	if got.Schedule != w.text || !got.Next.Equal(w.next) {
		w.fail("P9", "%s goes on with %q at %s, and not with %q at %s", w.name, got.Schedule, clockText(got.Next), w.text, clockText(w.next))
	}
}

// takeDefinition lets a job that is new or changed go on from now.
func (w *walk) takeDefinition() {
	if w.before.Stored != nil && w.stored == nil { // a configured job takes a stored one's name
		if isGone(w.before) {
			w.text, w.next = "", time.Time{}
		}
		if w.text != w.job.ticks.text {
			w.stored = w.before.Stored
			if !isGone(w.before) {
				w.takeSpec()
			}
			w.stored = nil
			w.passThrough(w.Now)
		}
	}
	for _, r := range w.decision.Results {
		if r.Reason == "renamed" {
			w.passThrough(r.LastTick)
		}
	}
	if w.text != w.job.ticks.text {
		w.takeSchedule(w.job)
	}
	w.takeNotBefore()
}

func (w *walk) takeSchedule(job *jobSpec) {
	ticks, from := job.ticks, w.Now
	switch {
	case w.text == "":
		from = w.beginningOfNewJob()
	case w.stored != nil && !w.stored.PutAt.Before(w.mark):
		from = earlier(w.stored.PutAt, w.Now)
	}
	hadTicks := w.text != "" && w.text != noTicks.text
	w.passThrough(from)
	w.l.reachIf(len(w.passed) > 0, "owed: a tick falls due before an edit of its schedule")
	from = from.Truncate(ms)
	w.text, w.begins = ticks.text, time.Time{}

	goOn := func(mark, next time.Time) { w.mark, w.next = later(w.mark, mark), next }
	switch {
	case ticks.kind == oneOff && ticks.once.After(w.mark) && (job.Remote == nil || ticks.once.After(w.forgottenUntil)):
		w.next = ticks.once
	case ticks.kind == oneOff: // an earlier run may have had that tick
		w.next = later(w.nowInMillis(), later(w.mark, ticks.once).Add(ms))
	case ticks.countsFromItsStart() && job.NotBefore.After(later(w.mark, from)):
		w.begins = job.NotBefore
		goOn(from, job.NotBefore)
	case !hadTicks && w.mark.Before(from) && ticks.startsAtOnce():
		goOn(from.Add(-ms), later(from, w.nowInMillis()))
	case !hadTicks && w.mark.Before(from):
		goOn(from.Add(-ms), ticks.after(from))
	default:
		goOn(from, ticks.after(later(w.mark, from)))
	}
	if ticks.kind == fixedDelay && w.hasActiveTick() {
		w.next = time.Time{}
	}
}

// beginningOfNewJob is after the ticks of any job that it may have been.
func (w *walk) beginningOfNewJob() time.Time {
	if w.stored != nil { // a put is dated after those
		return w.stored.PutAt
	}
	if w.forgottenUntil.After(w.Now) {
		return w.forgottenUntil.Add(ms)
	}
	from := earlier(later(w.DefinedSince, w.forgottenUntil), w.Now)
	if last := w.l.known.lastToLeave[w.job.ticks.text]; last != nil && w.job.isAtLeastOnce() && !w.job.Disabled {
		if !last.UnknownSince.Before(w.DefinedSince.Truncate(time.Second)) {
			from = earlier(from, later(last.Mark, w.forgottenUntil))
		}
	}
	if handled := w.l.known.departed[w.job.ticks.text]; !handled.Before(from) {
		w.l.reach("outcome: a new job goes on from one that has left")
		return handled.Add(ms)
	}
	return from
}

// hasActiveTick reports whether a tick's run is owed, at this point of the walk.
func (w *walk) hasActiveTick() bool {
	joinsQueue := func(run owedRun) bool {
		return !slices.ContainsFunc(reasonsBeforeTheQueue, func(reason string) bool { return w.skips(run.tick, reason) }) &&
			(!w.skips(run.tick, "schedule-changed") || w.before.Stored == w.stored)
	}
	return hasItem(w.before, isActiveTick) || slices.ContainsFunc(w.passed, joinsQueue)
}

// reasonsBeforeTheQueue are those for which a tick is skipped as it falls due.
var reasonsBeforeTheQueue = []string{"paused", "disabled", "calendar", "foreign-leader", "renamed"}

// takeNotBefore moves the first tick of a rate or a delay that has not begun.
func (w *walk) takeNotBefore() {
	ticks, notBefore := w.job.ticks, w.job.NotBefore
	hasBegun := !w.mark.Before(w.begins)
	if w.begins.IsZero() {
		hasBegun = len(w.before.Counts)+len(w.passed) > 0 || w.hasActiveTick() || w.before.Move.Count > 0
	}
	if !ticks.countsFromItsStart() || w.begins.Equal(notBefore) || hasBegun {
		return
	}
	switch now := later(w.nowInMillis(), w.mark.Add(ms)); {
	case notBefore.After(now):
		if ticks.kind == fixedDelay {
			w.passThrough(earlier(w.next, w.Now))
		} else {
			w.passThrough(w.Now)
		}
		w.next = notBefore
	case w.begins.After(now) && ticks.startsAtOnce():
		w.next = now
	case w.begins.After(now):
		w.next = ticks.after(now)
	}
}

// judgePosition requires that no tick has gone between two steps. entry may be nil.
func (l *loop) judgePosition(name string, entry *jobstate.JobState) {
	last, now := l.known.positions[name], orNoEntry(entry)
	if last.next.IsZero() || isNotification(name) || l.role == nil {
		return
	}
	if !now.Next.Equal(last.next) && !givesNameBack(now) {
		l.fail("P9", "%s had the next tick %s, and with no plan or request it has %s", name, clockText(last.next), clockText(now.Next))
	}
}

// notePosition leaves out an entry that does not own its job.
func (l *loop) notePosition(name string, entry *jobstate.JobState) {
	delete(l.known.positions, name)
	if entry != nil && entry.Move.Stage == jobstate.Owned {
		l.known.positions[name] = positionOf(entry)
	}
}
