package scheduler

import (
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file describes what a job is owed, and what holds that back.

// RunStatus is a run that is claimed and has no result yet.
type RunStatus struct {
	ID        string    `json:"id"`
	Tick      time.Time `json:"tick"`
	Triggered bool      `json:"triggered,omitempty"`
	// Term and Identity name its leader. They are empty while a Kubernetes Job waits to be adopted.
	Term     uint64 `json:"term"`
	Identity string `json:"identity,omitempty"`
	// Started is when that leader claimed it, and FirstStarted when the first one did.
	Started      time.Time `json:"started"`
	FirstStarted time.Time `json:"firstStarted"`
	// Attempt counts from 1. LastError is that of the attempt before.
	Attempt   int    `json:"attempt,omitempty"`
	LastError string `json:"lastError,omitempty"`
	// Reruns is how often it has been started again. Crashes is how many of those
	// times count toward [Job.MaxReruns].
	Reruns  int `json:"reruns,omitempty"`
	Crashes int `json:"crashes,omitempty"`
	// Checkpointed is when it last saved a checkpoint.
	Checkpointed time.Time `json:"checkpointed,omitzero"`
	// Cancelled says that an operator has cancelled it.
	Cancelled bool `json:"cancelled,omitempty"`
}

// RetryStatus is a run that waits for a retry.
type RetryStatus struct {
	ID   string    `json:"id"`
	Tick time.Time `json:"tick"`
	// Attempt is the one that has failed with Error, and Next is when the next may start.
	Attempt int       `json:"attempt"`
	Error   string    `json:"error,omitempty"`
	Next    time.Time `json:"next"`
}

// FailedWork is a run that did not succeed and is kept, or several such runs of ticks in a row.
type FailedWork struct {
	// ID and Tick are those of the first of Count runs, and LastTick is that of the last.
	ID       string    `json:"id"`
	Tick     time.Time `json:"tick"`
	LastTick time.Time `json:"lastTick"`
	Count    int64     `json:"count"`
	// Outcome, Error and Attempt are those of the last, which ended at Ended. Only a job's newest few keep their Error.
	Outcome Outcome   `json:"outcome"`
	Error   string    `json:"error,omitempty"`
	Attempt int       `json:"attempt,omitempty"`
	Ended   time.Time `json:"ended"`
	// Payload is nil unless the job's own has been replaced since.
	Payload *string `json:"payload,omitempty"`
}

func (s *JobStatus) describePause(j *jobstate.JobState, now time.Time) {
	pause, wide, paused := j.PausedBy(now)
	s.Paused, s.PausedUntil, s.PauseReason = paused, pause.Until, pause.Reason
	switch {
	case wide == nil:
	case wide.Task == "":
		s.PausedWith = "all"
	default:
		s.PausedWith = "task"
	}
}

// describeOwed adds an item of the job's queue. identity is that of the leader that made the ledger's claims.
func (s *JobStatus) describeOwed(o *jobstate.Owed, identity string) {
	switch {
	case o.Going():
		s.Running = append(s.Running, runStatus(s.Name, o, identity))
	case !o.Active():
		s.Failed = append(s.Failed, failedWork(s.Name, o))
	case o.WaitsForRetry():
		s.Waiting++
		s.Retrying = append(s.Retrying, RetryStatus{ID: o.RunID(s.Name), Tick: o.Tick, Attempt: o.Failures, Error: o.Failure.Error, Next: o.From})
	case o.Source != jobstate.FromBackfill:
		s.Waiting += int(o.Count())
	}
}

func runStatus(job string, o *jobstate.Owed, identity string) RunStatus {
	run := RunStatus{
		ID: o.RunID(job), Tick: o.Tick, Triggered: o.Triggered(), Term: o.Term,
		Started: o.ClaimedAt, FirstStarted: o.Began(), Attempt: o.Attempt(),
		Reruns: o.Restarts, Crashes: o.Reruns, Checkpointed: o.CheckpointedAt, Cancelled: o.Cancelled,
	}
	if o.State == jobstate.Running {
		run.Identity = identity
	}
	if o.Failure != nil {
		run.LastError = o.Failure.Error
	}
	return run
}

func failedWork(job string, o *jobstate.Owed) FailedWork {
	work := FailedWork{
		ID: o.RunID(job), Tick: o.Tick, LastTick: o.LastTick(), Count: o.Count(),
		Outcome: o.Failure.Outcome, Error: o.Failure.Error, Attempt: o.Failures, Ended: o.Failure.At,
	}
	if o.Work != nil {
		work.Payload = new(o.Work.Payload)
	}
	return work
}

// FailedRuns counts the runs of the job's failed work.
func (s *JobStatus) FailedRuns() (n int64) {
	for _, work := range s.Failed {
		n += work.Count
	}
	return n
}

// FailedAttempts is the highest number of attempts that have failed in a run that is going or waits for a retry.
func (s *JobStatus) FailedAttempts() (most int) {
	for _, run := range s.Running {
		most = max(most, run.Attempt-1)
	}
	for _, retry := range s.Retrying {
		most = max(most, retry.Attempt)
	}
	return most
}
