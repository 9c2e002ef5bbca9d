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

// taskJobs is a task's stored jobs: those that the status lists, and the others, which may be nil.
type taskJobs struct {
	listed  []scheduler.JobStatus
	omitted *scheduler.OmittedJobs
}

func (c *collector) collectStored(out sink, status scheduler.Status) {
	byTask := map[string]taskJobs{}
	for _, task := range c.Scheduler.Tasks() {
		byTask[task.Name] = taskJobs{}
	}
	for i := range status.Omitted {
		byTask[status.Omitted[i].Task] = taskJobs{omitted: &status.Omitted[i]}
	}
	for _, job := range status.Jobs {
		if job.Task != "" {
			byTask[job.Task] = taskJobs{append(byTask[job.Task].listed, job), byTask[job.Task].omitted}
		}
	}
	ticks := map[string]taskTicks{}
	for task, jobs := range byTask {
		counts := jobs.counts()
		for state, n := range totalsOf(counts) {
			out.gauge(storedJobsDesc, float64(n), task, state)
		}
		ticks[task] = c.taskTicks[task].updated(jobs.ticks())
		collectDropped(out, taskPrefix+task, ticks[task].total)
		collectOwed(out, taskPrefix+task, counts...)
	}
	c.taskTicks = ticks
}

func (t taskJobs) counts() (counts []scheduler.JobCount) {
	for i := range t.listed {
		counts = append(counts, countOf(&t.listed[i]))
	}
	if t.omitted != nil {
		counts = append(counts, t.omitted.Counts...)
	}
	return counts
}

// totalsOf has the states that any job is in, and "all".
func totalsOf(counts []scheduler.JobCount) map[string]int {
	totals := map[string]int{"all": 0}
	for _, count := range counts {
		// As for any job, a pause ends the alert about a failure.
		isQuiet := slices.Contains(count.States, "paused") || slices.Contains(count.States, "disabled")
		for _, state := range count.States {
			if state != "stored" && (state != "failing" || !isQuiet) {
				totals[state] += count.Jobs
			}
		}
	}
	return totals
}

// ticks returns counts that only rise, by a name for each. The ledger has one for all of a task's jobs once some are omitted.
func (t taskJobs) ticks() map[string]tickCounts {
	if t.omitted != nil {
		return map[string]tickCounts{allJobs: {dropped: t.omitted.DroppedTicks, ran: t.omitted.Ticks - t.omitted.DroppedTicks}}
	}
	ticks := map[string]tickCounts{}
	for i := range t.listed {
		if counts := ticksOf(&t.listed[i]); counts != (tickCounts{}) {
			ticks[t.listed[i].Name] = counts
		}
	}
	return ticks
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
func (t taskTicks) updated(jobs map[string]tickCounts) taskTicks {
	next := taskTicks{total: t.total, seen: jobs}
	if _, wasForAll := t.seen[allJobs]; wasForAll && jobs[allJobs] == (tickCounts{}) { // it has included the jobs' own
		return next
	}
	for name, now := range jobs {
		before := t.seen[name]
		if now.dropped < before.dropped || now.ran < before.ran { // it was deleted, and stored anew
			before = tickCounts{}
		}
		next.total.dropped += now.dropped - before.dropped
		next.total.ran += now.ran - before.ran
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
