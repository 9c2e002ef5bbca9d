package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file has the requests with which an operator repairs what has gone wrong.

// BackfillStatus is how far a backfill has got.
type BackfillStatus struct {
	// ID is for [Control.Cancel]. What follows its "~" also ends the ID of each of its runs.
	ID string `json:"id"`
	// First and Last are its ticks at either end.
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	// Total counts its ticks, Done those that have a result, and Failed those of them that did not succeed.
	Total  int  `json:"total"`
	Done   int  `json:"done"`
	Failed int  `json:"failed"`
	Ended  bool `json:"ended"`
	// Stopped says why it leaves out the rest of its ticks, or is empty.
	Stopped string `json:"stopped,omitempty"`
}

func exportBackfill(job string, b *jobstate.Backfill, ended bool) BackfillStatus {
	return BackfillStatus{ID: b.ID(job), First: b.First, Last: b.Last, Total: b.Total, Done: b.Done, Failed: b.Failed, Ended: ended, Stopped: b.Stopped}
}

// Backfill runs the job's ticks from one time to another, both included, as far as they
// have passed and its calendars and bounds allow them. It returns once that is recorded;
// [Control.JobStatus] shows the progress.
//
// The ticks run one at a time, oldest first and after live ones, as triggered runs. One that
// fails does not stop the rest. The backfill survives a failover, and waits during a pause.
// A job can have one backfill at a time, of up to 10,000 ticks.
func (c *Control) Backfill(ctx context.Context, job string, from, to time.Time) (BackfillStatus, error) {
	if err := cmp.Or(checkTime("the start", from), checkTime("the end", to)); err != nil {
		return BackfillStatus{}, err
	}
	if to.Before(from) {
		return BackfillStatus{}, fmt.Errorf("%w: the range ends before it begins", ErrBadRequest)
	}
	r := c.newRequest(jobstate.RequestBackfill, job)
	r.From, r.To = from.UTC(), to.UTC()
	answer, err := c.send(ctx, r)
	if err != nil {
		return BackfillStatus{}, err
	}
	return exportBackfill(job, answer.Backfill, false), nil
}

func checkTime(what string, t time.Time) error {
	if year := t.UTC().Year(); year < 1970 || year > 9999 {
		return fmt.Errorf("%w: %s, %s, is not between the years 1970 and 9999", ErrBadRequest, what, t.Format(time.RFC3339))
	}
	return nil
}

// Cancellation says what [Control.Cancel] has found.
type Cancellation struct {
	// Runs counts the runs that were going or waiting.
	Runs int `json:"runs"`
	// Backfill is the ID of one that was stopped, or empty.
	Backfill string `json:"backfill,omitempty"`
}

// Cancel ends the job's run, waiting trigger or backfill with the given ID, or for an empty
// one all of them. It does not wait. A run that then returns an error is [Cancelled], and is
// neither retried nor started again. If there is nothing to cancel, the error is [ErrRefused].
func (c *Control) Cancel(ctx context.Context, job, id string) (Cancellation, error) {
	const longestID = 256
	if id != "" && (jobstate.JobOfRunID(id) != job || len(id) > longestID) {
		return Cancellation{}, fmt.Errorf("%w: %.160q is not the ID of a run of job %.80q", ErrBadRequest, id, job)
	}
	r := c.newRequest(jobstate.RequestCancel, job)
	r.RunID = id
	answer, err := c.send(ctx, r)
	found := Cancellation{Runs: answer.Cancelled}
	if answer.Backfill != nil {
		found.Backfill = answer.Backfill.ID(job)
	}
	return found, err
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

// PauseWith is [Control.Pause] with options. They replace those of an earlier pause.
func (c *Control) PauseWith(ctx context.Context, job string, o PauseOptions) error {
	r := c.newRequest(jobstate.RequestPause, job)
	if err := o.check(r.At); err != nil {
		return err
	}
	r.Pause = jobstate.PauseNote{Until: o.Until.UTC().Truncate(time.Millisecond), Reason: o.Reason}
	_, err := c.send(ctx, r)
	return err
}

// PauseAll pauses each job that is not paused yet, stored ones included. It returns
// how many it has paused, also with an error, and is safe to repeat. For a job that is
// between two roles the error is [ErrRefused].
func (c *Control) PauseAll(ctx context.Context, o PauseOptions) (paused int, _ error) {
	now := c.main().store.Clock.Now()
	if err := o.check(now); err != nil {
		return 0, err
	}
	needsPause := func(j *jobstate.JobState) bool { return !j.StaysPaused(now) }
	return c.changeAll(ctx, needsPause, func(ctx context.Context, role *Control, job string) error { return role.PauseWith(ctx, job, o) })
}

// ResumeAll resumes each job that is paused, whoever paused it, but none that waits for a
// removed role. It is otherwise like [Control.PauseAll].
func (c *Control) ResumeAll(ctx context.Context) (resumed int, _ error) {
	return c.changeAll(ctx, (*jobstate.JobState).PausedByOperator, func(ctx context.Context, role *Control, job string) error { return role.Resume(ctx, job) })
}

// changeAll calls change for the jobs that need it, in the role that owns each.
// One job's or one role's error does not spare the others.
func (c *Control) changeAll(ctx context.Context, needsChange func(*jobstate.JobState) bool, change func(_ context.Context, role *Control, job string) error) (int, error) {
	var (
		mu      sync.Mutex
		changed int
		// owned names the jobs that some role owns, and moving those that a role has given up or waits for.
		owned, moving = map[string]bool{}, map[string]bool{}
	)
	changeJob := func(role *Control, ctx context.Context, name string, entry *jobstate.JobState) (err error) {
		isOwner := entry.Stage() == jobstate.Owned
		mustChange := isOwner && needsChange(entry)
		if mustChange {
			err = change(ctx, role, name)
		}
		mu.Lock()
		defer mu.Unlock()
		switch {
		case errors.Is(err, ErrUnknownJob): // a one-off has run meanwhile, or the job has left the role
			moving[name] = moving[name] || c.hasSeveralRoles() && entry.Stored == nil && !entry.Unknown()
			return nil
		case isOwner:
			owned[name] = true
		case !entry.Unknown() && (!entry.Elsewhere() || slices.Contains(c.Roles(), entry.Move.To)):
			moving[name] = moving[name] || needsChange(entry)
		}
		if mustChange && err == nil {
			changed++
		}
		return err
	}
	replies := askEach(ctx, c, func(client *roleClient, ctx context.Context) (none struct{}, _ error) {
		role := c.withClients(client)
		contents, err := client.load(ctx)
		if err != nil {
			return none, err
		}
		// Requests that are made at the same time share their writes.
		var requests errgroup.Group
		requests.SetLimit(backend.MaxLetters / 4)
		for name, entry := range contents.State.Jobs {
			if !entry.Gone() {
				requests.Go(func() error { return changeJob(role, ctx, name, entry) })
			}
		}
		return none, requests.Wait()
	}, nil)
	if err := joinErrors(replies); err != nil {
		return changed, err
	}
	maps.DeleteFunc(moving, func(name string, isMoving bool) bool { return !isMoving || owned[name] })
	if len(moving) > 0 {
		names := jobstate.Clip(fmt.Sprintf("%q", slices.Sorted(maps.Keys(moving))), jobstate.MaxErrorText)
		return changed, fmt.Errorf("%w: the jobs %s are between two roles, and were left out: repeat this once they have arrived", ErrRefused, names)
	}
	return changed, nil
}
