package rows

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/jsonext"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
	"github.com/leadcron/leadcron/scheduler/internal/store/history"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// spareRows are read beyond a page, for results that share their time or are reported twice.
const spareRows = 128

// failureOutput has the members that a failure's row adds to its result. They come last, so that a backend can cut them off.
type failureOutput struct {
	Text      string `json:"output,omitempty"`
	Truncated bool   `json:"outputTruncated,omitempty"`
}

// rowOf leaves out of the row's value what follows from the rest.
func rowOf(r *jobstate.Result) backend.HistoryRow {
	value := *r
	value.Job, value.Outcome = "", ""
	if r.HasPlainID() {
		value.ID = ""
	}
	return backend.HistoryRow{At: history.TimeOf(r), Job: r.Job, Outcome: string(r.Outcome), Value: jsonext.NewVerbatim(value).JSON}
}

// rowsOf gives a failure's row its output, as far as the limit allows.
func (l *leader) rowsOf(results []*jobstate.Result) []backend.HistoryRow {
	rows := make([]backend.HistoryRow, len(results))
	for i, r := range results {
		rows[i] = rowOf(r)
		if r.Output != "" && r.Outcome.IsFailure() && l.failureOutput.AllowN(time.Now(), len(r.Output)) {
			rows[i].Value = jsonext.Join(rows[i].Value, jsonext.NewVerbatim(failureOutput{r.Output, r.OutputTruncated}).JSON)
		}
	}
	return rows
}

func resultOf(row backend.HistoryRow) (r jobstate.Result, _ error) {
	if err := r.UnmarshalJSON(row.Value); err != nil {
		return r, damaged(row, err)
	}
	r.Job, r.Outcome = row.Job, jobtype.Outcome(row.Outcome)
	if r.ID == "" && r.IsOfOneRun() {
		r.ID = jobstate.RunID(r.Job, r.Tick, "")
	}
	return r, nil
}

func damaged(row backend.HistoryRow, err error) error {
	return fmt.Errorf("the history's row for job %.80q at %v is damaged: %w", row.Job, row.At, err)
}

// outputKey is the Job of the row with a job's latest output. No job has such a
// name, so an index finds the row however many results the job has.
func outputKey(job string) string { return job + "/output" }

func outputRowOf(job string, o history.Output) backend.HistoryRow {
	return backend.HistoryRow{At: o.Ended, Job: outputKey(job), Outcome: backend.OutputRow, Value: jsonext.NewVerbatim(o).JSON}
}

func (s *rowStore) Results(ctx context.Context, q history.Query) (history.Past, error) {
	contents, err := s.readLastRuns(ctx, q)
	if err != nil {
		return history.Past{}, err
	}
	record, err := history.Load(ctx, s.backend)
	if err != nil {
		return history.Past{}, err
	}
	results, err := s.readResults(ctx, q)
	if err != nil {
		return history.Past{}, err
	}
	past := record.PastWith(contents, results, q)
	retention := contents.Body.Writer.HistoryRetention
	expired := s.backend.Clock.Now().Add(-retention)
	switch {
	case retention == 0: // no leader has stored results as rows yet
		past.Gaps = record.Gaps(ctx, s.backend, contents, q)
	case !record.BeganAfter(expired):
		past.Gaps = []jobtype.HistoryGap{{To: expired, Reason: history.GapExpired}}
	}
	past.Gaps = append(past.Gaps, q.DroppedGaps(contents.Body.Writer.SuccessesDropped, contents.Body.Writer.FailuresDropped)...)
	return past, nil
}

// readLastRuns reads the entries whose last results belong to a query's. A page of a
// large ledger does without them, since rows have those that have not expired.
func (s *rowStore) readLastRuns(ctx context.Context, q history.Query) (*head.Contents, error) {
	if q.HasEveryLastRun {
		return read(ctx, s.backend.Rows, resting.Selection{Held: true, Page: resting.Page{All: true, Limit: backend.MaxJobsInRows}})
	}
	if q.Job == "" {
		contents, err := s.Committed(ctx, []string{})
		if err != nil || contents.Body.Rows != nil && contents.Body.Rows.Count > s.backend.SmallLedgerJobs()+1 {
			return contents, err
		}
	}
	return s.Committed(ctx, q.Jobs())
}

// readResults returns all results for q, or more different ones than its page takes.
func (s *rowStore) readResults(ctx context.Context, q history.Query) ([]jobstate.Result, error) {
	needed := q.Limit + q.After.Seen
	filter := backend.HistoryFilter{Job: q.Job, Outcome: string(q.Outcome), Since: q.Since, Until: q.Until, Limit: needed + spareRows}
	filter.Jobs, filter.Task = q.Among, q.Task
	if !q.After.At.IsZero() {
		filter.Until, filter.UntilJob = q.After.At, q.After.Job
	}
	for ; ; filter.Limit *= 2 {
		rows, err := s.backend.Rows.History(ctx, filter)
		if err != nil {
			return nil, err
		}
		results := make([]jobstate.Result, len(rows))
		for i, row := range rows {
			results[i], err = resultOf(row)
			if err != nil {
				return nil, err
			}
		}
		results = history.Distinct(results)
		if len(rows) < filter.Limit || len(results) > needed {
			return results, nil
		}
	}
}

// IsRecorded is always true, since the write that gave the ledger a result has also added its row.
func (s *rowStore) IsRecorded(context.Context, *jobstate.Result) (bool, error) { return true, nil }

// Output looks in the run's own row, in that of its job's latest output, and in what an earlier release has left in the record.
func (s *rowStore) Output(ctx context.Context, runID string, started time.Time) (history.OutputSearch, error) {
	own, err := s.outputOfFailure(ctx, runID, started)
	if own != nil || err != nil {
		return history.OutputSearch{Output: own}, err
	}
	latest, err := s.latestOutput(ctx, jobstate.JobOfRunID(runID))
	if err != nil {
		return history.OutputSearch{}, err
	}
	if latest.ID == runID {
		return history.OutputSearch{Output: &latest, WrittenUntil: latest.Ended}, nil
	}
	record, err := history.Load(ctx, s.backend)
	if err != nil {
		return history.OutputSearch{}, err
	}
	search := record.FindOutput(runID)
	if latest.Ended.After(search.WrittenUntil) {
		search.WrittenUntil = latest.Ended
	}
	return search, nil
}

// outputOfFailure returns nil unless the row of the run that started at a time has its output.
func (s *rowStore) outputOfFailure(ctx context.Context, runID string, started time.Time) (*history.Output, error) {
	tick, _ := jobstate.TickOfRunID(runID)
	at := history.TimeOf(&jobstate.Result{Result: jobtype.Result{Tick: tick, Started: started}}).Truncate(time.Microsecond)
	filter := backend.HistoryFilter{Job: jobstate.JobOfRunID(runID), Since: at, Until: at.Add(time.Microsecond), Limit: spareRows, WithOutput: true}
	rows, err := s.backend.Rows.History(ctx, filter)
	for _, row := range rows {
		r, err := resultOf(row)
		if err != nil {
			return nil, err
		}
		var output failureOutput
		if err := json.Unmarshal(row.Value, &output); err != nil {
			return nil, damaged(row, err)
		}
		if r.ID == runID && output.Text != "" {
			r.Output, r.OutputTruncated = output.Text, output.Truncated
			return new(history.OutputOf(&r)), nil
		}
	}
	return nil, err
}

// latestOutput is zero for a job that has none.
func (s *rowStore) latestOutput(ctx context.Context, job string) (output history.Output, _ error) {
	rows, err := s.backend.Rows.History(ctx, backend.HistoryFilter{Job: outputKey(job), Outcome: backend.OutputRow, Limit: 1, WithOutput: true})
	if err != nil || len(rows) == 0 {
		return output, err
	}
	if err := json.Unmarshal(rows[0].Value, &output); err != nil {
		return output, damaged(rows[0], err)
	}
	return output, nil
}
