// Package history is what both kinds of Store need for results, output and terms: queries, a
// [Recorder] that writes lazily, and the history's record. No promise rests on a lazy write.
//
// A Store with rows keeps only terms in the record, but reads the results that earlier releases have left there.
package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/jsonext"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

const (
	format   = 1
	maxTerms = 50
)

type (
	storedTerm   = jsonext.Verbatim[jobtype.TermSpan]
	storedResult = jsonext.Verbatim[jobstate.Result]
)

// Stored is the record. Its lists have the oldest first.
type Stored struct {
	Format  int            `json:"format"`
	Terms   []storedTerm   `json:"terms"`
	Results []storedResult `json:"results"`
	// Dropped is by job.
	Dropped map[string]Dropped `json:"dropped,omitempty"`
	// OutputsUntil is the latest end of a run whose output was written, whether or not it was kept.
	Outputs      []storedOutput `json:"outputs,omitempty"`
	OutputsUntil time.Time      `json:"outputsUntil,omitzero"`
}

// Decode reads a snapshot. A missing record is an empty history.
func Decode(s backend.Snapshot[[]byte]) (*Stored, error) {
	h := &Stored{}
	if s.Version == backend.Missing {
		return h, nil
	}
	err := json.Unmarshal(s.Value, h)
	switch {
	case h.Format > format:
		return nil, fmt.Errorf("a later release wrote the history in format %d, and this one knows %d", h.Format, format)
	case err != nil:
		return nil, fmt.Errorf("the history is damaged; delete it to start a new one: %w", err)
	}
	return h, nil
}

// resultKey is equal for two reports of one attempt.
type resultKey struct {
	job, id string
	tick    int64
	term    uint64
	attempt int
}

func keyOf(r *jobstate.Result) resultKey {
	attempt := r.Attempt
	if r.IsGuess() { // one in format 1 or 2 names none
		attempt = max(attempt, 1)
	}
	return resultKey{r.Job, r.ID, r.Tick.UnixNano(), r.Term, attempt}
}

func compareTimes(a, b *jobstate.Result) int { return TimeOf(a).Compare(TimeOf(b)) }

// TimeOf is a run's start, and otherwise the result's last tick.
func TimeOf(r *jobstate.Result) time.Time { return later(later(r.Tick, r.LastTick), r.Started) }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// newestFirst returns the stored results, together with those of more that the record lacks.
func (h *Stored) newestFirst(more []jobstate.Result) []jobstate.Result {
	all := make([]jobstate.Result, 0, len(h.Results)+len(more))
	for _, r := range h.Results {
		all = append(all, r.Value)
	}
	results := Distinct(append(all, more...))
	slices.Reverse(results)
	slices.SortStableFunc(results, func(a, b jobstate.Result) int { return compareTimes(&b, &a) })
	return results
}

// Distinct returns one result for each attempt that has been reported.
func Distinct(reports []jobstate.Result) (results []jobstate.Result) {
	index := make(map[resultKey]int, len(reports))
	for _, r := range reports {
		switch i, known := index[keyOf(&r)]; {
		case !known:
			index[keyOf(&r)] = len(results)
			results = append(results, r)
		case !r.IsGuess() && (results[i].IsGuess() || r.Final && !results[i].Final):
			// The run's own report beats a later leader's guess. Of two alike the first stays, since the ledger's has less of a long error.
			results[i] = r
		}
	}
	return results
}

// BeganAfter reports whether the role's first term began after a time.
func (h *Stored) BeganAfter(t time.Time) bool {
	return len(h.Terms) > 0 && h.Terms[0].Value.Term == 1 && h.Terms[0].Value.Start.After(t)
}

// merged returns a copy of h with the news, in about room bytes. Merging the same
// news twice changes nothing.
func (h *Stored) merged(n News, room int) *Stored {
	next := &Stored{Format: format, Terms: slices.Clone(h.Terms), Results: slices.Clone(h.Results), Dropped: maps.Clone(h.Dropped)}
	next.mergeTerms(n.terms)
	next.mergeResults(n.Results())
	next.noteDropped(anyJob, n.dropped)
	next.Outputs, next.OutputsUntil = h.Outputs, h.OutputsUntil
	usedByOutputs := next.mergeOutputs(n.outputs, room/outputShare)
	next.trim(room - usedByOutputs)
	return next
}

func (h *Stored) mergeTerms(terms []jobtype.TermSpan) {
	for _, t := range terms {
		h.Terms = slices.DeleteFunc(h.Terms, func(old storedTerm) bool { return old.Value.Term == t.Term })
		h.Terms = append(h.Terms, jsonext.NewVerbatim(t))
	}
	slices.SortFunc(h.Terms, func(a, b storedTerm) int { return cmp.Compare(a.Value.Term, b.Value.Term) })
	h.Terms = lastOf(h.Terms, maxTerms)
}

func (h *Stored) mergeResults(results []jobstate.Result) {
	index := make(map[resultKey]int, len(h.Results))
	for i := range h.Results {
		index[keyOf(&h.Results[i].Value)] = i
	}
	for _, r := range results {
		switch i, known := index[keyOf(&r)]; {
		case !known:
			index[keyOf(&r)] = len(h.Results)
			h.Results = append(h.Results, jsonext.NewVerbatim(r))
		case r.Attempt > 0:
			// A later leader has recorded this run as interrupted. Keep the result
			// that the run itself reported, which is the one with an attempt.
			h.Results[i] = jsonext.NewVerbatim(r)
		}
	}
	slices.SortStableFunc(h.Results, func(a, b storedResult) int { return compareTimes(&a.Value, &b.Value) })
}

func lastOf[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }
