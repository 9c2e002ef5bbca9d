package scheduler

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file counts the resting jobs that a status has not read, by their tallies and their wakes.

// maxCountedWakes bounds the count of a task's jobs that are overdue or queued. No write can keep that, so a reader has to count.
const maxCountedWakes = 100_000

// OmittedJobs stands for the stored jobs of a task that a [Status] leaves out.
type OmittedJobs struct {
	Role   string     `json:"role"`
	Task   string     `json:"task"`
	Counts []JobCount `json:"counts"`
	// NextJob is the one that the leader turns to next, at Next: for a tick, a retry or the end of its pause. It may be empty.
	NextJob string    `json:"nextJob,omitempty"`
	Next    time.Time `json:"next,omitzero"`
	// DroppedTicks counts those of all of the task's jobs that nobody had asked to skip, and Ticks those and the ones that ran.
	DroppedTicks int64 `json:"droppedTicks"`
	Ticks        int64 `json:"ticks"`
}

// JobCount is a number of jobs of which the same holds. At most 100,000 of a task are counted as overdue or queued.
type JobCount struct {
	Jobs int `json:"jobs"`
	// States is their [JobStatus.States].
	States []string `json:"states"`
	// FailedRuns and RetryingRuns add up those of the jobs. FailedAttempts is [JobStatus.FailedAttempts], up to 15.
	FailedRuns     int64 `json:"failedRuns,omitempty"`
	RetryingRuns   int   `json:"retryingRuns,omitempty"`
	FailedAttempts int   `json:"failedAttempts,omitempty"`
}

// standIn has the states that all jobs of a shelf are in. Of its other fields, none means anything.
func standIn(state *jobstate.State, shelved jobstate.Shelved, now time.Time) *JobStatus {
	has := shelved.Has
	needsTask := !has(jobstate.TraitGone) || has(jobstate.TraitWaiting)
	s := &JobStatus{
		Task: shelved.Task, TaskMissing: needsTask && !state.HasTask(shelved.Task), Paused: state.IsShelfPaused(shelved, now),
		Disabled: has(jobstate.TraitDisabled), Excluded: has(jobstate.TraitExcluded), Deleted: has(jobstate.TraitDeleted),
		MarkInFuture: has(jobstate.TraitMarkInFuture),
	}
	if has(jobstate.TraitBroken) {
		s.ScheduleError = "?"
	}
	if has(jobstate.TraitBlocked) && !s.TaskMissing {
		s.Blocked = "?"
	}
	if has(jobstate.TraitFailed) {
		s.Failed = make([]FailedWork, 1)
	}
	if has(jobstate.TraitFailing) {
		s.Last = &Result{Outcome: Failed}
	}
	if has(jobstate.TraitWaiting) {
		s.Waiting = 1
	}
	if has(jobstate.TraitRetrying) {
		s.Retrying = make([]RetryStatus, 1)
	}
	if has(jobstate.TraitBackfilling) {
		s.Backfill = &BackfillStatus{}
	}
	if has(jobstate.TraitBehind) && !s.Paused {
		s.Behind = jobstate.OverdueAfter
	}
	return s
}

// isServed reports whether a lane's jobs are meant to start when they are due.
func isServed(state *jobstate.State, lane jobstate.Lane, now time.Time) bool {
	return lane.Kind == jobstate.Live && state.HasTask(lane.Task) && !state.IsPaused(lane, now)
}

// queueOf returns the [GroupStatus.Name] in which a task's due jobs wait for room, or "".
func queueOf(state *jobstate.State, task string) string {
	if state.BusyGroups[task] == "" && state.BusyTasks[task] > 0 {
		return queueOfTask(task)
	}
	return state.BusyGroups[task]
}

// laneWakes is what a reader has counted in a lane that is served.
type laneWakes struct {
	// late counts the jobs that wait in the task's queue or, if it has none, are overdue. The first is due since lateSince.
	late      int
	lateSince time.Time
	next      resting.Wake
}

func (c *roleClient) countWakes(ctx context.Context, state *jobstate.State, now time.Time) (map[jobstate.Lane]*laneWakes, error) {
	var (
		lanes  []jobstate.Lane
		spans  []resting.Span
		byLane = map[jobstate.Lane]*laneWakes{}
	)
	for _, shelved := range state.Outside() {
		lane := shelved.Lane
		if byLane[lane] != nil || !isServed(state, lane, now) {
			continue
		}
		lateBy := now
		if queueOf(state, lane.Task) == "" {
			lateBy = now.Add(-jobstate.OverdueAfter)
		}
		late := resting.Span{After: state.Start(lane), Until: jobstate.TimeOf(lateBy), Limit: maxCountedWakes}
		coming := resting.Span{After: resting.Wake{Lane: lane.Name(), At: jobstate.TimeOf(now)}, Until: resting.Never, Limit: 1}
		lanes, spans, byLane[lane] = append(lanes, lane), append(spans, late, coming), &laneWakes{}
	}
	if len(spans) == 0 {
		return nil, nil
	}
	backlogs, err := c.store.CountWakes(ctx, spans)
	if err != nil {
		return nil, err
	}
	for i, lane := range lanes {
		late, coming := backlogs[2*i], backlogs[2*i+1]
		*byLane[lane] = laneWakes{late: late.Count, lateSince: time.UnixMilli(int64(late.First.At)).UTC(), next: coming.First}
	}
	return byLane, nil
}

// addOmitted completes a role's status with the jobs that lie outside the state.
func (c *roleClient) addOmitted(ctx context.Context, status *Status, state *jobstate.State) error {
	now := c.backend.Clock.Now()
	wakes, err := c.countWakes(ctx, state, now)
	if err != nil {
		return err
	}
	for _, shelved := range state.Outside() {
		if n := len(status.Omitted); n == 0 || status.Omitted[n-1].Task != shelved.Task {
			ticks := state.TicksOf(shelved.Task)
			status.Omitted = append(status.Omitted, OmittedJobs{
				Role: c.backend.Role, Task: shelved.Task, Counts: []JobCount{}, DroppedTicks: ticks.Dropped, Ticks: ticks.All,
			})
		}
		if !shelved.Has(jobstate.TraitSpent) {
			status.addShelf(state, shelved, cmp.Or(wakes[shelved.Lane], &laneWakes{}), now)
		}
	}
	return nil
}

// addShelf counts a shelf's jobs in the last of Omitted, and in their queue. It takes those that it counts as late from wakes.
func (s *Status) addShelf(state *jobstate.State, shelved jobstate.Shelved, wakes *laneWakes, now time.Time) {
	omitted, queue := &s.Omitted[len(s.Omitted)-1], queueOf(state, shelved.Task)
	idle := standIn(state, shelved, now)
	running, late := *idle, *idle
	running.Running = make([]RunStatus, 1)
	late.QueuedIn, late.Overdue = queue, queue == ""

	if queue != "" { // a job that runs has a wake that has passed
		wakes.late = max(wakes.late-shelved.Running, 0)
	}
	lateJobs := 0
	if !idle.Paused && !idle.Disabled && (idle.Waiting > 0 || !shelved.Has(jobstate.TraitGone)) {
		lateJobs = min(wakes.late, shelved.Jobs-shelved.Running)
		wakes.late -= lateJobs
	}
	runs := JobCount{FailedRuns: shelved.FailedRuns, RetryingRuns: shelved.RetryingRuns, FailedAttempts: jobstate.FailedAttemptsOf(shelved.Class)}
	add := func(jobs int, standIn *JobStatus) {
		if jobs > 0 {
			runs.Jobs, runs.States = jobs, standIn.States()
			omitted.Counts, runs = append(omitted.Counts, runs), JobCount{FailedAttempts: runs.FailedAttempts}
		}
	}
	add(shelved.Jobs-shelved.Running-lateJobs, idle)
	add(shelved.Running, &running)
	add(lateJobs, &late)

	if next := time.UnixMilli(int64(wakes.next.At)).UTC(); wakes.next.Name != "" && (omitted.NextJob == "" || next.Before(omitted.Next)) {
		omitted.NextJob, omitted.Next = wakes.next.Name, next
	}
	group := state.GroupOf(shelved.Task)
	for i := range s.Groups {
		g := &s.Groups[i]
		if g.Task == shelved.Task || g.Name == group {
			g.Running += shelved.Running
		}
		if g.Name == queue && lateJobs > 0 {
			g.addQueued(lateJobs, wakes.lateSince)
		}
	}
}

// countIn adds the jobs to counts, which follows the order of jobStates.
func (o *OmittedJobs) countIn(counts []int) {
	for _, count := range o.Counts {
		for i, state := range jobStates {
			if slices.Contains(count.States, state.word) {
				counts[i] += count.Jobs
			}
		}
	}
}
