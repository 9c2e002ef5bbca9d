package history

import (
	"context"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// Past is what a reader finds of a role's past.
type Past struct {
	// Results has the newest first. [Query.Page] picks from them.
	Results []jobstate.Result
	// Terms has the newest first.
	Terms []jobtype.TermSpan
	Gaps  []jobtype.HistoryGap
	// KnowsJob says that the query names no job, or one that has an entry or a result.
	KnowsJob bool
}

// PastWith puts together the results and terms of the record and of a ledger, and more results. It sets no Gaps.
func (h *Stored) PastWith(c *head.Contents, more []jobstate.Result, q Query) Past {
	l, state := c.Ledger, c.State
	for _, finished := range state.Finished {
		more = append(more, finished.Value)
	}
	for _, name := range state.Names() {
		if last, ok := state.Jobs[name].LastResult(name); ok && !state.Jobs[name].Move.LastTakenOver {
			more = append(more, last)
		}
	}
	past := Past{Results: h.newestFirst(more)}
	hasResult := slices.ContainsFunc(past.Results, func(r jobstate.Result) bool { return r.Job == q.Job })
	past.KnowsJob = q.Job == "" || hasResult || state.Jobs[q.Job] != nil

	for _, t := range slices.Backward(h.Terms) {
		past.Terms = append(past.Terms, t.Value)
	}
	if l.Term > 0 && (len(past.Terms) == 0 || past.Terms[0].Term < l.Term) {
		past.Terms = slices.Insert(past.Terms, 0, jobtype.TermSpan{Term: l.Term, Identity: l.Leader, Start: l.Since})
	}
	return past
}

// Gaps returns where the record and the ledger together may lack results that match q. It reads the lock.
func (h *Stored) Gaps(ctx context.Context, b *backend.Store, c *head.Contents, q Query) []jobtype.HistoryGap {
	l, now := c.Ledger, b.Clock.Now()
	// The latest term has no End while it has a leader, who may still write its results.
	latest := jobtype.TermSpan{Term: l.Term, Start: l.Since}
	// A lock that cannot be read only hides the gap of a leader that nobody has replaced.
	if lock, err := b.Lock.Load(ctx); err == nil && !l.Released && !lock.Value.IsHeldAt(now) {
		latest.End = now
	}
	gaps := append(h.droppedGaps(q), h.crashes(latest)...)
	if gap, found := h.unwritten(q, c.State, latest); found && latest.End.IsZero() {
		gaps = append(gaps, gap)
	}
	return gaps
}

// OutputSearch is the result of looking for a run's output.
type OutputSearch struct {
	// Output is the run's latest, since it has several if it was started again. It is nil if none is kept.
	Output *Output
	// WrittenUntil is an end of a run up to which the job's output was written, whether or not it was kept.
	WrittenUntil time.Time
}

// FindOutput looks for the output of the run with an ID.
func (h *Stored) FindOutput(id string) OutputSearch {
	search := OutputSearch{WrittenUntil: h.OutputsUntil}
	for _, o := range h.Outputs {
		if o.Value.ID == id {
			search.Output = &o.Value
		}
	}
	return search
}
