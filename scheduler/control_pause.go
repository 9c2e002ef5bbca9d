package scheduler

import (
	"context"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/mailbox"
)

// This file has the requests that pause and resume jobs.

// Pause keeps job's runs from starting, and holds those that it is owed. Once it has returned nil that
// holds, with or without a leader. A run that is going goes on, and a trigger still starts one.
func (c *Control) Pause(ctx context.Context, job string) error {
	return c.PauseWith(ctx, job, PauseOptions{})
}

// Resume ends each pause that holds the job, for this job alone. What it is owed runs. The
// recurring ticks of the pause are counted as skipped, unless the job is [AtLeastOnce].
func (c *Control) Resume(ctx context.Context, job string) error {
	_, err := c.send(ctx, c.newRequest(jobstate.RequestResume, job))
	return err
}

// Rewind is Resume, and also lowers a mark that a wrong clock has left in the
// future. Ticks that ran while the clock was wrong then run a second time.
func (c *Control) Rewind(ctx context.Context, job string) error {
	_, err := c.send(ctx, c.newRequest(jobstate.RequestRewind, job))
	return err
}

// PauseOptions adapt a pause.
type PauseOptions struct {
	// Until is when the job resumes by itself, or zero. A tick at that very time runs.
	Until time.Time
	// Reason is a text of up to 200 bytes for the status.
	Reason string
}

func (o PauseOptions) check(now time.Time) error {
	switch {
	case len(o.Reason) > jobstate.MaxPauseReason || !utf8.ValidString(o.Reason):
		return fmt.Errorf("%w: the reason must be UTF-8 text of up to %d bytes", ErrBadRequest, jobstate.MaxPauseReason)
	case o.Until.IsZero():
		return nil
	case !o.Until.After(now):
		return fmt.Errorf("%w: the end of the pause, %s, has passed", ErrBadRequest, o.Until.UTC().Format(time.RFC3339))
	}
	return checkTime("the end of the pause", o.Until)
}

func (o PauseOptions) note() jobstate.PauseNote {
	return jobstate.PauseNote{Until: o.Until.UTC().Truncate(time.Millisecond), Reason: o.Reason}
}

// PauseWith is [Control.Pause] with options. They replace those of an earlier pause.
func (c *Control) PauseWith(ctx context.Context, job string, o PauseOptions) error {
	r := c.newRequest(jobstate.RequestPause, job)
	if err := o.check(r.At); err != nil {
		return err
	}
	r.Pause = o.note()
	_, err := c.send(ctx, r)
	return err
}

// PauseAll pauses all jobs, stored ones and those that are added later included. It returns
// how many were not paused before, also with an error, and is safe to repeat.
func (c *Control) PauseAll(ctx context.Context, o PauseOptions) (paused int, _ error) {
	r := c.newRequest(jobstate.RequestPauseAll, jobstate.EveryJob)
	if err := o.check(r.At); err != nil {
		return 0, err
	}
	r.Pause = o.note()
	return c.changeAll(ctx, r)
}

// ResumeAll resumes each job that is paused, whoever paused it, but none that waits for a
// removed role. It is otherwise like [Control.PauseAll].
func (c *Control) ResumeAll(ctx context.Context) (resumed int, _ error) {
	return c.changeAll(ctx, c.newRequest(jobstate.RequestResumeAll, jobstate.EveryJob))
}

// changeAll sends a request for all jobs to each role. One role's error does not spare the others.
func (c *Control) changeAll(ctx context.Context, r jobstate.Request) (changed int, _ error) {
	replies := askEach(ctx, c, func(client *roleClient, ctx context.Context) (mailbox.View, error) {
		before, err := client.store.Get(ctx, nil)
		if err == nil {
			_, err = client.send(ctx, r)
		}
		return before, err
	}, nil)
	for _, reply := range replies {
		if reply.err == nil {
			changed += reply.value.State.CountChanges(r)
		}
	}
	return changed, joinErrors(replies)
}

// PauseWhere pauses the jobs that w picks, and returns how many those are, also with an error.
// A Task alone is one pause, as that of [Control.PauseAll] is: it also covers the jobs that are stored later.
func (c *Control) PauseWhere(ctx context.Context, w Where, o PauseOptions) (paused int, _ error) {
	r := c.newRequest(jobstate.RequestPause, jobstate.EveryJob)
	if err := o.check(r.At); err != nil {
		return 0, err
	}
	r.Pause = o.note()
	return c.changePauses(ctx, w, r, jobstate.RequestPauseAll)
}

// ResumeOptions adapt a resume.
type ResumeOptions struct {
	// CatchUp leaves the ticks of the pause to each job's catch-up policy, in place of skipping them.
	CatchUp bool
}

// ResumeWhere resumes the jobs that w picks, whichever pause holds them. It is otherwise like [Control.PauseWhere].
func (c *Control) ResumeWhere(ctx context.Context, w Where, o ResumeOptions) (resumed int, _ error) {
	r := c.newRequest(jobstate.RequestResume, jobstate.EveryJob)
	r.CatchUp = o.CatchUp
	return c.changePauses(ctx, w, r, jobstate.RequestResumeAll)
}

// changePauses sends r for each job, or one request of the wide kind if w is all jobs or all of a task's.
func (c *Control) changePauses(ctx context.Context, w Where, r jobstate.Request, wide jobstate.RequestKind) (changed int, _ error) {
	if err := w.checkWholeJobs(); err != nil {
		return 0, err
	}
	if w.Job != "" || w.needsNames() {
		done, err := c.sendWhere(ctx, w, r)
		return done.jobs, err
	}
	if err := c.checkTask(ctx, w.Task); err != nil {
		return 0, err
	}
	r.Kind, r.Task = wide, w.Task
	return c.changeAll(ctx, r)
}
