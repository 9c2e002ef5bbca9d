package metrics

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// This file describes stored jobs, which are too many for series of their own, and groups.

// taskPrefix and a task's name stand in for the names of its stored jobs. No job's name has a colon.
const taskPrefix = "task:"

// withTasks returns jobs with a stand-in for each task.
func withTasks(jobs []scheduler.Job, s *scheduler.Scheduler) []scheduler.Job {
	jobs = slices.Clip(jobs)
	for _, task := range s.Tasks() {
		task.Name = taskPrefix + task.Name
		jobs = append(jobs, task)
	}
	return jobs
}

func (c *collector) collectStored(out sink, status scheduler.Status) {
	byTask := map[string][]scheduler.JobStatus{}
	for _, task := range c.Scheduler.Tasks() {
		byTask[task.Name] = nil
	}
	for _, job := range status.Jobs {
		if job.Task != "" {
			if job.Paused || job.Disabled {
				job.Last = nil // as for any job, a pause ends the alert about a failure
			}
			byTask[job.Task] = append(byTask[job.Task], job)
		}
	}
	for task, jobs := range byTask {
		page, _ := scheduler.Status{Jobs: jobs}.Page(scheduler.StatusQuery{Limit: 1}) // the query is a good one
		for state, n := range page.Totals {
			if n > 0 && state != "stored" || state == "all" {
				out.gauge(c.storedJobs, float64(n), task, state)
			}
		}
		var dropped, ran int64
		for i := range jobs {
			dropped += droppedTicks(&jobs[i])
			ran += ranTicks(&jobs[i])
		}
		c.collectDropped(out, taskPrefix+task, dropped, ran)
	}
}

func (c *collector) collectGroups(out sink, groups []scheduler.GroupStatus) {
	for _, g := range groups {
		var wait time.Duration
		if g.Queued > 0 {
			wait = max(time.Since(g.OldestQueued), 0)
		}
		out.gauge(c.groupLimit, float64(g.MaxConcurrent), g.Name)
		out.gauge(c.groupRunning, float64(g.Running), g.Name)
		out.gauge(c.groupQueued, float64(g.Queued), g.Name)
		out.gauge(c.groupWait, wait.Seconds(), g.Name)
	}
}
