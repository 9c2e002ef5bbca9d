package scheduler

import (
	"context"
	"time"
)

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
