package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/history"
)

// maxHistoryPage is more than a history without rows can hold.
const maxHistoryPage = 20_000

// History is the recent past, newest first. On PostgreSQL a result is stored by the
// write that settles its run. Elsewhere the history is bounded and written lazily,
// and Gaps says what it may lack. The ledger's counts lack nothing.
type History struct {
	Results []Result     `json:"results"`
	Terms   []TermSpan   `json:"terms"`
	Gaps    []HistoryGap `json:"gaps,omitempty"`
	// Next is the [HistoryQuery.After] of the next page, or empty on the last.
	Next string `json:"next,omitempty"`
}

// HistoryQuery picks results. A field that is zero picks all.
type HistoryQuery struct {
	Job     string
	Outcome Outcome
	// Since and Until are included. A run's time is its start, and that of skipped ticks the last of them.
	Since, Until time.Time
	// Limit is the size of a page. The default, and the most, is 20,000.
	Limit int
	// After is the [History.Next] of the page before.
	After string
}

func (q HistoryQuery) check() (history.Query, error) {
	outcomes := []Outcome{Succeeded, Failed, TimedOut, Cancelled, Interrupted, Skipped}
	after, ok := history.ParseCursor(q.After)
	var problem string
	switch {
	case !ok || after.Job != "" && names.CheckJob(after.Job) != nil:
		problem = fmt.Sprintf("%.100q is not the end of a page", q.After)
	case q.Outcome != "" && !slices.Contains(outcomes, q.Outcome):
		problem = fmt.Sprintf("the outcome %.40q is not one of %v", q.Outcome, outcomes)
	case q.Limit < 0:
		problem = fmt.Sprintf("the limit %d is below 0", q.Limit)
	case !q.Until.IsZero() && q.Until.Before(q.Since):
		problem = "the time range ends before it begins"
	default:
		limit := min(cmp.Or(q.Limit, maxHistoryPage), maxHistoryPage)
		return history.Query{Job: q.Job, Outcome: q.Outcome, Since: q.Since, Until: q.Until, Limit: limit, After: after}, nil
	}
	return history.Query{}, fmt.Errorf("%w: %s", ErrBadRequest, problem)
}

// History reads the terms and the recent results: on PostgreSQL, about the newest
// 20,000. Each job's last run is always among them, since that comes from the ledger.
func (c *Control) History(ctx context.Context) (History, error) {
	if c.hasSeveralRoles() {
		return c.HistoryPage(ctx, HistoryQuery{})
	}
	found, err := c.main().historyFor(ctx, history.Query{Limit: maxHistoryPage, HasEveryLastRun: true})
	found.Results = exportResults(found.results)
	return found.History, err
}

// HistoryPage reads the terms, and a page of the results that match. A job that neither
// the ledger nor the history knows is [ErrUnknownJob], and a query that makes no sense
// is [ErrBadRequest].
func (c *Control) HistoryPage(ctx context.Context, query HistoryQuery) (History, error) {
	page, err := c.historyPage(ctx, query)
	if err != nil {
		return History{}, err
	}
	page.Results = exportResults(page.results)
	return page.History, nil
}

// historyPage leaves the results in their stored form.
func (c *Control) historyPage(ctx context.Context, query HistoryQuery) (roleHistory, error) {
	q, err := query.check()
	if err != nil {
		return roleHistory{}, err
	}
	if q.Job != "" && names.CheckJob(q.Job) != nil {
		return roleHistory{}, fmt.Errorf("%w %.80q in role %q", ErrUnknownJob, q.Job, c.main().backend.Role)
	}
	read := func(client *roleClient, ctx context.Context) (roleHistory, error) { return client.historyFor(ctx, q) }
	found, err := mergeHistories(askEach(ctx, c, read, nil), c.main().backend.Clock.Now())
	if err != nil {
		return roleHistory{}, err
	}
	if !found.hasJob {
		return roleHistory{}, fmt.Errorf("%w %q in role %q", ErrUnknownJob, q.Job, c.main().backend.Role)
	}
	page, next := q.Page(found.results)
	found.results, found.Next = page, next.String()
	return found, nil
}

// historyFor reads one role's.
func (c *roleClient) historyFor(ctx context.Context, q history.Query) (roleHistory, error) {
	past, err := c.store.Results(ctx, q)
	if err != nil {
		return roleHistory{}, err
	}
	found := roleHistory{History: History{Terms: []TermSpan{}}, results: past.Results, hasJob: past.KnowsJob}
	for i := range found.results {
		found.results[i].Role = c.label
	}
	for _, t := range past.Terms {
		t.Role = c.label
		found.Terms = append(found.Terms, t)
	}
	for _, gap := range past.Gaps {
		if q.Covers(gap.From, gap.To) {
			gap.Role = c.label
			found.Gaps = append(found.Gaps, gap)
		}
	}
	if !found.hasJob { // its put may wait for a leader
		entry, err := c.entryOf(ctx, q.Job)
		found.hasJob = entry != nil
		return found, err
	}
	return found, nil
}

func exportResults(results []jobstate.Result) []Result {
	exported := make([]Result, len(results))
	for i := range results {
		exported[i] = results[i].Result
	}
	return exported
}
