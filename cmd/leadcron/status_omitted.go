package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/leadcron/leadcron/scheduler"
)

// This file is how status --check covers the jobs that a summary only counts. It reads some only if the counts show a fault.

// jobFault is something that may be wrong with any number of jobs.
type jobFault struct {
	// describe has a text for each job that has it, and that q picks.
	describe func(jobs []scheduler.JobStatus, q scheduler.StatusQuery) []string
	isIn     func(scheduler.JobCount) bool
	// A job that has it is in one of the states. what follows "jobs that".
	states []string
	what   string
}

var (
	needsAttention = jobFault{
		describe: describeTroubles, isIn: countIsIn("attention"),
		states: []string{"attention"}, what: "need attention",
	}
	retriesInVain = jobFault{
		describe: fruitlessRetries, isIn: func(c scheduler.JobCount) bool { return c.FailedAttempts >= manyAttempts },
		states: []string{"retrying", "running"}, what: "retry a run whose attempts keep failing",
	}
)

func countIsIn(state string) func(scheduler.JobCount) bool {
	return func(c scheduler.JobCount) bool { return slices.Contains(c.States, state) }
}

// goesByName reports whether q picks jobs by something that the counts do not tell.
func goesByName(q scheduler.StatusQuery) bool { return q.Job != "" || q.Search != "" || q.Owner != "" }

// omittedTasks returns those of which q may pick a job.
func omittedTasks(summary scheduler.Status, q scheduler.StatusQuery) []scheduler.OmittedJobs {
	return slices.DeleteFunc(slices.Clone(summary.Omitted), func(o scheduler.OmittedJobs) bool { return q.Task != "" && q.Task != o.Task })
}

// findFault names the first jobs that have a fault and that q picks, and counts the rest.
func (r *remote) findFault(ctx context.Context, summary scheduler.Status, q scheduler.StatusQuery, fault jobFault) ([]string, error) {
	listed, rest := fault.describe(summary.Jobs, q), fmt.Sprintf("status --state %s lists them", fault.states[0])
	omitted := 0
	for _, task := range omittedTasks(summary, q) {
		for _, count := range task.Counts {
			if fault.isIn(count) {
				omitted += count.Jobs
			}
		}
	}
	if omitted == 0 {
		return firstProblems(listed, rest), nil
	}
	named, count, err := r.readFaulty(ctx, q, fault)
	if !goesByName(q) {
		count = max(count, len(listed)+omitted)
	}
	if count > len(named) {
		named = append(named, fmt.Sprintf("jobs that %s: %d in all; %s", fault.what, count, rest))
	}
	return named, err
}

// readFaulty describes the first jobs that have a fault. It counts all of them only if q goes by name.
// Otherwise it stops once it has enough to name, or has read a page of the largest size in each state.
func (r *remote) readFaulty(ctx context.Context, q scheduler.StatusQuery, fault jobFault) (named []string, count int, _ error) {
	for i, state := range fault.states {
		isCounted := func(j scheduler.JobStatus) bool {
			return slices.ContainsFunc(fault.states[:i], func(earlier string) bool { return isIn(j, earlier) })
		}
		q.State, q.After, q.Limit = state, "", namedInCheck
		for goesByName(q) || count < namedInCheck {
			page, err := r.StatusPage(ctx, q)
			if err != nil {
				return nil, 0, err
			}
			texts := fault.describe(slices.DeleteFunc(page.Jobs, isCounted), q)
			named = append(named, texts[:min(len(texts), namedInCheck-len(named))]...)
			count += len(texts)
			if page.Next == "" || q.Limit == largestPage && !goesByName(q) {
				break
			}
			q.After, q.Limit = page.Next, min(10*q.Limit, largestPage)
		}
	}
	return named, count, nil
}

// firstOfTask returns the task's first job that q picks and that is in a state, or no job.
func (r *remote) firstOfTask(ctx context.Context, task scheduler.OmittedJobs, q scheduler.StatusQuery, state string) ([]scheduler.JobStatus, error) {
	ofRole, err := r.all.forRole(task.Role)
	if err != nil {
		return nil, err
	}
	q.Task, q.State, q.After, q.Limit = task.Task, state, "", 1
	page, err := ofRole.StatusPage(ctx, q)
	return page.Jobs, err
}

// findLongQueues is longQueues of all jobs. Those of a task wait in one queue, so one stands for the others.
func (r *remote) findLongQueues(ctx context.Context, summary scheduler.Status, q scheduler.StatusQuery) ([]string, error) {
	if !slices.ContainsFunc(summary.Groups, waitsLong) {
		return nil, nil
	}
	for _, task := range omittedTasks(summary, q) {
		if !slices.ContainsFunc(task.Counts, countIsIn("queued")) {
			continue
		}
		first, err := r.firstOfTask(ctx, task, q, "queued")
		if err != nil {
			return nil, err
		}
		summary.Jobs = slices.Concat(summary.Jobs, first)
	}
	return longQueues(summary, q), nil
}

// tasksThatHaveDropped returns the omitted ones that have ever dropped a tick, and of which q picks a job.
func (r *remote) tasksThatHaveDropped(ctx context.Context, summary scheduler.Status, q scheduler.StatusQuery) (tasks []scheduler.OmittedJobs, _ error) {
	for _, task := range omittedTasks(summary, q) {
		if task.DroppedTicks == 0 {
			continue
		}
		if goesByName(q) {
			first, err := r.firstOfTask(ctx, task, q, "all")
			if err != nil {
				return nil, err
			}
			if len(first) == 0 {
				continue
			}
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}
