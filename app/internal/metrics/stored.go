package metrics

import (
	"math"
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
	ticks := map[string]taskTicks{}
	for task, jobs := range byTask {
		page, _ := scheduler.Status{Jobs: jobs}.Page(scheduler.StatusQuery{Limit: 1}) // the query is a good one
		for state, n := range page.Totals {
			if n > 0 && state != "stored" || state == "all" {
				out.gauge(storedJobsDesc, float64(n), task, state)
			}
		}
		ticks[task] = c.taskTicks[task].updated(jobs)
		collectDropped(out, taskPrefix+task, ticks[task].total)
		collectOwed(out, taskPrefix+task, jobs...)
	}
	c.taskTicks = ticks
}

// collectLost takes nil if no job is lost.
func collectLost(out sink, lost *scheduler.LostJobs) {
	out.flag(ledgerDamagedDesc, lost != nil && lost.Damage != "")
	if lost == nil {
		return
	}
	for _, removed := range lost.RemovedRoles {
		jobs := float64(removed.StoredJobs + removed.OwedJobs)
		if removed.Error != "" {
			jobs = math.NaN()
		}
		out.gauge(removedRoleDesc, jobs, removed.Role)
	}
}

// tickCounts is how many ticks were dropped, and how many ran.
type tickCounts struct{ dropped, ran int64 }

// taskTicks adds up the ticks of a task's stored jobs. The ledger forgets a job's counts
// when the job is deleted, and a counter must not fall, so the total is kept here.
type taskTicks struct {
	total tickCounts
	// seen has each job's counts at the last scrape.
	seen map[string]tickCounts
}

// updated adds what the jobs have counted since the last scrape.
func (t taskTicks) updated(jobs []scheduler.JobStatus) taskTicks {
	next := taskTicks{total: t.total, seen: map[string]tickCounts{}}
	for i := range jobs {
		job := &jobs[i]
		now, before := ticksOf(job), t.seen[job.Name]
		if now.dropped < before.dropped || now.ran < before.ran { // it was deleted, and stored anew
			before = tickCounts{}
		}
		next.total.dropped += now.dropped - before.dropped
		next.total.ran += now.ran - before.ran
		if now != (tickCounts{}) {
			next.seen[job.Name] = now
		}
	}
	return next
}

func collectRoom(out sink, room scheduler.Room) {
	out.gauge(storeUsedDesc, room.Ratio(room.Failed), "failed")
	out.gauge(storeUsedDesc, room.Ratio(room.Retrying), "retrying")
	out.gauge(storeUsedDesc, room.Ratio(room.Other), "other")
}

func collectGroups(out sink, groups []scheduler.GroupStatus) {
	for _, g := range groups {
		var wait time.Duration
		if g.Queued > 0 {
			wait = max(time.Since(g.OldestQueued), 0)
		}
		out.gauge(groupLimitDesc, float64(g.MaxConcurrent), g.Name)
		out.gauge(groupRunningDesc, float64(g.Running), g.Name)
		out.gauge(groupQueuedDesc, float64(g.Queued), g.Name)
		out.gauge(groupWaitDesc, wait.Seconds(), g.Name)
	}
}
