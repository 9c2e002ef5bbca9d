package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file is the part of a termLoop that makes jobs of the specs in the ledger.

// maxSchedules bounds the parsed schedules that a loop keeps.
const maxSchedules = 10_000

// defineStoredJobs follows a read of the state, or a change of the tasks or calendars.
func (l *termLoop) defineStoredJobs() {
	if l.state == nil {
		return
	}
	for name, entry := range l.state.Jobs {
		if entry.NeedsTask() != nil {
			s := l.slotOf(name)
			l.define(s)
			l.planSoon(s)
		}
	}
}

// takeAffected notes the jobs that a result or a request has given something to do.
func (l *termLoop) takeAffected() {
	for _, name := range l.state.TakeAffected() {
		if l.slots[name] != nil || l.state.Jobs[name].NeedsTask() != nil {
			l.planSoon(l.slotOf(name))
		}
	}
	for _, name := range l.state.Unnotified {
		l.log.Error("a notification is lost, because the ledger is full or a job has its name", "job", name, "term", l.term)
	}
	l.state.Unnotified = nil
}

// define brings a slot's job up to date.
func (l *termLoop) define(s *slot) {
	var stored *jobstate.Stored
	if l.state != nil {
		stored = l.state.Jobs[s.name].NeedsTask()
	}
	if s.configured != nil || stored == nil {
		if s.configured != nil && stored != nil && s.job != s.configured {
			l.warnOfShadowedJob(s.name)
		}
		s.job = s.configured
		return
	}
	task := l.shared.tasks[stored.Spec.Task]
	if l.shared.offers[l.table.role].TasksElsewhere[stored.Spec.Task] != "" {
		task = nil
	}
	except, exceptSince, exceptErr := l.shared.findCalendars(stored.Spec.Calendars())
	if s.job != nil && s.job.stored == stored && s.job.task == task && slices.Equal(s.job.Except, except) {
		return
	}
	s.job = nil
	if task == nil {
		l.warnOfMissingTask(s.name, stored.Spec.Task)
		return
	}
	ticks, err := l.scheduleOf(s.name, stored.Spec)
	if err := cmp.Or(err, exceptErr); err != nil {
		l.reportBadSpec(s.name, err)
		return
	}
	s.job = defineStored(s.name, l.table.role, stored, ticks, except, task)
	if exceptSince.After(s.job.since) { // the ticks for which a calendar was lacking are missed ones
		s.job.since = exceptSince
	}
	l.storeTrouble(s) // in place of what reportBadSpec may have stored
}

// dropIdleDefinition saves the memory of a stored job's definition while the job only waits
// for a time. Whatever next concerns the job begins with define.
func (s *slot) dropIdleDefinition() {
	if s.configured == nil && len(s.runs) == 0 && s.turn == nil {
		s.job = nil
	}
}

func (l *termLoop) warnOfShadowedJob(job string) {
	l.log.Warn("a configured job has the name of a stored one, which does not run meanwhile", "job", job, "term", l.term)
}

func (l *termLoop) warnOfMissingTask(job, task string) {
	if l.monotonic.Sub(l.warnedOfTask) >= reminder {
		l.warnedOfTask = l.monotonic
		if role := l.shared.offers[l.table.role].TasksElsewhere[task]; role != "" {
			l.log.Warn("stored jobs do not run, because their task's group is in another role: delete them, and put them there",
				"job", job, "term", l.term, "task", task, "role_of_group", role)
			return
		}
		l.log.Warn("stored jobs wait for a leader that has their task", "job", job, "term", l.term, "task", task)
	}
}

func (l *termLoop) reportBadSpec(job string, err error) {
	if l.state.Jobs[job].TroubleIn(l.term).ScheduleError == "" && l.monotonic.Sub(l.warnedOfSpec) >= reminder {
		l.warnedOfSpec = l.monotonic
		l.log.Error("a stored job's schedule cannot be read here, or lacks a calendar, so it does not run", "job", job, "term", l.term, "err", err)
	}
	l.state.SetTrouble(job, jobstate.Trouble{Term: l.term, ScheduleError: err.Error()})
}

// scheduleOf parses a text once for all the jobs that have it.
func (l *termLoop) scheduleOf(job string, spec jobtype.EncodedSpec) (schedule.Schedule, error) {
	textSaysAll := spec.InitialDelay == 0 && spec.OwnZone() == ""
	if known, found := l.schedules[spec.Schedule]; found && textSaysAll {
		return known, nil
	}
	decoded, err := spec.Decode(job)
	if err == nil && textSaysAll && !spec.IsOneOff() && len(l.schedules) < maxSchedules {
		l.schedules[spec.Schedule] = decoded.Schedule
	}
	return decoded.Schedule, err
}

// defineStored gives a stored job its task's action and policies.
func defineStored(name, role string, stored *jobstate.Stored, ticks schedule.Schedule, except []*schedule.Calendar, task *definition) *definition {
	j := task.Job
	j.Name, j.Schedule = name, ticks.In(j.TimeZone)
	j.NotBefore, j.NotAfter, j.Except = stored.Spec.NotBefore, stored.Spec.NotAfter, except
	if stored.Spec.IsOneOff() && j.Overlap == OverlapSkip {
		j.Overlap = OverlapQueue // it has no further tick to make up for one that is skipped
	}
	if names.IsNotification(name) {
		asNotification(&j)
	}
	d := define(j, role, stored, nil)
	d.task, d.since = task, task.since
	return d
}

// asNotification sets the policies that keep a notification from being lost, and from causing another.
func asNotification(j *Job) {
	j.OnFailure, j.OnSuccess, j.OnRecovery = "", "", ""
	j.CatchUp, j.CatchUpWindow = CatchUpLatest, max(j.CatchUpWindow, 24*time.Hour)
	j.Overlap = OverlapQueue
	if j.OnInterrupt == OnInterruptSkip {
		j.OnInterrupt = OnInterruptRerun
	}
}
