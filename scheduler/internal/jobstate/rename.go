package jobstate

import "time"

// This file keeps a tick from running under two names. Nothing tells a leader that a job was renamed, so
// a configured job that is new, or has come back, leaves out what a job with its schedule handled before that one left.

// departure is how far a job had got when a leader first did not know it.
type departure struct{ mark, at time.Time }

func (j *JobState) noteDeparture() {
	if !j.Unknown() || j.Stage() != Owned || j.Schedule == "" || j.Schedule == manualSchedule {
		return
	}
	furthest := j.owner.departures[j.Schedule]
	if j.Mark.After(furthest.mark) || j.Mark.Equal(furthest.mark) && j.UnknownSince.After(furthest.at) {
		j.owner.departures[j.Schedule] = departure{mark: j.Mark, at: j.UnknownSince}
	}
}

// handledUnderOtherName returns the mark of a job with that schedule which has left since this one did, or zero.
func (p *planner) handledUnderOtherName(scheduleText string) time.Time {
	other := p.state.owner.departures[scheduleText]
	if p.job.Stored != nil || !other.at.After(p.state.UnknownSince) {
		return time.Time{}
	}
	return other.mark
}

// skipTicksOfOtherName is for a job that has come back.
func (p *planner) skipTicksOfOtherName() {
	handled := p.handledUnderOtherName(p.state.Schedule)
	if !handled.IsZero() && handled.Sub(p.Now) <= maxForgottenAhead {
		p.skipThrough(p.storedSchedule(), handled, skipRenamed)
	}
}
