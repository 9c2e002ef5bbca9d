package runner

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/leadcron/leadcron/internal/traceparent"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/remote"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file is how a run follows work that goes on outside the process.

// followRemote sees the attempt through, or detaches the run when the term ends.
func (r *run) followRemote() error {
	rn, result := r.runner, &r.result
	result.Attempt = r.Attempt()
	if r.Adopted {
		result.Started = r.Began()
	}
	attempt := r.newAttempt()
	err := r.followAttempt(checkedContext{rn.term.Claiming, rn.ctx}, attempt)
	attempt.SetObstacle("")
	if errors.Is(err, remote.ErrLeft) {
		return r.detach()
	}
	result.Outcome = outcomeOfRemote(err)
	return err
}

// followAttempt follows one attempt inside the middleware. That cannot change the context
// in which the work is followed, or hide that the work was left to the next leader.
func (r *run) followAttempt(term context.Context, attempt *remote.Attempt) (err error) {
	var left atomic.Bool
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
			r.reportPanic(err)
		}
		if left.Load() {
			err = remote.ErrLeft
		}
	}()
	return r.callAttempt(&r.ctx, func(ctx context.Context, run jobtype.Run) error {
		attempt.Environ = append(run.Environ(), traceparent.Environ(ctx)...)
		err := r.Job.Remote.Follow(term, attempt)
		left.Store(errors.Is(err, remote.ErrLeft))
		return err
	})
}

func (r *run) newAttempt() *remote.Attempt {
	run := r.describe()
	return &remote.Attempt{
		Term: r.runner.term.Remote, Job: run.Job, Task: run.Task, RunID: run.ID, Number: run.Attempt, Output: &r.output,
		Timeout: r.Job.Timeout, Cancelled: r.endRemote, ClaimedAt: r.Began(), Target: r.Target, Adopted: r.Adopted, Place: r.Place,
		SaveTarget: func(ctx context.Context, target string) error {
			return r.save(ctx, jobstate.Progress{Target: target})
		},
		SavePlace: func(ctx context.Context, place string) error {
			return r.save(ctx, jobstate.Progress{Place: place})
		},
		SetObstacle: func(reason string) { r.obstacle.Store(new(r.runner.secrets.Mask(reason))) },
	}
}

// detach ends the run in this process, with no result.
func (r *run) detach() error {
	r.end.Detached, r.result.Attempt = true, 0
	r.log().Info("run is left to the next leader")
	return nil
}

func outcomeOfRemote(err error) jobtype.Outcome {
	switch {
	case err == nil:
		return jobtype.Succeeded
	case errors.Is(err, remote.ErrTimedOut):
		return jobtype.TimedOut
	case errors.Is(err, remote.ErrCancelled):
		return jobtype.Cancelled
	case errors.Is(err, remote.ErrDeleted):
		return jobtype.Interrupted
	}
	return jobtype.Failed
}
