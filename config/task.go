package config

import (
	"slices"
	"strings"

	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/internal/names"
)

// This file reads what ties jobs together: tasks, chains and notifications.

func readTasks(files []section, c *Config) {
	entries := named(files, "tasks", "report: {command: ./report.sh}, where a task's name is its key")
	for _, e := range entries {
		e.key.check(names.CheckTask(e.name), "a task's name")
		s := e.value.section(jobKeys)
		for _, key := range []string{"schedule", "schedules", "at", "after", "fixed-rate", "fixed-delay", "initial-delay", "not-before", "not-after", "except", "leader-only"} {
			if given := s.get(key); given.isSet() && !s.given[key].merged {
				given.fail("a task does not take this: it runs on the leader, when a stored job or a notification says so. For work on a fixed schedule, move the entry under jobs")
			}
			delete(s.given, key)
		}
		if given := s.get("role"); given.isSet() && !s.given["role"].merged {
			given.fail("a task has no role: it runs in that of its stored job, which put --role gives, or of the job that it tells of")
		}
		delete(s.given, "role")
		task := readJob(s, c)
		s.read(task.taskKeys())
		if task.MaxConcurrent != nil && *task.MaxConcurrent == 0 {
			s.get("max-concurrent").fail("must be above 0: to run none of the task's jobs, write \"enabled: false\"")
		}
		c.Tasks[e.name] = task
	}
	checkGroupsOfTasks(entries, c)
}

// taskKeys declares what a task takes and a job does not.
func (j *Job) taskKeys() []key {
	return []key{{
		name:    "max-concurrent",
		field:   pointer(&j.MaxConcurrent, countKind, new(defaults.MaxConcurrent)),
		meaning: "For a task only: the [most runs at once](tasks.md#bursts) of all its stored jobs in a role. Above 0",
	}}
}

// tasks returns what n has for each kind of notification: a task's name, "none" or "".
func (n Notify) tasks() []string { return []string{n.OnFailure, n.OnSuccess, n.OnRecovery, n.OnStuck} }

// keys takes the reference's text for the default.
func (n *Notify) keys(otherwise string) []key {
	task := nameKind(func(name string) error {
		if name == names.NoTask {
			return nil
		}
		return names.CheckTask(name)
	}, "a task's name")
	return []key{
		{
			name:      "on-failure",
			field:     plain(&n.OnFailure, task, ""),
			meaning:   "The task that is [told](tasks.md#notifications) when a run has failed, timed out or been interrupted for good, or `none`",
			otherwise: otherwise,
		},
		{
			name:      "on-success",
			field:     plain(&n.OnSuccess, task, ""),
			meaning:   "The task that is told of each success, or `none`",
			otherwise: otherwise,
		},
		{
			name:      "on-recovery",
			field:     plain(&n.OnRecovery, task, ""),
			meaning:   "The task that is told of the first success after a failure, or `none`",
			otherwise: otherwise,
		},
		{
			name:      "on-stuck",
			field:     plain(&n.OnStuck, task, ""),
			meaning:   "The task that is told when a run has become stuck, or `none`",
			otherwise: otherwise,
		},
	}
}

// checkChains reports the jobs whose "after" would never start them.
func checkChains(entries []entry, c *Config) {
	// reachedFrom has, for each job that a walk has passed, the job at which that walk began.
	reachedFrom := map[string]string{}
	for _, e := range entries {
		if upstream := c.Jobs[e.name].After; isFalse(c.Jobs[upstream].LeaderOnly) {
			e.key.fail("it comes after %s, which runs on every replica and so has no follow-ups", quote(upstream))
		}
		var path []string
		name := e.name
		for name != "" && reachedFrom[name] == "" {
			reachedFrom[name] = e.name
			path = append(path, name)
			name = c.Jobs[name].After
		}
		if name != "" && reachedFrom[name] == e.name {
			cycle := append(path[slices.Index(path, name):], name)
			e.key.fail("these jobs wait for each other, so none would run: %.400s", strings.Join(cycle, " after "))
		}
	}
}
