package jobstate

import (
	"slices"
	"time"
)

// This file keeps a tick from running under two names. Nothing tells a leader that a job was renamed, so a configured
// job that is new, or has come back, leaves out what a job with its schedule handled that has come and gone in its absence.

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
	if !handled.IsZero() && handled.Sub(p.Now) <= maxForgottenAhead {
		p.skipThrough(p.storedSchedule(), handled, skipRenamed)
	}
}
