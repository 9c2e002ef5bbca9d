package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"time"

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

// Cancel ends the job's run or backfill with the given ID, or for an empty one all that are going or
// waiting. It does not wait. A run that then returns an error is [Cancelled], and is neither retried nor
// started again. The ID of failed work discards that. If there is nothing to cancel, the error is [ErrRefused].
func (c *Control) Cancel(ctx context.Context, job, id string) (Cancellation, error) {
	if err := checkRunID(job, id); err != nil {
		return Cancellation{}, err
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

// checkRunID passes an empty ID.
func checkRunID(job, id string) error {
	const longestID = 256
	if id != "" && (jobstate.JobOfRunID(id) != job || len(id) > longestID) {
		return fmt.Errorf("%w: %.160q is not the ID of a run of job %.80q", ErrBadRequest, id, job)
	}
	return nil
}

// Retry starts failed work again, with the same ID, tick and payload, and with all of the job's retries
// before it. A [Where.Run] may also be one that waits for a retry, which is then due at once. Retry
// does not wait for the runs. It returns how many they are, also with an error.
//
// For a named job or run that has nothing to retry, the error is [ErrRefused]. A selector passes over such jobs.
func (c *Control) Retry(ctx context.Context, w Where) (runs int, _ error) {
	if err := w.check(); err != nil {
		return 0, err
	}
	done, err := c.sendWhere(ctx, w, c.newRequest(jobstate.RequestRetry, jobstate.EveryJob))
	return done.retried, err
}

// Discard drops failed work for good, and leaves the runs that are going or waiting. It is otherwise like [Control.Retry].
func (c *Control) Discard(ctx context.Context, w Where) (runs int, _ error) {
	if err := w.check(); err != nil {
		return 0, err
	}
	r := c.newRequest(jobstate.RequestCancel, jobstate.EveryJob)
	r.Failed = true
	done, err := c.sendWhere(ctx, w, r)
	return done.cancelled, err
}
