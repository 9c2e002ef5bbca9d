package scheduler

import (
	"context"
	"slices"
	"time"
)

// This file has the reads that the status page needs beyond [Control.Status].

const (
	// manyEntries is how many entries are still quick to read.
	manyEntries = 2000
	// firstEntries is how many are read of more than that.
	firstEntries = 200
)

// FirstJobs is a quick stand-in for [Control.Status] in a main role with so many jobs that a read
// of all is slow: it has only the first jobs by name. It returns nil if a read of all is quick.
func (c *Control) FirstJobs(ctx context.Context) (*Status, error) { return c.main().firstJobs(ctx) }

func (c *roleClient) firstJobs(ctx context.Context) (*Status, error) {
	names, err := c.store.FirstNames(ctx, manyEntries+1)
	if err != nil || len(names) <= manyEntries {
		return nil, err
	}
	contents, err := c.store.Get(ctx, names[:firstEntries])
	if err != nil {
		return nil, err
	}
	role, err := c.role(ctx, contents.Ledger)
	if err != nil {
		return nil, err
	}
	// A job whose upstream job was not read would seem to have lost it.
	jobs := slices.DeleteFunc(c.jobStatuses(contents), func(job JobStatus) bool { return contents.State.Jobs[job.Name].LacksUpstream() })
	return &Status{Roles: []RoleStatus{role}, Jobs: jobs, Pauses: c.pauseStatuses(contents.State)}, nil
}

// JobDetail is a [JobStatus] with what is too large for a list of all jobs.
type JobDetail struct {
	JobStatus
	// Checkpoints has those of the runs that are going or are to be resumed.
	Checkpoints []SavedCheckpoint
	// FollowUps has the ticks of the upstream job's successes for which this job has yet to run.
	// Of those that a pause has gathered in a row, it has the first and the last.
	FollowUps []time.Time
	// Spec is nil unless this is a stored job whose schedule this process can read.
	Spec *Spec
}

// SavedCheckpoint is the last [Checkpoint] that a run has saved.
type SavedCheckpoint struct {
	// ID is the run's.
	ID    string    `json:"id"`
	Saved time.Time `json:"saved"`
	Data  []byte    `json:"data"`
}

// JobDetail is [Control.JobStatus] with the job's checkpoints, follow-ups and spec.
func (c *Control) JobDetail(ctx context.Context, job string) (JobDetail, error) {
	holder, err := c.clientForJob(ctx, job)
	if err != nil {
		return JobDetail{}, err
	}
	status, entry, err := holder.jobStatus(ctx, job)
	if err != nil {
		return JobDetail{}, err
	}
	detail := JobDetail{JobStatus: status}
	for _, claim := range entry.Owed {
		if len(claim.Checkpoint) > 0 {
			detail.Checkpoints = append(detail.Checkpoints, SavedCheckpoint{claim.RunID(job), claim.CheckpointedAt, claim.Checkpoint})
		}
	}
	detail.FollowUps = entry.FollowUpTicks()
	if entry.Stored != nil {
		if spec, err := entry.Stored.Spec.Decode(job); err == nil {
			spec.Role = holder.label
			detail.Spec = &spec
		}
	}
	return detail, nil
}
