package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/jsonext"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file is the history of a backend with rows, where the write that settles a run adds its result.

const (
	expiryPeriod  = time.Minute
	expiryTimeout = 30 * time.Second
	// expiryBatch keeps each transaction short.
	expiryBatch = 10_000
	// spareRows are read beyond a page, for results that share their time or are reported twice.
	spareRows = 128
	// Rows take this many bytes of output a second, after a burst. The record gets it in any case.
	rowOutputRate  = 256 << 10
	rowOutputBurst = 4 << 20
)

// rowOutput has the members that a failure's row adds to its result. They come last, so that a store can cut them off.
type rowOutput struct {
	Text      string `json:"output,omitempty"`
	Truncated bool   `json:"outputTruncated,omitempty"`
}

// NewOutputLimiter returns the limiter for [RowsOf], which keeps a storm of failures from slowing the ledger's writes.
func NewOutputLimiter() *rate.Limiter { return rate.NewLimiter(rowOutputRate, rowOutputBurst) }

// RowsOf returns the rows that store results. A row's value leaves out what follows from the rest.
// A failure's has its output, if the limiter allows.
func RowsOf(results []*jobstate.Result, outputs *rate.Limiter) []backend.HistoryRow {
	rows := make([]backend.HistoryRow, len(results))
	for i, r := range results {
		value := *r
		value.Job, value.Outcome = "", ""
		if !r.Triggered {
			value.ID = ""
		}
		rows[i] = backend.HistoryRow{At: timeOf(r), Job: r.Job, Outcome: string(r.Outcome), Value: jsonext.NewVerbatim(value).JSON}
		if r.Output != "" && isFailure(r.Outcome) && outputs.AllowN(time.Now(), len(r.Output)) {
			rows[i].Value = jsonext.Join(rows[i].Value, jsonext.NewVerbatim(rowOutput{r.Output, r.OutputTruncated}).JSON)
		}
	}
	return rows
}

// ReadRowOutput returns the output in the row of the run that started at the given time.
func ReadRowOutput(ctx context.Context, store *backend.Store, job, id string, started time.Time) (_ Output, found bool, _ error) {
	if store.Rows == nil {
		return Output{}, false, nil
	}
	tick, _ := jobstate.TickOfRunID(id)
	at := later(tick, started).Truncate(time.Microsecond)
	rows, err := store.Rows.History(ctx, backend.HistoryFilter{Job: job, Since: at, Until: at.Add(time.Microsecond), Limit: spareRows, WithOutput: true})
	if errors.Is(err, backend.ErrForbidden) {
		return Output{}, false, nil
	}
	for _, row := range rows {
		r := &jobstate.Result{}
		var value rowOutput
		if err := errors.Join(r.UnmarshalJSON(row.Value), json.Unmarshal(row.Value, &value)); err != nil {
			return Output{}, false, fmt.Errorf("the history's row for job %.80q at %v is damaged: %w", row.Job, row.At, err)
		}
		if !r.Triggered {
			r.ID = jobstate.RunID(job, r.Tick, "")
		}
		if r.ID == id && value.Text != "" {
			r.Outcome, r.Output, r.OutputTruncated = jobtype.Outcome(row.Outcome), value.Text, value.Truncated
			return OutputOf(r), true, nil
		}
	}
	return Output{}, false, err
}

// ReadRows returns enough results for [Query.Page], or none if the store has no rows that it may read.
func ReadRows(ctx context.Context, store *backend.Store, q Query) ([]jobstate.Result, error) {
	if store.Rows == nil {
		return nil, nil
	}
	filter := backend.HistoryFilter{
		Job: q.Job, Outcome: string(q.Outcome), Since: q.Since, Until: q.Until, Limit: q.Limit + q.After.Seen + spareRows,
	}
	if !q.After.At.IsZero() {
		filter.Until, filter.UntilJob = q.After.At, q.After.Job
	}
	rows, err := store.Rows.History(ctx, filter)
	if errors.Is(err, backend.ErrForbidden) {
		return nil, nil
	}
	results := make([]jobstate.Result, len(rows))
	for i, row := range rows {
		r := &results[i]
		if err := r.UnmarshalJSON(row.Value); err != nil {
			return nil, fmt.Errorf("the history's row for job %.80q at %v is damaged: %w", row.Job, row.At, err)
		}
		r.Job, r.Outcome = row.Job, jobtype.Outcome(row.Outcome)
		if !r.Triggered && r.Outcome != jobtype.Skipped {
			r.ID = jobstate.RunID(r.Job, r.Tick, "")
		}
	}
	return results, err
}

// KeepExpiring deletes the rows that are older than retention, until ctx ends.
func KeepExpiring(ctx context.Context, store *backend.Store, retention time.Duration, log *slog.Logger) {
	fault := retry.NewFault(log, "delete old results from the history")
	for retry.Sleep(ctx, expiryPeriod) {
		err := expire(ctx, store.Rows, store.Clock.Now().Add(-retention))
		if ctx.Err() == nil && !errors.Is(err, backend.ErrForbidden) { // the ledger reports a missing right
			fault.Report(err)
		}
	}
}

func expire(ctx context.Context, rows backend.Rows, before time.Time) error {
	for {
		bounded, cancel := context.WithTimeout(ctx, expiryTimeout)
		deleted, err := rows.ExpireHistory(bounded, before, expiryBatch)
		cancel()
		if err != nil || deleted < expiryBatch {
			return err
		}
	}
}
