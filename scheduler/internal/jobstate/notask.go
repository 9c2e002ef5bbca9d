package jobstate

import (
	"cmp"
	"fmt"
	"time"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file finds the ticks of a stored job that a request is about to change, for a leader that lacks its task.

// Each time zone's offset from UTC is a multiple of zoneStep within these bounds.
const westernmostZone, easternmostZone, zoneStep = -12 * time.Hour, 14 * time.Hour, 15 * time.Minute

// scheduleOfSpec returns that of a stored job. hasZone is false if its ticks depend on the task's zone, and the entry does not tell that.
func (j *JobState) scheduleOfSpec() (s schedule.Schedule, hasZone bool) {
	spec, err := j.Stored.Spec.Decode(j.name)
	if err != nil {
		return schedule.Schedule{}, false
	}
	s = spec.Schedule
	if s.In(time.FixedZone("any", 0)).String() == s.String() {
		return s, true
	}
	zone, err := schedule.LoadZone(cmp.Or(j.TimeZone(), "UTC"))
	if err == nil && ScheduleText(s.In(zone)) == j.Schedule {
		return s.In(zone), true
	}
	return s, false
}

// needsCalendars is false for a one-off that would otherwise be lost.
func (j *JobState) needsCalendars(how reach) bool {
	return j.Stored.Spec.Except != "" && (!j.Stored.Spec.IsOneOff() || how != leaveNothing)
}

// adoptSpec is adoptDefinition for a job that is made from its entry. It reports whether the entry now tells all of the job's ticks.
func (p *planner) adoptSpec(how reach) (knowsAllTicks bool) {
	s, hasZone := p.state.scheduleOfSpec()
	if !hasZone || p.state.needsCalendars(how) {
		return false
	}
	p.job.Schedule, p.job.ScheduleText, p.job.Custom = s, ScheduleText(s), false
	if p.state.Schedule != p.job.ScheduleText {
		p.adoptSchedule()
	}
	return true
}

// hasTicksInDoubt reports whether a request that ends the job's schedule can be refused, and might drop a tick that is due.
func (a *Applier) hasTicksInDoubt(r Request, j *JobState) bool {
	if a.Leader == nil || r.Promised || j.Gone() || !j.LacksTask() || !j.hasTicksLeft() {
		return false
	}
	s, hasZone := j.scheduleOfSpec()
	knowsAllTicks := hasZone && !j.needsCalendars(leaveNothing)
	return !knowsAllTicks && mayHaveTickBetween(s, hasZone, later(j.Stored.PutAt, j.Mark), a.now)
}

func (j *JobState) refusalForTicksInDoubt() Answer {
	why := "job %q may be owed a tick that only a leader with the task %q can work out: try again when there is one"
	return Answer{Refusal: fmt.Sprintf(why, j.name, j.task()), Cause: CauseUnknownTask}
}

// mayHaveTickBetween looks at every zone, unless the schedule has its own.
func mayHaveTickBetween(s schedule.Schedule, hasZone bool, from, to time.Time) bool {
	west, east := westernmostZone, easternmostZone
	if hasZone {
		west, east = 0, 0
	}
	for offset := west; offset <= east; offset += zoneStep {
		if tick := s.First(from.Add(offset)); !tick.IsZero() && !tick.After(to.Add(offset)) {
			return true
		}
	}
	return false
}
