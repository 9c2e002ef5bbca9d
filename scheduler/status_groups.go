package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file describes who waits for room in a group or in a task's limit.

// queueOfTask is a name that no group can have.
func queueOfTask(task string) string { return "task:" + task }

// queuedIn prefers the group if the job waits in both.
func queuedIn(j *jobstate.JobState, now time.Time) string {
	if group, _ := queuedInGroup(j, now); group != "" || j.QueuedInTaskSince(now).IsZero() {
		return group
	}
	return queueOfTask(j.Stored.Spec.Task)
}

// queuedInGroup passes over what an earlier leader has said of a job that the latest does not plan.
func queuedInGroup(j *jobstate.JobState, now time.Time) (group string, since time.Time) {
	if j.Unknown() || j.LacksTask() {
		return "", time.Time{}
	}
	return j.QueuedInGroup(now)
}

func (c *roleClient) groupStatuses(state *jobstate.State, now time.Time) []GroupStatus {
	if len(state.Groups)+len(state.BusyTasks) == 0 {
		return nil
	}
	groups, tasks := map[string]*GroupStatus{}, map[string]*GroupStatus{}
	for name, limit := range state.Groups {
		groups[name] = &GroupStatus{Name: name, Role: c.label, MaxConcurrent: limit}
	}
	for name, limit := range state.BusyTasks {
		tasks[name] = &GroupStatus{Name: queueOfTask(name), Task: name, Role: c.label, MaxConcurrent: limit}
	}
	for _, j := range state.Jobs {
		countInGroups(groups, j, now)
		if j.Stored != nil && tasks[j.Stored.Spec.Task] != nil {
			countInTask(tasks[j.Stored.Spec.Task], j, now)
		}
	}
	var all []GroupStatus
	for _, byName := range []map[string]*GroupStatus{groups, tasks} {
		for _, g := range byName {
			all = append(all, *g)
		}
	}
	slices.SortFunc(all, func(a, b GroupStatus) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func countInGroups(groups map[string]*GroupStatus, j *jobstate.JobState, now time.Time) {
	for i := range j.Owed {
		if g := groups[j.Owed[i].Group]; g != nil && j.Owed[i].Going() {
			g.Running++
		}
	}
	if group, since := queuedInGroup(j, now); groups[group] != nil {
		groups[group].addQueued(1, since)
	}
}

func countInTask(task *GroupStatus, j *jobstate.JobState, now time.Time) {
	for i := range j.Owed {
		if j.Owed[i].Going() {
			task.Running++
		}
	}
	if since := j.QueuedInTaskSince(now); !since.IsZero() {
		task.addQueued(1, since)
	}
}

func (g *GroupStatus) addQueued(jobs int, since time.Time) {
	g.Queued += jobs
	if g.Queued == jobs || since.Before(g.OldestQueued) {
		g.OldestQueued = since
	}
}
