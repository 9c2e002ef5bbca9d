package layout

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// maxRowBytes bounds all entries together.
const maxRowBytes = 256 << 20

// rowWriter keeps each entry in a row.
type rowWriter struct {
	Config

	// Only Read and Write use these. rows is nil while the head names none.
	rows *rowBase
	// inHead has the entries that an earlier format kept in the head. The next write moves them to rows.
	inHead backend.Entries

	mu sync.Mutex
	// body is the head's as it was last read or written, and note is from that.
	body []byte
	note WriterNote
	// all has every entry of a small ledger, and is nil in a large one.
	all backend.Entries
}

func (w *rowWriter) Run(context.Context) {}

func (w *rowWriter) Status() Status {
	l := w.Session.Read()
	w.mu.Lock()
	defer w.mu.Unlock()
	return Status{Stale: !bytes.Equal(l.Body, w.body), Limits: limitsOf(w.Store, maxRowBytes), IsLarge: w.all == nil, KeepsHistory: true, Writer: w.note}
}

func (w *rowWriter) Read(ctx context.Context) (*jobstate.State, ledger.Effort, error) {
	var (
		l        ledger.Ledger
		contents *Contents
	)
	effort, err := w.Session.Fetch(ctx, func(ctx context.Context) (err error) {
		if err := w.Store.Rows.Prepare(ctx); err != nil {
			return err
		}
		l = w.Session.Read()
		contents, err = ReadBase(ctx, w.Store, l, nil)
		switch {
		case errors.Is(err, ledger.ErrUnreadable):
			return retry.Final(err)
		case err == nil && !bytes.Equal(contents.Ledger.Body, l.Body):
			w.Session.Notice(ctx, contents.version)
			return ledger.ErrHeadMoved
		}
		return err
	})
	if err != nil {
		w.remember(l.Body, WriterNote{}, nil)
		return nil, effort, err
	}
	w.rows, w.inHead = contents.rows, contents.head.entries
	w.remember(l.Body, contents.Writer, contents.entries)
	return contents.State, effort, nil
}

// remember takes the ledger as it was read or written. all may be nil.
func (w *rowWriter) remember(body []byte, note WriterNote, all backend.Entries) {
	if countJobs(all) > w.Store.SmallLedgerJobs() || sizeOf(all) > smallLedgerBytes {
		all = nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.body, w.note, w.all = body, note, all
}

func (w *rowWriter) Write(change Change) (ledger.Effort, error) {
	changes := &backend.RowChanges{Entries: change.Entries, History: change.History, Consumed: change.Consumed}
	if len(w.inHead) > 0 {
		changes.Entries = maps.Clone(w.inHead)
		maps.Copy(changes.Entries, change.Entries)
	}
	rows := w.rows
	if rows == nil { // any rows are those of a ledger that was deleted
		changes.Reset, rows = true, &rowBase{checksums: map[string]uint32{}}
	}
	next := &head{Notes: change.Notes, Rows: new(rows.sumAfter(changes.Entries))}
	body, err := next.encode(false)
	if err != nil {
		return ledger.Effort{}, err
	}
	all := maps.Clone(w.all)
	if all != nil {
		apply(all, change.Entries)
	}
	effort, err := w.Session.Write(ledger.Update{Old: w.body, Body: body, HasBase: true, Rows: changes, AllRows: all, Recheck: change.Recheck})
	if err != nil {
		return effort, err
	}
	rows.commit(changes.Entries)
	w.rows, w.inHead = rows, nil
	w.remember(body, change.Notes.Writer, all)
	return effort, nil
}
