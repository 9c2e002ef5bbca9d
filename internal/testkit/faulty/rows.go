package faulty

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/resting"
)

// rows keeps entries and history in the states of a ledgerRecord, so that whatever
// loses a write of the head loses its rows too.
type rows struct {
	ledger *ledgerRecord
	// stalls says that [Server.StallLedger] applies.
	stalls bool
}

func (rows) Prepare(ctx context.Context) error { return ctx.Err() }

func (r rows) Swap(ctx context.Context, old backend.Version, head []byte, changes *backend.RowChanges) (backend.Version, error) {
	return r.ledger.swap(ctx, old, head, changes, r.stalls)
}

// changed returns a copy of s with changes.
func (s ledgerState) changed(changes *backend.RowChanges) ledgerState {
	if changes == nil {
		return s
	}
	if changes.Reset {
		s.entries = s.entries.WithoutEntries()
	}
	s.entries, s.history = s.entries.With(changes.Entries, changes.Resting), withRows(s.history, changes.History)
	s.letters = without(s.letters, changes.Consumed)
	return s
}

// withRows returns a copy of history with more rows.
func withRows(history, more []backend.HistoryRow) []backend.HistoryRow {
	history = slices.Clip(history)
	for _, row := range more {
		row.At = row.At.Truncate(time.Microsecond).UTC()
		if row.Outcome == backend.OutputRow {
			history = slices.DeleteFunc(slices.Clone(history), func(old backend.HistoryRow) bool {
				return old.Outcome == row.Outcome && old.Job == row.Job && !old.At.After(row.At)
			})
		}
		history = append(history, row)
	}
	return history
}

// AddHistory is never stalled or undone.
func (r rows) AddHistory(ctx context.Context, more []backend.HistoryRow) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	l := r.ledger
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.visible.history = withRows(l.visible.history, more)
	l.durable.history = withRows(l.durable.history, more)
	return nil
}

func (r rows) Load(ctx context.Context, selection resting.Selection) (backend.Snapshot[[]byte], resting.Found, error) {
	state, _ := r.ledger.read()
	return state.head, state.entries.Select(selection), ctx.Err()
}

func (r rows) CountWakes(ctx context.Context, spans []resting.Span) ([]backend.Backlog, error) {
	state, _ := r.ledger.read()
	backlogs := make([]backend.Backlog, len(spans))
	for i, span := range spans {
		wakes := state.entries.WakesIn(span)
		backlogs[i] = backend.Backlog{Count: min(len(wakes), span.Limit), First: resting.Wake{Lane: span.After.Lane}}
		if len(wakes) > 0 {
			backlogs[i].First = wakes[0]
		}
	}
	return backlogs, ctx.Err()
}

func (r rows) History(ctx context.Context, f backend.HistoryFilter) ([]backend.HistoryRow, error) {
	state, _ := r.ledger.read()
	found := slices.DeleteFunc(slices.Clone(state.history), func(row backend.HistoryRow) bool {
		tooNew := !f.Until.IsZero() && row.At.After(f.Until) || f.UntilJob != "" && row.At.Equal(f.Until) && row.Job > f.UntilJob
		hasOutcome := row.Outcome == f.Outcome || f.Outcome == "" && row.Outcome != backend.OutputRow
		hasJob := (f.Job == "" || row.Job == f.Job) && (len(f.Jobs) == 0 || slices.Contains(f.Jobs, row.Job))
		hasTask := f.Task == "" || strings.Contains(string(row.Value), `"task":"`+f.Task+`"`)
		return !hasJob || !hasTask || !hasOutcome || row.At.Before(f.Since) || tooNew
	})
	slices.SortFunc(found, func(a, b backend.HistoryRow) int { return cmp.Or(b.At.Compare(a.At), strings.Compare(b.Job, a.Job)) })
	return found[:min(len(found), cmp.Or(f.Limit, len(found)))], ctx.Err()
}

func (r rows) CountHistory(ctx context.Context, limit int) (int, error) {
	state, _ := r.ledger.read()
	return min(len(state.history), limit), ctx.Err()
}

func (r rows) TrimHistory(ctx context.Context, trim backend.HistoryTrim) (deleted int, newest time.Time, _ error) {
	l := r.ledger
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	oldestFirst := slices.SortedStableFunc(slices.Values(l.visible.history), func(a, b backend.HistoryRow) int { return a.At.Compare(b.At) })
	l.visible.history = slices.DeleteFunc(oldestFirst, func(row backend.HistoryRow) bool {
		goes := deleted < trim.Limit && !row.At.Before(trim.From) && row.At.Before(trim.Before) && !slices.Contains(trim.Spare, row.Outcome)
		if goes {
			deleted, newest = deleted+1, row.At
		}
		return goes
	})
	return deleted, newest, ctx.Err()
}

func (rows) IndexHistory(ctx context.Context) error { return ctx.Err() }

func (r rows) LettersFor(ctx context.Context, _ []string, _ bool) ([]backend.Letter, error) {
	state, _ := r.ledger.read()
	isBulk := func(l backend.Letter) bool { return bytes.HasPrefix(l.Value, []byte(`{"kind":"put-many"`)) }
	return slices.DeleteFunc(slices.Clone(state.letters), isBulk), ctx.Err()
}

func (r rows) Mailbox() backend.Mailbox { return letters{r.ledger} }

func (r rows) Waiting(ctx context.Context, ids []string) (waiting []string, _ error) {
	state, _ := r.ledger.read()
	for _, l := range state.letters {
		if slices.Contains(ids, l.ID) {
			waiting = append(waiting, l.ID)
		}
	}
	return waiting, ctx.Err()
}

// letters is a Mailbox beside the rows. Its own writes are never stalled or undone.
type letters struct{ ledger *ledgerRecord }

func without(list []backend.Letter, ids []string) []backend.Letter {
	return slices.DeleteFunc(slices.Clone(list), func(l backend.Letter) bool { return slices.Contains(ids, l.ID) })
}

func (m letters) edit(ctx context.Context, limit int, change func([]backend.Letter) []backend.Letter) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r := m.ledger
	r.writing.Lock()
	defer r.writing.Unlock()
	next := r.visible
	next.letters = change(next.letters)
	if len(next.letters) > limit {
		return backend.ErrFull
	}
	r.durable.letters = change(r.durable.letters)
	r.setVisible(next)
	return nil
}

func (m letters) Post(ctx context.Context, posted []backend.Letter) error {
	limit := backend.MaxLetters
	if posted[0].Urgent {
		limit *= 2
	}
	return m.edit(ctx, limit, func(list []backend.Letter) []backend.Letter { return slices.Concat(list, posted) })
}

func (m letters) Remove(ctx context.Context, ids []string) error {
	return m.edit(ctx, math.MaxInt, func(list []backend.Letter) []backend.Letter { return without(list, ids) })
}

func (m letters) Load(ctx context.Context) ([]backend.Letter, error) {
	state, _ := m.ledger.read()
	return state.letters, ctx.Err()
}

func (m letters) Watch(ctx context.Context, _ func() bool, seen func([]backend.Letter)) error {
	var last []backend.Letter
	for first := true; ctx.Err() == nil; first = false {
		state, changed := m.ledger.read()
		if first || !slices.EqualFunc(last, state.letters, func(a, b backend.Letter) bool { return a.ID == b.ID }) {
			last = state.letters
			seen(last)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
