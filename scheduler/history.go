package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/names"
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
	Job string
	// Task picks the results of that task's stored jobs, also of those that are gone.
	Task string
	// State picks the results of the jobs that are in a [StatusQuery.State] now. Those may be up to 100,000.
	State   string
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
	case q.Task != "" && names.CheckTask(q.Task) != nil:
		problem = names.CheckTask(q.Task).Error()
	case q.Limit < 0:
		problem = fmt.Sprintf("the limit %d is below 0", q.Limit)
	case !q.Until.IsZero() && q.Until.Before(q.Since):
		problem = "the time range ends before it begins"
	default:
		limit := min(cmp.Or(q.Limit, maxHistoryPage), maxHistoryPage)
		return history.Query{Job: q.Job, Task: q.Task, Outcome: q.Outcome, Since: q.Since, Until: q.Until, Limit: limit, After: after}, nil
	}
	return history.Query{}, fmt.Errorf("%w: %s", ErrBadRequest, problem)
}

// History reads the terms and the recent results: on PostgreSQL, about the newest
// 20,000. The last run of up to 100,000 jobs is among them too, since that comes from the ledger.
func (c *Control) History(ctx context.Context) (History, error) {
	if c.hasSeveralRoles() {
		return c.HistoryPage(ctx, HistoryQuery{})
	}
	past, err := c.main().historyFor(ctx, history.Query{Limit: maxHistoryPage, HasEveryLastRun: true})
	return exportHistory(past, ""), err
}

// HistoryPage reads the terms, and a page of the results that match. A job that neither
// the ledger nor the history knows is [ErrUnknownJob], and a query that makes no sense
// is [ErrBadRequest].
func (c *Control) HistoryPage(ctx context.Context, query HistoryQuery) (History, error) {
	page, next, err := c.historyPage(ctx, query)
	if err != nil {
		return History{}, err
	}
	return exportHistory(page, next), nil
}

// historyPage leaves the results in their stored form. next is [History.Next].
func (c *Control) historyPage(ctx context.Context, query HistoryQuery) (_ history.Past, next string, _ error) {
	q, err := query.check()
	if err != nil {
		return history.Past{}, "", err
	}
	if q.Job != "" && names.CheckJob(q.Job) != nil {
		return history.Past{}, "", c.main().unknownJob(q.Job)
	}
	inState := Where{Task: query.Task, State: query.State}
	if inState.needsNames() {
		if q.Among, err = c.namesOf(ctx, inState); err != nil {
			return history.Past{}, "", err
		}
	}
	read := func(client *roleClient, ctx context.Context) (history.Past, error) { return client.historyFor(ctx, q) }
	past, err := mergeHistories(askEach(ctx, c, read, nil), c.main().backend.Clock.Now())
	if err != nil {
		return history.Past{}, "", err
	}
	if !past.KnowsJob {
		return history.Past{}, "", c.main().unknownJob(q.Job)
	}
	if inState.needsNames() && len(q.Among) == 0 {
		past.Results = nil
	}
	results, cursor := q.Page(past.Results)
	past.Results = results
	return past, cursor.String(), nil
}

// historyFor reads one role's terms, the gaps that q covers, and results among which are those of q's page.
func (c *roleClient) historyFor(ctx context.Context, q history.Query) (history.Past, error) {
	past, err := c.store.Results(ctx, q)
	if err != nil {
		return history.Past{}, err
	}
	past.Gaps = slices.DeleteFunc(past.Gaps, func(gap HistoryGap) bool { return !q.Covers(gap.From, gap.To) })
	for i := range past.Results {
		past.Results[i].Role = c.label
	}
	for i := range past.Terms {
		past.Terms[i].Role = c.label
	}
	for i := range past.Gaps {
		past.Gaps[i].Role = c.label
	}
	if !past.KnowsJob { // its put may wait for a leader
		entry, err := c.entryOf(ctx, q.Job)
		past.KnowsJob = entry != nil
		return past, err
	}
	return past, nil
}

// exportHistory leaves neither Results nor Terms nil, so that JSON has a list for each.
func exportHistory(past history.Past, next string) History {
	h := History{Results: make([]Result, len(past.Results)), Terms: append([]TermSpan{}, past.Terms...), Next: next}
	for i := range past.Results {
		h.Results[i] = past.Results[i].Result
	}
	h.Gaps = append(h.Gaps, past.Gaps...)
	return h
}
