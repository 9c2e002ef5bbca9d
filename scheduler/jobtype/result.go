package jobtype

import "time"

// Outcome is how a tick or a trigger ended.
type Outcome string

// The outcomes.
const (
	Succeeded   Outcome = "succeeded"
	Failed      Outcome = "failed"
	TimedOut    Outcome = "timed-out"
	Cancelled   Outcome = "cancelled"   // replaced by a later run
	Interrupted Outcome = "interrupted" // cut off by a crash or by the end of its term
	Skipped     Outcome = "skipped"
)

// IsFailure reports whether a run has failed, timed out or was interrupted.
func (o Outcome) IsFailure() bool { return o == Failed || o == TimedOut || o == Interrupted }

// Result says what became of one run, or of a stretch of skipped ticks. A tick
// that is rerun has a Result for each interruption, and then a last one, all with one ID.
type Result struct {
	Job string `json:"job,omitempty"`
	// Role is empty in a service with one role, and for a job that runs on every replica.
	Role string `json:"role,omitempty"`
	// Task is that of a stored job or a notification.
	Task string `json:"task,omitempty"`
	// Tick is the run's, or the first of the stretch.
	Tick time.Time `json:"tick"`
	// ID is [Run.ID]. Skipped ticks have none.
	ID        string  `json:"id,omitempty"`
	Triggered bool    `json:"triggered,omitempty"`
	Outcome   Outcome `json:"outcome,omitempty"`
	// Final is false if the run is to start again. The first release did not
	// record that, so all of its results read as final.
	Final bool `json:"final"`
	// RetryAt is zero unless a retry follows, which may start at that time.
	RetryAt time.Time `json:"retryAt,omitzero"`

	// Identity and Term name the leader that ran or skipped it. Term is 0 for
	// a job that runs on every replica.
	Identity string `json:"identity"`
	Term     uint64 `json:"term"`

	// Started and Duration are those of the attempt. One that its leader did not
	// live to report has no Duration, and its Started is the time of its claim.
	Started  time.Time     `json:"started,omitzero"`
	Duration time.Duration `json:"durationNanos,omitempty"`
	Attempt  int           `json:"attempt,omitempty"`
	// Error is the attempt's. The middle of a long one is cut out.
	Error string `json:"error,omitempty"`

	// Reason is why Count ticks, from Tick to LastTick, were skipped: "calendar", "missed",
	// "catch-up-window", "overlap", "paused", "disabled", "schedule-changed", "renamed", "may-have-run" or
	// "foreign-leader". Later releases may add more. Ticks that are cancelled together also have a Count and a LastTick.
	Reason   string    `json:"reason,omitempty"`
	Count    int64     `json:"count,omitempty"`
	LastTick time.Time `json:"lastTick,omitzero"`
}

// Trouble is a fault that stops a job and yet gives no result.
type Trouble struct {
	Job string
	// Role is as in a [Result].
	Role string
	// Task is that of a stored job.
	Task string
	// Stuck says that a run has outlasted [Job.StuckAfter], or ignores its cancellation.
	Stuck bool
	// StuckReason says which, or what holds up the run's Kubernetes Job.
	StuckReason string
	// ScheduleError says how a custom schedule has failed. It is asked again each second.
	ScheduleError string
}
