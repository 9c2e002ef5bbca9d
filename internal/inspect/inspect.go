// Package inspect lets the HTTP API read what the status page shows and package
// scheduler does not export. That package sets the functions when it is loaded.
// Its types come above this package, so they are passed as any.
package inspect

import (
	"context"
	"time"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

var (
	// FirstJobs takes the *scheduler.Control of one role. If the role has so many rows that a read
	// of all is slow, it returns a scheduler.Status with only the first jobs by name. Otherwise it returns nil.
	FirstJobs func(ctx context.Context, control any) (status any, _ error)

	// ReadEntry takes the *scheduler.Control of one role, and the *scheduler.Scheduler
	// that has the calendars. It reads one job. For an unknown job, the Entry is empty.
	ReadEntry func(ctx context.Context, control, scheduler any, job string) (Entry, error)
)

// Entry is what the ledger has of a job, beyond its scheduler.JobStatus.
type Entry struct {
	// Checkpoints has those of the runs that are going or are to be resumed.
	Checkpoints []Checkpoint
	// FollowUps has the ticks of the upstream job's successes for which this job has yet to run.
	FollowUps []time.Time
	// Filter is that of a stored job. It is nil for any other, and if the Scheduler lacks one of its calendars.
	Filter *schedule.Filter
	// Zone is for that Filter, if the schedule's text names none. It may be nil.
	Zone *time.Location
}

// Checkpoint is the last that a run has saved.
type Checkpoint struct {
	RunID string
	Saved time.Time
	Data  []byte
}
