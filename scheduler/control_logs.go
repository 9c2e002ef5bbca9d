package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/budget"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/history"
)

// ErrUnknownRun is a run of which neither the ledger nor the history knows, or a job that has not run yet.
var ErrUnknownRun = errors.New("no such run")

const (
	// outputWait is how long Logs waits for the history's next write.
	outputWait = 2 * budget.HistoryPeriod
	// outputDelay is more than that write takes under any budget. Output that is later has been lost.
	outputDelay = time.Minute
	// recentResults is how many of a job's results are searched first.
	recentResults = 100
	// usualDelay is within how long of its tick a run most often starts.
	usualDelay = time.Hour
)

// Logs is the end of what a run printed: a command's two streams, the body of an HTTP
// reply, the log of a Kubernetes Job's pod, or the lines written to [Logger].
type Logs struct {
	Job string `json:"job"`
	// ID is [Run.ID].
	ID string `json:"id"`
	// Outcome is empty while the run is going, and until the history has its result.
	Outcome Outcome `json:"outcome,omitempty"`
	// Attempt and RetryAt are those of the run's latest [Result]. Kept says that it is failed work now.
	Attempt int       `json:"attempt,omitempty"`
	RetryAt time.Time `json:"retryAt,omitzero"`
	Kept    bool      `json:"kept,omitempty"`
	// Text is up to 16 KiB of UTF-8, from the latest attempt that printed any. It may hold secrets and control characters.
	Text string `json:"text"`
	// Truncated says that the beginning is missing.
	Truncated bool `json:"truncated,omitempty"`
	// Missing is empty unless Text is. It is then one of:
	//   - "none": the run printed nothing, its output is not to be kept, or its leader crashed.
	//   - "running": output is stored when the run ends.
	//   - "pending": the leader has not written it yet.
	//   - "dropped": it has made room for newer output.
	Missing string `json:"missing,omitempty"`
}

const (
	missingNone    = "none"
	missingRunning = "running"
	missingPending = "pending"
	missingDropped = "dropped"
)

// Logs returns the output of a run of job. An empty id stands for the last run that has ended.
// Output is kept for failed runs and for each job's latest, as far as the history has room.
// If a run has only just ended, Logs waits up to 10 s for its output to be written.
//
// The errors to expect are [ErrUnknownJob], [ErrUnknownRun] and, for an id that is not one of job, [ErrBadRequest].
func (c *Control) Logs(ctx context.Context, job, id string) (Logs, error) {
	if job == "" {
		return Logs{}, fmt.Errorf("%w: the job's name is empty", ErrBadRequest)
	}
	query := HistoryQuery{Job: job, Limit: recentResults}
	if id != "" {
		tick, ok := jobstate.TickOfRunID(id)
		if !ok || jobstate.JobOfRunID(id) != job {
			return Logs{}, fmt.Errorf("%w: %.160q is not the ID of a run of job %.80q, which has the form JOB@2030-01-01T06:00:00Z", ErrBadRequest, id, job)
		}
		query.Since = tick.Truncate(time.Microsecond)
	}
	result, found, err := c.findRun(ctx, query, id)
	if err != nil {
		return Logs{}, err
	}
	if !found {
		return c.logsWithoutResult(ctx, query, id)
	}
	return c.awaitLogs(ctx, result)
}

// findRun returns the newest result with the ID, or of any run if that is empty. However many
// results the job has, it reads only the newest, and those that came soon after query.Since.
func (c *Control) findRun(ctx context.Context, query HistoryQuery, id string) (_ jobstate.Result, found bool, _ error) {
	newest := query
	newest.Limit = maxHistoryPage
	queries := []HistoryQuery{query, newest}
	if id != "" {
		onTime, late := newest, newest
		onTime.Until, late.Until = query.Since.Add(time.Minute), query.Since.Add(usualDelay)
		queries = append(queries, onTime, late)
	}
	for _, query := range queries {
		page, next, err := c.historyPage(ctx, query)
		if err != nil {
			return jobstate.Result{}, false, err
		}
		for _, r := range page.Results {
			if r.Outcome != Skipped && (id == "" || r.ID == id) {
				return r, true, nil
			}
		}
		if sawAll := query.Until.IsZero() && next == ""; sawAll {
			break
		}
	}
	return jobstate.Result{}, false, nil
}

// logsWithoutResult is for a run that is going, whose result the history has yet to get, or whose output has outlasted its result.
func (c *Control) logsWithoutResult(ctx context.Context, query HistoryQuery, id string) (Logs, error) {
	job := query.Job
	holder, err := c.clientForJob(ctx, job)
	if err != nil {
		return Logs{}, err
	}
	contents, err := holder.store.Get(ctx, []string{job})
	if err != nil {
		return Logs{}, err
	}
	if entry := contents.State.Jobs[job]; entry != nil {
		for _, o := range slices.Backward(entry.Owed) {
			switch {
			case id != "" && o.RunID(job) != id:
			case o.Going():
				return Logs{Job: job, ID: o.RunID(job), Missing: missingRunning}, nil
			case o.WaitsForRetry():
				return c.logsOfRetried(ctx, query, &o)
			}
		}
	}
	isWritten, err := holder.awaitHistory(ctx, contents.State.Jobs[job], job)
	if err != nil {
		return Logs{}, err
	}
	result, found, err := c.findRun(ctx, query, id)
	switch {
	case err != nil:
		return Logs{}, err
	case found:
		return c.awaitLogs(ctx, result)
	case !isWritten:
		return Logs{Job: job, ID: id, Missing: missingPending}, nil
	case id == "":
		return Logs{}, fmt.Errorf("%w: job %q has not run yet", ErrUnknownRun, job)
	}
	search, err := holder.store.Output(ctx, id, time.Time{})
	if err != nil {
		return Logs{}, err
	}
	if search.Output != nil {
		return logsOf(search.Output), nil
	}
	return Logs{}, fmt.Errorf("%w %.160q: it has not started, or the history no longer has it", ErrUnknownRun, id)
}

// logsOfRetried is for a run that waits for a retry, and whose failed attempt the history has yet to get.
func (c *Control) logsOfRetried(ctx context.Context, query HistoryQuery, o *jobstate.Owed) (_ Logs, err error) {
	var (
		result jobstate.Result
		found  bool
	)
	logs := Logs{Job: query.Job, ID: o.RunID(query.Job), Outcome: o.Failure.Outcome, Attempt: o.Failures, RetryAt: o.From, Missing: missingDropped}
	if c.main().backend.Clock.Now().Sub(o.Failure.At) >= outputDelay {
		return logs, nil
	}
	pollHistory(ctx, func() (done bool) {
		result, found, err = c.findRun(ctx, query, logs.ID)
		return found || err != nil
	})
	if found {
		return c.awaitLogs(ctx, result)
	}
	logs.Missing = missingPending
	return logs, err
}

// awaitHistory waits until the history has been written up to the job's last run in its entry. The ledger
// keeps only that run, so the ones just before it are nowhere until then. It reports false if it gives up.
func (c *roleClient) awaitHistory(ctx context.Context, entry *jobstate.JobState, job string) (isWritten bool, err error) {
	if entry == nil {
		return true, nil
	}
	last, hasRun := entry.LastResult(job)
	if !hasRun || c.backend.Clock.Now().Sub(last.Started.Add(last.Duration)) >= outputDelay {
		return true, nil
	}
	pollHistory(ctx, func() (done bool) {
		isWritten, err = c.store.IsRecorded(ctx, &last)
		return isWritten || err != nil
	})
	return isWritten, err
}

func (c *Control) awaitLogs(ctx context.Context, result jobstate.Result) (logs Logs, err error) {
	holder, err := c.clientOf(result.Role)
	if err != nil {
		return Logs{}, err
	}
	pollHistory(ctx, func() (done bool) {
		logs, err = holder.readLogs(ctx, result)
		return logs.Missing != missingPending || err != nil
	})
	if err != nil {
		return Logs{}, err
	}
	logs.Outcome, logs.Attempt, logs.RetryAt = result.Outcome, result.Attempt, result.RetryAt
	if result.Final && result.Outcome != Succeeded {
		var entry *jobstate.JobState
		entry, err = holder.entryOf(ctx, result.Job)
		logs.Kept = entry != nil && entry.KeepsAsFailed(result.ID)
	}
	return logs, err
}

// pollHistory calls read until that is done, outputWait has passed or ctx has ended.
func pollHistory(ctx context.Context, read func() (done bool)) {
	deadline := time.Now().Add(outputWait)
	backoff := retry.Backoff{Max: time.Second}
	for !read() {
		if time.Now().After(deadline) || !retry.Sleep(ctx, backoff.Next()) {
			return
		}
	}
}

func (c *roleClient) readLogs(ctx context.Context, result jobstate.Result) (Logs, error) {
	search, err := c.store.Output(ctx, result.ID, result.Started)
	if err != nil {
		return Logs{}, err
	}
	ended := result.Started.Add(result.Duration)
	isLatest := search.Output != nil && !search.Output.Ended.Before(ended)
	isDue := search.WrittenUntil.Before(ended) && c.backend.Clock.Now().Sub(ended) < outputDelay
	logs := Logs{Job: result.Job, ID: result.ID, Outcome: result.Outcome}
	switch {
	case result.Printed && !isLatest && isDue:
		logs.Missing = missingPending
	case search.Output != nil:
		return logsOf(search.Output), nil
	case result.Printed:
		logs.Missing = missingDropped
	default:
		logs.Missing = missingNone
	}
	return logs, nil
}

func logsOf(o *history.Output) Logs {
	return Logs{Job: jobstate.JobOfRunID(o.ID), ID: o.ID, Outcome: o.Outcome, Text: o.Text, Truncated: o.Truncated}
}
