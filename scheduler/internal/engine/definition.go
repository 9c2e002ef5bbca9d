package engine

import (
	"fmt"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/remote"
	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// Definition is a checked job or task, with what the engine must know of its past. It never changes.
type Definition struct {
	jobtype.Job
	// Stored is the spec of a stored job, and task the definition of its task. They are nil for any other.
	Stored *jobstate.Stored
	task   *Definition

	// home names the job's role, also if that is the main one.
	home string
	// scheduleText is the schedule as the ledger has it. previous is the one that it replaced, or nil.
	scheduleText string
	previous     *schedule.Schedule
	// guard is nil unless the schedule is a custom one.
	guard Guard
	// since is when the job was given this schedule, or enabled, on the monotonic clock.
	since time.Time
	// target is where the job's remote work is to begin, or empty.
	target string
	// policy is nil for most jobs, since keeping it doubles an idle job's definition. A job with
	// bounds or calendars needs it: a plan tells by its address that it has searched those before.
	// One for every replica has it for speed, since no write hides the cost of making it.
	policy *jobstate.Job
}

// Guard stands between the engine and a custom schedule, which is the user's code and may fail or hang.
type Guard interface {
	// Schedule has the custom one's ticks. After a fault it says that there is no next tick.
	Schedule() schedule.Schedule
	// TakeError returns the first fault since it was last called, or nil.
	TakeError() error
}

// Define makes the definition of a job that is set at the given monotonic time. home names
// its role. guard is nil unless its schedule is a custom one, and old unless it replaces a job.
func Define(j jobtype.Job, home string, guard Guard, now time.Time, old *Definition) *Definition {
	d := &Definition{Job: j, home: home, guard: guard, since: now, scheduleText: jobstate.ScheduleText(j.Schedule)}
	switch {
	case old == nil:
	case old.scheduleText != d.scheduleText:
		d.previous = new(old.guardedSchedule())
	case old.Disabled != d.Disabled:
		d.previous = old.previous
	default:
		d.previous, d.since = old.previous, old.since
	}
	d.complete()
	return d
}

// complete sets the fields that follow from the others.
func (d *Definition) complete() {
	d.target = remote.TargetOf(d.Remote)
	if !d.Filter().IsZero() || d.EveryReplica {
		d.policy = d.Policy()
	}
}

// Policy returns what plans need of the job. Do not change it.
func (d *Definition) Policy() *jobstate.Job {
	if d.policy != nil {
		return d.policy
	}
	return &jobstate.Job{
		Name: d.Name, Schedule: d.guardedSchedule(), ScheduleText: d.scheduleText, Custom: d.IsCustom(), Previous: d.previous, Filter: d.Filter(),
		Disabled: d.Disabled, EveryReplica: d.EveryReplica,
		AtLeastOnce: d.Delivery == jobtype.AtLeastOnce, Retries: d.retries(),
		CatchUp: d.CatchUp, CatchUpWindow: d.CatchUpWindow, Overlap: d.Overlap,
		Rerun: (d.OnInterrupt == jobtype.OnInterruptRerun || d.Resumes()) && d.Remote == nil, Resume: d.Resumes(), MaxReruns: max(d.MaxReruns, 0),
		Remote: d.Remote != nil, Jitter: d.Jitter, StuckAfter: d.StuckAfter, Group: d.Group, After: d.After, Stored: d.Stored, TaskLimit: d.MaxConcurrent,
		Notify: jobstate.Notify{OnFailure: d.OnFailure, OnSuccess: d.OnSuccess, OnRecovery: d.OnRecovery, OnStuck: d.OnStuck, Role: d.home},
	}
}

// notificationSpread lets a few retries get the notifications of one outage through a chat that takes one a second.
const notificationSpread = 30 * time.Second

func (d *Definition) retries() jobstate.Retries {
	// No deploy or crash cuts off remote work, and no later process has the queue of a job on every replica.
	ofInterrupted := d.OnInterrupt != jobtype.OnInterruptSkip && d.Remote == nil && !d.EveryReplica
	retries := jobstate.Retries{Delays: d.RetryDelays, Limit: d.Retries, Backoff: d.RetryBackoff, BackoffMax: d.RetryBackoffMax, OfInterrupted: ofInterrupted}
	if names.IsNotification(d.Name) {
		retries.Spread = notificationSpread
	}
	return retries
}

// IsCustom reports whether the schedule is the user's code.
func (d *Definition) IsCustom() bool { return d.guard != nil }

// Resumes reports whether an interrupted run starts again with its checkpoint.
func (d *Definition) Resumes() bool { return d.OnInterrupt == jobtype.OnInterruptResume }

// Task returns the task of a stored job, and "" for any other.
func (d *Definition) Task() string {
	if d.task == nil {
		return ""
	}
	return d.task.Name
}

// guardedSchedule returns a custom schedule behind its guard, and any other as it is.
func (d *Definition) guardedSchedule() schedule.Schedule {
	if d.guard != nil {
		return d.guard.Schedule()
	}
	return d.Schedule
}

// Catalog is what jobs refer to by name. It never changes.
type Catalog struct {
	Tasks map[string]*Definition
	// GroupSizes has how many runs each group may have at once.
	GroupSizes map[string]int
	// Calendars are for stored jobs, and CalendarNames is in order.
	Calendars     map[string]*Calendar
	CalendarNames []string
	// Offers has, by role, what that role's leader records of the tasks and groups.
	Offers map[string]jobstate.Offer
}

// runsHere reports whether a role's leader runs a task's stored jobs.
func (c *Catalog) runsHere(task, role string) bool {
	return c.Tasks[task] != nil && c.Offers[role].TasksElsewhere[task] == ""
}

// policies returns, for each task, all that can make one of its jobs need a plan sooner than its last plan has said.
func (c *Catalog) policies() map[string]jobstate.Policy {
	policies := make(map[string]jobstate.Policy, len(c.Tasks))
	for name, t := range c.Tasks { // any order: it makes a map
		text := fmt.Sprintf("%v %v %s %s %s %d %d %s", t.TimeZone, t.Jitter, t.Delivery, t.CatchUp, t.Overlap, t.Retries, len(t.RetryDelays), c.CalendarNames)
		policies[name] = jobstate.Policy{Sum: jobstate.Checksum(text, nil), Disabled: t.Disabled, Group: t.Group}
	}
	return policies
}

// Calendar is one that stored jobs can name.
type Calendar struct {
	Times *schedule.Calendar
	// Since is when this process was first given a calendar of that name, on the monotonic clock.
	Since time.Time
}

// FindCalendars also returns since when this process has had them all.
func (c *Catalog) FindCalendars(names []string) (found []*schedule.Calendar, since time.Time, _ error) {
	for _, name := range names {
		calendar := c.Calendars[name]
		if calendar == nil {
			return nil, since, fmt.Errorf("the leader has no calendar %q", name)
		}
		found = append(found, calendar.Times)
		if calendar.Since.After(since) {
			since = calendar.Since
		}
	}
	return found, since, nil
}
