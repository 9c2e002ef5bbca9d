package rows

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
)

// writer is the [store.Writer] of one term.
type writer struct {
	*leader
	session *ledger.Session

	// sums is nil while the head names no rows.
	sums *checksums
	// inHead has the entries that an earlier format kept in the head. The next write moves them to rows.
	inHead backend.Entries
	// all has every entry of a small ledger, so that the term can put it back. It is nil in a large one.
	all backend.Entries

	census  census
	trimmer trimmer
}

func (w *writer) Status() store.WriterStatus {
	status := jobstate.StoreStatus{ConsumesRequests: true, Limits: limitsOf(w.backend), MustRead: w.census.damage.Load() != nil}
	return store.WriterStatus{StoreStatus: status, IsLarge: w.all == nil}
}

// Run looks after the tables, beside the term's writes.
func (w *writer) Run(ctx context.Context) {
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { w.keepChecking(ctx) })
	background.Go(func() { w.indexHistory(ctx) })
	w.keepTrimming(ctx)
}

func (w *writer) Read(ctx context.Context, l ledger.Head, _ bool, jobs []string) (*jobstate.State, error) {
	if err := w.backend.Rows.Prepare(ctx); err != nil {
		return nil, err
	}
	isNew := len(l.Body) == 0 && !l.HasBase
	found := resting.Found{Held: backend.Entries{}}
	var err error
	if l.HasBase || isNew {
		found, err = w.loadHeld(ctx, l)
	}
	if err != nil {
		return nil, err
	}
	var (
		contents *head.Contents
		sums     *checksums
	)
	if isNew && len(found.Held)+len(found.Rows) > 0 {
		contents, sums, err = joinOrphans(l, found.Held)
	} else {
		contents, sums, err = join(l, found.Held, nil)
	}
	if err != nil {
		return nil, err
	}

	state, miscount := contents.State, w.census.damage.Load()
	state.NoteDamage(miscount)
	hasResting := sums != nil && (len(found.Rows) > 0 || state.HasWindow())
	if hasResting && !state.HasWindow() {
		state.NoteDamage(head.AllOutdated("it has resting entries, and no totals of them"))
	}
	if hasResting && state.Damage != nil {
		state.Damage.MayHaveResting = true
	}
	if hasResting {
		err = w.readResting(ctx, state, jobs)
	}
	if err != nil {
		return nil, err
	}
	w.census.damage.CompareAndSwap(miscount, nil)
	w.census.isNeeded.Store(hasResting)
	w.trimmer.takeOver(contents.Body.Writer)
	w.sums, w.inHead = sums, contents.Body.Entries
	w.keepIfSmall(contents.Entries)
	return state, nil
}

// loadHeld also reads one resting entry, which shows whether there are any.
func (w *writer) loadHeld(ctx context.Context, l ledger.Head) (resting.Found, error) {
	snapshot, found, err := w.backend.Rows.Load(ctx, resting.Selection{Held: true, Page: resting.Page{All: true, Limit: 1}})
	if err != nil {
		return found, err
	}
	latest, err := ledger.Decode(snapshot)
	if err == nil && !bytes.Equal(latest.Body, l.Body) {
		w.session.Notice(ctx, snapshot.Version)
		err = ledger.ErrHeadMoved
	}
	return found, err
}

// readResting gives a State those of some jobs that it lacks.
func (w *writer) readResting(ctx context.Context, state *jobstate.State, jobs []string) error {
	lacking := slices.DeleteFunc(slices.Clone(jobs), func(job string) bool { return state.Jobs[job] != nil })
	if len(lacking) == 0 {
		return nil
	}
	found, err := w.Fetch(ctx, resting.Selection{Names: lacking})
	if err == nil {
		state.Admit(found.Jobs, lacking)
	}
	return err
}

// Fetch does not look at the head. If that is no longer this term's, no write of what it has read will succeed.
func (w *writer) Fetch(ctx context.Context, selection resting.Selection) (*jobstate.Fetched, error) {
	selection.ForLeader = true
	_, found, err := w.backend.Rows.Load(ctx, selection)
	if err != nil {
		return nil, err
	}
	if len(found.Strays) > 0 {
		w.census.hurry()
	}
	return &jobstate.Fetched{Found: found, Jobs: head.DecodeRows(found.Rows)}, nil
}

func (w *writer) keepIfSmall(all backend.Entries) {
	w.all = all
	if w.census.isNeeded.Load() || head.CountJobs(all) > w.backend.SmallLedgerJobs() || head.SizeOf(all) > head.SmallLedgerBytes {
		w.all = nil
	}
}

func (w *writer) Write(batch *jobstate.Batch, u ledger.Update) ([]byte, ledger.Effort, error) {
	changes := backend.RowChanges{Entries: batch.Entries, Resting: batch.Resting, History: w.rowsOf(batch.Results), Consumed: batch.Consumed}
	if len(w.inHead) > 0 {
		changes.Entries = maps.Clone(w.inHead)
		maps.Copy(changes.Entries, batch.Entries)
		for _, row := range batch.Resting.Rows {
			delete(changes.Entries, row.Name)
		}
	}
	if len(batch.Resting.Rows) > 0 {
		w.census.isNeeded.Store(true)
		w.all = nil
	}
	sums := w.sums
	if sums == nil { // the head holds all entries, and any rows are left from another ledger
		changes.Reset, sums = true, checksumsOf(nil)
	}
	u.HasBase, u.Swap = true, w.swapWith(changes)
	all := maps.Clone(w.all)
	if all != nil {
		head.Apply(all, batch.Entries)
		u.Restore = w.swapWith(backend.RowChanges{Reset: true, Entries: all, History: changes.History, Consumed: changes.Consumed})
	}

	held := sums.changesToHeld(&changes)
	next := &head.Body{Rows: new(sums.totalAfter(held))}
	next.Answers, next.Writer = batch.Answers, w.trimmer.note(w.config.Retention)
	var err error
	u.Body, err = next.Encode(false)
	if err != nil {
		return nil, ledger.Effort{}, err
	}
	effort, err := w.session.Write(u)
	if err != nil {
		return nil, effort, err
	}
	sums.commit(held)
	w.addedResults.Add(int64(len(changes.History)))
	w.sums, w.inHead = sums, nil
	w.keepIfSmall(all)
	return u.Body, effort, nil
}

func (w *writer) swapWith(changes backend.RowChanges) ledger.SwapFunc {
	return func(ctx context.Context, old backend.Version, head []byte) (backend.Version, error) {
		return w.backend.Rows.Swap(ctx, old, head, &changes)
	}
}
