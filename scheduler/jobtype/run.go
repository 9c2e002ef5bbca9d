package jobtype

import (
	"context"
	"strconv"
	"time"
)

// Run describes one attempt at one tick.
type Run struct {
	// Job is the job's name.
	Job string
	// Tick is when the run was due, in UTC. For a triggered run it is the time
	// of the request.
	Tick time.Time
	// ID is the same for every attempt and rerun of a tick, on every replica.
	// Use it as an idempotency key.
	ID string
	// Attempt counts from 1, and rises with each retry.
	Attempt int
	// Term only rises from one leader to the next. Use it as a fencing token.
	// It is 0 for a job that runs on every replica.
	Term uint64
	// Identity names this replica.
	Identity string
	// Triggered says that someone asked for the run, not the schedule.
	Triggered bool
	// Task and Payload are those of a stored job or a notification, and otherwise empty.
	Task, Payload string
}

// Environ returns the run as the LEADCRON_ variables that a command gets, each as NAME=value.
// It is for a job that starts a process of its own. The checkpoint's file and the trace are not among them.
func (r Run) Environ() []string {
	variables := []string{
		"LEADCRON_JOB=" + r.Job,
		"LEADCRON_TICK=" + r.Tick.UTC().Format(time.RFC3339Nano),
		"LEADCRON_RUN_ID=" + r.ID,
		"LEADCRON_ATTEMPT=" + strconv.Itoa(r.Attempt),
		"LEADCRON_TERM=" + strconv.FormatUint(r.Term, 10),
		"LEADCRON_IDENTITY=" + r.Identity,
	}
	if r.Task != "" {
		variables = append(variables, "LEADCRON_TASK="+r.Task, "LEADCRON_PAYLOAD="+r.Payload)
	}
	return variables
}

// Func is what a job does in one attempt.
type Func = func(context.Context, Run) error

// Middleware wraps every attempt of every job and task, within the attempt's timeout and span.
// It is called for each attempt, from many goroutines. What its Func returns is the attempt's
// error, and a panic in it fails the attempt.
//
// For a Kubernetes Job, next creates or adopts the Job and waits for it, and does not heed
// the end of its context. If the term ends first, next returns an error and the run is left
// to the next leader, whose middleware sees the same attempt.
type Middleware func(next Func) Func
