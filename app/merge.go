package app

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/leadcron/leadcron/app/internal/action"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler"
)

// This file makes one job or task of what Go and the config say about it.

// merge lays a config's entry over the Go job of its name.
func (s *jobSet) merge(name string, c *config.Config) (scheduler.Job, error) {
	job, inGo := s.inGo.jobs[name]
	entry := c.Jobs[name]
	job.Name = name
	overridePolicies(&job, entry)
	if err := s.setRole(&job, entry); err != nil {
		return job, err
	}
	defaults := c.Notify
	if job.EveryReplica {
		defaults = config.Notify{}
	}
	overrideNotified(&job, entry.Notify, defaults)
	if err := s.setAction(&job, entry, inGo); err != nil {
		return job, err
	}
	switch {
	case entry.After != "":
		job.After, job.Schedule = entry.After, entry.Schedule
		job.TimeZone = cmp.Or(entry.TimeZone, job.TimeZone)
		job.NotBefore, job.NotAfter, job.Except = time.Time{}, time.Time{}, nil
		return job, nil
	case !entry.Schedule.IsZero():
		job.After = ""
	case job.After != "":
		job.TimeZone = cmp.Or(entry.TimeZone, job.TimeZone)
		err := overrideFilter(&job, entry, c) // the scheduler refuses any
		return job, err
	}

	switch zone := job.Schedule.Zone(); {
	case !entry.Schedule.IsZero():
		job.Schedule = entry.Schedule
	case job.Schedule.IsZero():
		return job, errors.New("it has no schedule, in Go or in the config")
	case zone != nil && entry.TimeZone != nil && zone.String() != entry.TimeZone.String():
		return job, fmt.Errorf("its Go schedule names the zone %s, so to use %s the config must give the schedule too", zone, entry.TimeZone)
	default:
		for _, warning := range job.Schedule.Warnings() {
			s.setup.log.Warn("schedule warning", "job", name, "warning", warning)
		}
	}
	job.Schedule = job.Schedule.In(entry.TimeZone).In(job.TimeZone).In(c.TimeZone)
	err := overrideFilter(&job, entry, c)
	return job, err
}

// setRole leaves Role empty for the main role.
func (s *jobSet) setRole(job *scheduler.Job, entry config.Job) error {
	if entry.LeaderOnly != nil && !*entry.LeaderOnly {
		job.Role = ""
	}
	r, err := s.roles.find(cmp.Or(entry.Role, job.Role))
	if err != nil {
		return err
	}
	job.Role = r.name
	if r == s.roles[0] {
		job.Role = ""
	}
	return nil
}

// overrideFilter needs the job's schedule to be final, since dates are in its zone.
func overrideFilter(job *scheduler.Job, entry config.Job, c *config.Config) error {
	given, err := c.Filter(entry, job.Schedule)
	if entry.NotBefore != "" {
		job.NotBefore = given.NotBefore
	}
	if entry.NotAfter != "" {
		job.NotAfter = given.NotAfter
	}
	if entry.Except != nil {
		job.Except = given.Except
	}
	return err
}

// mergeTask is merge for a task.
func (s *jobSet) mergeTask(name string, c *config.Config) (scheduler.Task, error) {
	task, inGo := s.inGo.tasks[name]
	entry := c.Tasks[name]
	task.Name, task.TimeZone = name, cmp.Or(entry.TimeZone, task.TimeZone, c.TimeZone)
	// Any number of stored jobs can be due together, so their requests count too.
	task.StartsProcess = task.StartsProcess || entry.Command != nil || entry.HTTP != nil
	overridePolicies(&task, entry)
	overrideNotified(&task, entry.Notify, c.Notify)
	return task, s.setAction(&task, entry, inGo)
}

// overrideNotified sets the tasks that are told of a job's results.
func overrideNotified(job *scheduler.Job, own, defaults config.Notify) {
	job.OnFailure = firstTask(own.OnFailure, job.OnFailure, defaults.OnFailure)
	job.OnSuccess = firstTask(own.OnSuccess, job.OnSuccess, defaults.OnSuccess)
	job.OnRecovery = firstTask(own.OnRecovery, job.OnRecovery, defaults.OnRecovery)
	job.OnStuck = firstTask(own.OnStuck, job.OnStuck, defaults.OnStuck)
}

// firstTask returns the first that is given, or "" if that is "none".
func firstTask(tasks ...string) string {
	if task := cmp.Or(tasks...); task != names.NoTask {
		return task
	}
	return ""
}

// setAction gives a job whose policies are set the action of its entry.
func (s *jobSet) setAction(job *scheduler.Job, entry config.Job, inGo bool) (err error) {
	resumes := job.OnInterrupt == scheduler.OnInterruptResume
	job.ReportsLaunch = job.ReportsLaunch || entry.Command != nil
	switch {
	case inGo && entry.HasAction():
		return errors.New("it is a Go job, and the config also gives it a command, an HTTP call or a Kubernetes Job")
	case !inGo && !entry.HasAction():
		return errors.New("it has no command and no HTTP call or Kubernetes Job, and there is no Go job or task of that name")
	case entry.Command != nil && resumes:
		job.Func = action.ResumableCommand(*entry.Command, s.setup.log, s.roles.lifeline)
	case entry.Command != nil:
		job.Func = action.Command(*entry.Command, s.setup.log, s.roles.lifeline)
	case entry.HTTP != nil:
		job.Func = action.HTTP(*entry.HTTP, resumes)
	case entry.Kubernetes != nil:
		job.Remote, err = s.setup.remoteFor(entry.Kubernetes)
	}
	return err
}

func overridePolicies(job *scheduler.Job, entry config.Job) {
	if entry.Enabled != nil {
		job.Disabled = !*entry.Enabled
	}
	if entry.LeaderOnly != nil {
		job.EveryReplica = !*entry.LeaderOnly
	}
	if entry.KeepOutput != nil {
		job.DiscardOutput = !*entry.KeepOutput
	}
	job.Delivery = cmp.Or(scheduler.Delivery(entry.Delivery), job.Delivery)
	job.CatchUp = cmp.Or(scheduler.CatchUp(entry.CatchUp), job.CatchUp)
	job.Overlap = cmp.Or(scheduler.Overlap(entry.Overlap), job.Overlap)
	job.OnInterrupt = cmp.Or(scheduler.OnInterrupt(entry.OnInterrupt), job.OnInterrupt)
	job.Group = cmp.Or(entry.Group, job.Group)
	override(&job.CatchUpWindow, entry.CatchUpWindow)
	override(&job.Timeout, entry.Timeout)
	override(&job.MaxConcurrent, entry.MaxConcurrent)
	overrideRetries(job, entry)
	override(&job.Jitter, entry.Jitter)
	override(&job.StuckAfter, entry.StuckAfter)
	if entry.MaxReruns != nil {
		job.MaxReruns = zeroIsNone(*entry.MaxReruns)
	}
}

// overrideRetries lets the entry's way to ask for retries replace the other way in Go.
func overrideRetries(job *scheduler.Job, entry config.Job) {
	if entry.RetryDelays != nil {
		job.RetryDelays = *entry.RetryDelays
		job.Retries, job.RetryBackoff, job.RetryBackoffMax = 0, 0, 0
		return
	}
	givesBackoff := entry.Retries != nil || entry.RetryBackoff != nil || entry.RetryBackoffMax != nil
	if givesBackoff && len(job.RetryDelays) > 0 {
		job.Retries, job.RetryDelays = len(job.RetryDelays), nil
	}
	override(&job.Retries, entry.Retries)
	override(&job.RetryBackoff, entry.RetryBackoff)
	override(&job.RetryBackoffMax, entry.RetryBackoffMax)
}

func override[T any](field, given *T) {
	if given != nil {
		*field = *given
	}
}
