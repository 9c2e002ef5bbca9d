package jobstate

import (
	"slices"
	"time"
)

// This file keeps a tick from running under two names. Nothing tells a leader that a job was renamed, so a configured
// job that is new, or has come back, leaves out what a job with its schedule handled that has come and gone in its absence.
//
// That is a guess, so it must cost an at-least-once job nothing. If it comes back, it keeps those ticks
// as failed work. If it is new, it takes the ticks that fell due during the deploy which removed the other.

// maxTakenOver is the age of the oldest tick that a new job takes from one that has left.
const maxTakenOver = 24 * time.Hour

// undone is a job's mark and its next tick at the time when it left.
type undone struct{ mark, tick, left time.Time }

// departure is how far a job had got when a leader first did not know it, and its CameAt.
type departure struct{ mark, came time.Time }

// covers reports whether d has come as late as other, and got as far.
func (d departure) covers(other departure) bool {
	return !d.mark.Before(other.mark) && !d.came.Before(other.came)
}

func (j *JobState) noteDeparture() {
	if !j.Unknown() || j.Stage() != Owned || j.Schedule == "" || j.Schedule == manualSchedule {
		return
	}
	own, others := departure{mark: j.Mark, came: j.CameAt}, j.owner.departures[j.Schedule]
	if !slices.ContainsFunc(others, func(other departure) bool { return other.covers(own) }) {
		j.owner.departures[j.Schedule] = append(slices.DeleteFunc(others, own.covers), own)
	}
	wasMeantToRun := !j.Next.IsZero() && j.Pause == nil && !j.Disabled && j.exclusion() == nil
	latest := j.owner.leftUndone[j.Schedule]
	isLatest := j.UnknownSince.After(latest.left) || j.UnknownSince.Equal(latest.left) && j.Next.After(latest.tick)
	if wasMeantToRun && isLatest {
		j.owner.leftUndone[j.Schedule] = undone{mark: j.Mark, tick: j.Next, left: j.UnknownSince}
	}
}

// markToTakeOver returns that of a job which has left since this process got the new one, or zero.
func (p *planner) markToTakeOver() time.Time {
	other := p.state.owner.leftUndone[p.job.ScheduleText]
	hasJustLeft := !other.left.Before(p.DefinedSince.Truncate(time.Second))
	if !p.job.AtLeastOnce || p.job.Disabled || !hasJustLeft || p.Now.Sub(other.tick) > maxTakenOver {
		return time.Time{}
	}
	return other.mark
}

// noteComing is for a job that is new or has come back. It may be taking the place of one that has left.
func (p *planner) noteComing() {
	if p.job.Stored == nil && len(p.state.owner.departures[p.job.ScheduleText]) > 0 {
		p.state.CameAt = p.Now.Truncate(time.Second)
		p.state.touch()
	}
}

// handledUnderOtherName returns the furthest mark of the jobs with that schedule which may have had this one's place, or zero.
func (p *planner) handledUnderOtherName(scheduleText string) (handled time.Time) {
	for _, other := range p.state.owner.departures[scheduleText] {
		if !other.came.Before(p.state.UnknownSince) {
			handled = later(handled, other.mark)
		}
	}
	return handled
}

// skipTicksOfOtherName is for a job that has come back.
func (p *planner) skipTicksOfOtherName() {
	handled := p.handledUnderOtherName(p.state.Schedule)
	switch {
	case handled.IsZero() || handled.Sub(p.Now) > maxForgottenAhead:
	case p.job.AtLeastOnce:
		p.keepTicksOfOtherName(handled)
	default:
		p.skipThrough(p.storedSchedule(), handled, skipRenamed)
	}
}

func (p *planner) keepTicksOfOtherName(handled time.Time) {
	j, s, mark := p.state, p.storedSchedule(), p.state.Mark
	p.collectAllOf(s, handled)
	hasSuchTicks := func(o *Owed) bool { return o.isUnstartedTick() && o.LastTick().After(mark) }
	for i := j.first(hasSuchTicks); i >= 0; i = j.first(hasSuchTicks) {
		if j.cut(i, mark, s) { // its earlier ticks were waiting when the job was removed
			continue
		}
		r := j.Owed[i].skipped(j.name, skipRenamed)
		r.Kept = true
		p.end(i, r, "")
	}
}
