package rows

import (
	"bytes"
	"context"
	"maps"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
)

// maxBytes bounds all entries together.
const maxBytes = 256 << 20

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
}

func (w *writer) Status() store.WriterStatus {
	status := jobstate.StoreStatus{ConsumesRequests: true, Limits: store.Limits(w.backend, maxBytes)}
	return store.WriterStatus{StoreStatus: status, IsLarge: w.all == nil}
}

func (w *writer) Read(ctx context.Context, l ledger.Head, _ bool) (*jobstate.State, error) {
	if err := w.backend.Rows.Prepare(ctx); err != nil {
		return nil, err
	}
	rows := backend.Entries{}
	isNew := len(l.Body) == 0 && !l.HasBase
	if l.HasBase || isNew {
		snapshot, entries, err := w.backend.Rows.Load(ctx, nil)
		if err != nil {
			return nil, err
		}
		found, err := ledger.Decode(snapshot)
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(found.Body, l.Body) {
			w.session.Notice(ctx, snapshot.Version)
			return nil, ledger.ErrHeadMoved
		}
		rows = entries
	}
	var (
		contents *head.Contents
		sums     *checksums
		err      error
	)
	if isNew {
		contents, sums, err = joinOrphans(l, rows)
	} else {
		contents, sums, err = join(l, rows, nil)
	}
	if err != nil {
		return nil, err
	}
	w.sums, w.inHead = sums, contents.Body.Entries
	w.keepIfSmall(contents.Entries)
	return contents.State, nil
}

func (w *writer) keepIfSmall(all backend.Entries) {
	w.all = all
	if head.CountJobs(all) > w.backend.SmallLedgerJobs() || head.SizeOf(all) > head.SmallLedgerBytes {
		w.all = nil
	}
}

func (w *writer) Write(batch *jobstate.Batch, u ledger.Update) ([]byte, ledger.Effort, error) {
	changes := backend.RowChanges{Entries: batch.Entries, History: w.rowsOf(batch.Results), Consumed: batch.Consumed}
	if len(w.inHead) > 0 {
		changes.Entries = maps.Clone(w.inHead)
		maps.Copy(changes.Entries, batch.Entries)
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

	next := &head.Body{Rows: new(sums.totalAfter(changes.Entries))}
	next.Answers, next.Writer = batch.Answers, head.WriterNote{HistoryRetention: w.config.Retention}
	var err error
	u.Body, err = next.Encode(false)
	if err != nil {
		return nil, ledger.Effort{}, err
	}
	effort, err := w.session.Write(u)
	if err != nil {
		return nil, effort, err
	}
	sums.commit(changes.Entries)
	w.sums, w.inHead = sums, nil
	w.keepIfSmall(all)
	return u.Body, effort, nil
}

func (w *writer) swapWith(changes backend.RowChanges) ledger.SwapFunc {
	return func(ctx context.Context, old backend.Version, head []byte) (backend.Version, error) {
		return w.backend.Rows.Swap(ctx, old, head, &changes)
	}
}
