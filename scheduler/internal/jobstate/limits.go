package jobstate

import (
	"maps"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file is how a job waits for room in the limits that jobs share.

// Room is a limit that jobs share.
type Room int

// What a job can wait for.
const (
	NoRoomNeeded Room = iota
	RoomForExtraRun
	RoomForProcess
	RoomInGroup
	RoomInTask
)

// lacks returns the first limit that has no room for a further run of the job.
func (p *planner) lacks() Room {
	switch {
	case p.job.Group != "" && p.GroupRoom <= 0:
		return RoomInGroup
	case p.job.TaskLimit > 0 && p.TaskRoom <= 0:
		return RoomInTask
	case p.ProcessRoom <= 0:
		return RoomForProcess
	}
	return NoRoomNeeded
}

// hasRoom reports whether the limits let a run start that is due since the given time. If not, it notes what the job waits for.
func (p *planner) hasRoom(due time.Time) bool {
	lacking := p.lacks()
	if lacking == NoRoomNeeded {
		return true
	}
	if p.out.WaitsFor != lacking || due.Before(p.out.WaitingSince) {
		p.out.WaitingSince = due
	}
	p.out.WaitsFor = lacking
	return false
}

// waitOutsideQueue lets a stored job's only due tick wait for room with no change to the entry, so
// that a burst costs no write for the jobs that wait. It reports whether the plan is done with that.
func (p *planner) waitOutsideQueue() bool {
	if p.job.TaskLimit == 0 || p.lacks() == NoRoomNeeded || !p.job.runsTickThatSeemsMissed() || !p.hasOnlyItsNextTick() {
		return false
	}
	due, dueAfter := p.job.due(p.state.Next), p.job.due(p.job.Schedule.Next(p.state.Next))
	if due.After(p.Now) || !dueAfter.IsZero() && !dueAfter.After(p.Now) {
		return false
	}
	p.wakeBy(dueAfter)
	return !p.hasRoom(due)
}

// runsTickThatSeemsMissed reports whether a later leader does as well without the note that a tick has waited.
// Under "latest" a newer tick may take its place, so that needs an overlap policy that would run only one of the two.
func (j *Job) runsTickThatSeemsMissed() bool {
	if j.CatchUp == jobtype.CatchUpLatest {
		return j.isStoredOneOff() || j.Overlap == jobtype.OverlapSkip
	}
	return j.CatchUp == jobtype.CatchUpAll
}

// hasOnlyItsNextTick reports whether a plan has nothing to do but to start that tick. A wait in a group is always written.
func (p *planner) hasOnlyItsNextTick() bool {
	j := p.state
	isOrdinary := p.job.Group == "" && j.WaitsForGroup == "" && j.Blocked == "" && j.Pause == nil && j.Excluded == nil && p.Placement.Belongs == ""
	return isOrdinary && j.Expected(p.Now) && !j.has((*Owed).Active) && !p.job.excludes(j.Next)
}

// SetBusyTasks records the tasks whose jobs wait for room. The State keeps the map.
func (s *State) SetBusyTasks(limits map[string]int) {
	if !maps.Equal(s.BusyTasks, limits) {
		s.BusyTasks, s.roleChanged = limits, true
	}
}

// SetBusyGroups is likewise for the groups in which a task's resting jobs wait.
func (s *State) SetBusyGroups(groups map[string]string) {
	if !maps.Equal(s.BusyGroups, groups) {
		s.BusyGroups, s.roleChanged = groups, true
	}
}

// QueuedInTaskSince returns since when a stored job has waited behind others of its task, or zero.
func (j *JobState) QueuedInTaskSince(now time.Time) time.Time {
	if j.owner.BusyTasks[j.task()] == 0 {
		return time.Time{}
	}
	return j.readySince(now)
}

// QueuedInGroup returns the group in which the job waits, or "". A resting one may do so before any leader has read it.
func (j *JobState) QueuedInGroup(now time.Time) (group string, since time.Time) {
	group = j.owner.BusyGroups[j.task()]
	if j.WaitsForGroup == "" && j.filed != nil && group != "" {
		since = j.readySince(now)
	}
	if since.IsZero() {
		return j.WaitsForGroup, j.WaitingSince
	}
	return group, since
}

// readySince returns since when a stored job has had a run that is due, and that nothing of its own holds up, or zero.
func (j *JobState) readySince(now time.Time) time.Time {
	if j.Stored == nil || j.LacksTask() || j.Blocked != "" || j.isRunning() {
		return time.Time{}
	}
	if j.has(func(o *Owed) bool { return o.WaitsForRetry() && o.From.After(now) }) {
		return time.Time{}
	}
	if due, _ := j.oldestDue(now); !due.IsZero() && !due.After(now) {
		return due
	}
	// That leaves out triggers, backfills and reruns.
	isHeld := j.isHeld(now)
	if i := j.first(func(o *Owed) bool { return o.State == Waiting && (o.Source == FromTrigger || !isHeld) }); i >= 0 {
		return later(j.Owed[i].Tick, j.Owed[i].AskedAt)
	}
	return time.Time{}
}
