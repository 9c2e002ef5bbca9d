package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/mailbox"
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

// PauseAll pauses each job that is not paused yet, stored ones included. It returns
// how many it has paused, also with an error, and is safe to repeat. For a job that is
// between two roles the error is [ErrRefused].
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
		if err == nil && len(before.State.Jobs) > 0 {
			_, err = client.send(ctx, r)
		}
		return before, err
	}, nil)
	for _, reply := range replies {
		if reply.err == nil {
			changed += reply.value.State.CountChanges(r)
		}
	}
	if joinErrors(replies) == nil && c.hasSeveralRoles() { // a job may have changed its role meanwhile
		replies = askEach(ctx, c, func(client *roleClient, ctx context.Context) (mailbox.View, error) { return client.store.Get(ctx, nil) }, nil)
	}
	if err := joinErrors(replies); err != nil {
		return changed, err
	}
	// owned names the jobs that some role owns and has changed, and moving those that may have been left out.
	owned, moving := map[string]bool{}, map[string]bool{}
	for _, reply := range replies {
		for name, entry := range reply.value.State.Jobs {
			isOwner := entry.Stage() == jobstate.Owned
			mayHaveMoved := c.hasSeveralRoles() && entry.Stored == nil && !entry.Unknown() && r.Changes(entry)
			switch {
			case entry.Gone():
			case isOwner && !mayHaveMoved:
				owned[name] = true
			case !entry.Unknown() && (!entry.Elsewhere() || slices.Contains(c.Roles(), entry.Move.To)) && r.Changes(entry):
				moving[name] = true
			}
		}
	}
	maps.DeleteFunc(moving, func(name string, _ bool) bool { return owned[name] })
	if len(moving) > 0 {
		names := jobstate.Clip(fmt.Sprintf("%q", slices.Sorted(maps.Keys(moving))), jobstate.MaxErrorText)
		return changed, fmt.Errorf("%w: the jobs %s are between two roles, and were left out: repeat this once they have arrived", ErrRefused, names)
	}
	return changed, nil
}
