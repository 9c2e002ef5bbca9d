package scheduler

import (
	"context"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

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
