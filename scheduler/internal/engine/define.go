package engine

import (
	"cmp"
	"log/slog"
	"slices"

	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file gives each slot its job: a configured one, or one made of a spec in the ledger and its task.

func (e *Engine) setJob(name string, d *Definition) {
	s := e.agenda.slotOf(name)
	s.configured = d
	e.define(s)
	e.enterUpstream(s)
	if d == nil && e.hasState() && !e.isLocal() { // a job that takes its place may be planned first
		e.state.MarkUnknown(name, e.time.Wall)
	}
	e.agenda.planSoon(s)
}

// enterUpstream makes a job's entry name the job that it comes after. That cannot wait
// for the job's plan, since a success that is settled before then would not be followed.
func (e *Engine) enterUpstream(s *slot) {
	if !e.hasState() || s.configured == nil || !e.knows(s.name) {
		return
	}
	if s.configured.After != "" {
		e.knows(s.configured.After) // its entry is held from then on
	}
	var entered string
	if entry := e.state.Jobs[s.name]; entry != nil {
		entered = entry.After
	}
	if entered != s.configured.After {
		e.enter(s)
	}
}

func (e *Engine) setCatalog(c *Catalog) {
	e.catalog.Catalog, e.catalog.policies = c, c.policies()
	e.admission.setSizes(c)
	if e.hasState() {
		e.state.SetPolicies(e.catalog.policies, e.time.Wall)
		e.fetcher.mayBeMended = true
		e.defineStoredJobs()
	}
}

// defineStoredJobs follows a read of the state, or a change of the catalog.
func (e *Engine) defineStoredJobs() {
	for _, name := range e.state.Names() {
		if e.state.Jobs[name].NeedsTask() != nil {
			s := e.agenda.slotOf(name)
			e.define(s)
			e.agenda.planSoon(s)
		}
	}
}

// define brings a slot's job up to date.
func (e *Engine) define(s *slot) {
	if s.configured != nil && s.job == s.configured {
		return
	}
	var stored *jobstate.Stored
	if e.hasState() {
		stored = e.state.Jobs[s.name].NeedsTask()
	}
	if s.configured != nil || stored == nil {
		if s.configured != nil && stored != nil {
			e.warnOfShadowedJob(s.name)
		}
		s.job = s.configured
		return
	}
	task := e.catalog.Tasks[stored.Spec.Task]
	roleOfGroup := e.catalog.Offers[e.config.Role].TasksElsewhere[stored.Spec.Task]
	if task == nil || roleOfGroup != "" {
		s.job = nil
		e.warnOfMissingTask(s.name, stored.Spec.Task, roleOfGroup)
		return
	}
	except, exceptSince, exceptErr := e.catalog.FindCalendars(stored.Spec.Calendars())
	if s.job != nil && s.job.Stored == stored && s.job.task == task && slices.Equal(s.job.Except, except) {
		return
	}
	ticks, err := e.catalog.scheduleOf(s.name, stored.Spec)
	if err := cmp.Or(err, exceptErr); err != nil {
		s.job = nil
		e.reportBadSpec(s.name, err)
		return
	}
	s.job = defineStored(s.name, e.config.Role, stored, ticks, except, task)
	if exceptSince.After(s.job.since) { // the ticks for which a calendar was lacking are missed ones
		s.job.since = exceptSince
	}
	e.storeTrouble(s) // in place of what reportBadSpec may have stored
}

// dropIdleDefinition saves the memory of a stored job's definition while the job only waits
// for a time or for room. Whatever next concerns the job begins with define.
func (s *slot) dropIdleDefinition() {
	if s.configured == nil && len(s.runs) == 0 {
		s.job = nil
	}
}

// defineStored gives a stored job its task's action and policies.
func defineStored(name, role string, stored *jobstate.Stored, ticks schedule.Schedule, except []*schedule.Calendar, task *Definition) *Definition {
	d := &Definition{Job: task.Job, Stored: stored, task: task, home: role, since: task.since}
	d.Name, d.Schedule = name, ticks.In(d.TimeZone)
	d.NotBefore, d.NotAfter, d.Except = stored.Spec.NotBefore, stored.Spec.NotAfter, except
	if stored.Spec.IsOneOff() && d.Overlap == jobtype.OverlapSkip {
		d.Overlap = jobtype.OverlapQueue // it has no further tick to make up for one that is skipped
	}
	if names.IsNotification(name) {
		asNotification(&d.Job)
	}
	d.scheduleText = jobstate.ScheduleText(d.Schedule)
	d.complete()
	return d
}

// asNotification sets the policies that keep a notification from being lost, and from causing another.
func asNotification(j *jobtype.Job) {
	j.OnFailure, j.OnSuccess, j.OnRecovery, j.OnStuck = "", "", "", ""
	j.CatchUp, j.CatchUpWindow = jobtype.CatchUpLatest, defaults.AtLeastOnceCatchUpWindow
	j.Overlap = jobtype.OverlapQueue
	if j.OnInterrupt == jobtype.OnInterruptSkip || j.OnInterrupt == jobtype.OnInterruptRetry {
		j.OnInterrupt = jobtype.OnInterruptRerun
	}
}

func (e *Engine) warnOfShadowedJob(job string) {
	e.logJob(slog.LevelWarn, "a configured job has the name of a stored one, which does not run meanwhile", job)
}

// warnOfMissingTask gets a roleOfGroup if the task exists, and its group keeps it to that other role.
func (e *Engine) warnOfMissingTask(job, task, roleOfGroup string) {
	switch {
	case !e.reminders.missingTask.take(e.time.Now):
	case roleOfGroup != "":
		e.logJob(slog.LevelWarn, "stored jobs do not run, because their task's group is in another role: delete them, and put them there",
			job, slog.String("task", task), slog.String("role_of_group", roleOfGroup))
	default:
		e.logJob(slog.LevelWarn, "stored jobs wait for a leader that has their task", job, slog.String("task", task))
	}
}

func (e *Engine) reportBadSpec(job string, err error) {
	isNew := e.state.Jobs[job].TroubleIn(e.config.Term).ScheduleError == ""
	if isNew && e.reminders.badSpec.take(e.time.Now) {
		e.logJob(slog.LevelError, "a stored job's schedule cannot be read here, or lacks a calendar, so it does not run", job, slog.Any("err", err))
	}
	e.state.SetTrouble(job, jobstate.Trouble{Term: e.config.Term, ScheduleError: err.Error()})
}

// maxSchedules bounds the parsed schedules that an engine keeps.
const maxSchedules = 10_000

// storedCatalog is all that stored jobs are made of: the latest Catalog, and the schedules that were parsed for them.
type storedCatalog struct {
	*Catalog
	policies  map[string]jobstate.Policy
	schedules map[scheduleText]schedule.Schedule
}

type scheduleText struct{ expression, zone string }

func newStoredCatalog() storedCatalog {
	return storedCatalog{Catalog: &Catalog{}, schedules: map[scheduleText]schedule.Schedule{}}
}

// scheduleOf parses a text once for all the jobs that have it.
func (c *storedCatalog) scheduleOf(job string, spec jobtype.EncodedSpec) (schedule.Schedule, error) {
	text := scheduleText{spec.Schedule, spec.OwnZone()}
	parsed, isKnown := c.schedules[text]
	if !isKnown {
		plain := spec
		plain.InitialDelay = 0
		decoded, err := plain.Decode(job)
		if err != nil {
			return schedule.Schedule{}, err
		}
		parsed = decoded.Schedule
	}
	if !isKnown && !spec.IsOneOff() && len(c.schedules) < maxSchedules {
		c.schedules[text] = parsed
	}
	if spec.InitialDelay == 0 {
		return parsed, nil
	}
	parsed = parsed.WithInitialDelay(spec.InitialDelay)
	return parsed, parsed.Validate()
}
