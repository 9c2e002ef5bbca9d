package scheduler

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/leadcron/leadcron/internal/traceparent"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/remote"
)

// This file is how a run follows work that goes on outside the process.

// followRemote sees the run's attempts through, or detaches the run when the term ends.
func (r *run) followRemote() error {
	rn, result := r.runner, &r.result
	ctx := checkedContext{rn.claimCtx, rn.runCtx}
	result.Attempt = max(r.Attempt, 1)
	if r.Adopted {
		result.Started = r.Began()
	}
	attempt := r.newAttempt(r.Target)
	attempt.Adopted, attempt.Place = r.Adopted, r.Place
	for {
		err := r.followAttempt(ctx, attempt)
		attempt.SetObstacle("")
		if errors.Is(err, remote.ErrLeft) {
			return r.detach()
		}
		result.Outcome = outcomeOfRemote(err)
		r.endAttemptSpan(err)
		if !r.mayRetry(err) {
			return err
		}
		if !r.waitForRetry(err) {
			result.Outcome = r.outcomeOfCancellation()
			if result.Outcome == Cancelled {
				return err
			}
			return r.detach()
		}
		// The next leader must know of the attempt before its work can exist.
		result.Attempt++
		target := remote.TargetOf(r.job.Remote)
		if r.save(ctx, jobstate.Progress{Attempt: result.Attempt, Target: target}) != nil {
			return r.detach()
		}
		attempt = r.newAttempt(target)
	}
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
	return r.callAttempt(&r.ctx, func(ctx context.Context, run Run) error {
		attempt.Environ = append(run.Environ(), traceparent.Environ(ctx)...)
		err := r.job.Remote.Follow(term, attempt)
		left.Store(errors.Is(err, remote.ErrLeft))
		return err
	})
}

func (r *run) newAttempt(target string) *remote.Attempt {
	run := r.describe()
	return &remote.Attempt{
		Term: r.runner.remote, Job: run.Job, Task: run.Task, RunID: run.ID, Number: run.Attempt, Output: &r.output,
		Timeout: r.job.Timeout, Cancelled: r.endRemote, ClaimedAt: r.Began(), Target: target,
		SaveTarget: func(ctx context.Context, target string) error {
			return r.save(ctx, jobstate.Progress{Attempt: run.Attempt, Target: target})
		},
		SavePlace: func(ctx context.Context, place string) error {
			return r.save(ctx, jobstate.Progress{Attempt: run.Attempt, Place: place})
		},
		SetObstacle: func(reason string) { r.obstacle.Store(new(r.runner.secrets.Mask(reason))) },
	}
}

// detach ends the run in this process, with no result.
func (r *run) detach() error {
	r.detached, r.result.Attempt = true, 0
	r.log().Info("run is left to the next leader")
	return nil
}

func outcomeOfRemote(err error) Outcome {
	switch {
	case err == nil:
		return Succeeded
	case errors.Is(err, remote.ErrTimedOut):
		return TimedOut
	case errors.Is(err, remote.ErrCancelled):
		return Cancelled
	case errors.Is(err, remote.ErrDeleted):
		return Interrupted
	}
	return Failed
}

// attendRemote comes before each plan of a job with remote work. So the ledger's
// origin is stored no later than the first claim for such work.
func (l *termLoop) attendRemote(s *slot) {
	if l.state.Origin == "" {
		l.state.SetOrigin(rand.Text())
	}
	l.remote.SetOrigin(l.state.Origin)
	if l.mayRunHere(s) {
		s.job.Remote.Attend(l.remote)
	}
}

// noteOpenRuns tells remote actions of the claims in a state that was just read.
func (l *termLoop) noteOpenRuns() {
	for name, j := range l.state.Jobs {
		for _, claim := range j.Claims {
			if claim.Remote {
				l.remote.Open(claim.RunID(name))
			}
		}
	}
}

// noteClosedRuns tells remote actions of the results in an acknowledged write.
func (l *termLoop) noteClosedRuns(settled []*run, decided []jobstate.Result) {
	if l.remote == nil {
		return
	}
	for _, r := range settled {
		// A run of an earlier term may have been adopted since.
		if r.Remote && r.called() && r.wasSettled {
			l.remote.Close(r.result.ID)
		}
	}
	for i := range decided {
		if decided[i].GivenUp {
			l.remote.Close(decided[i].ID)
		}
	}
}
