package history

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/budget"
)

// Load reads a role's history record.
func Load(ctx context.Context, b *backend.Store) (*Stored, error) {
	snapshot, err := b.History.Load(ctx)
	if err != nil {
		return nil, err
	}
	return Decode(snapshot)
}

// RecordWriter changes a role's history record. It is for one goroutine.
type RecordWriter struct {
	backend *backend.Store
	// known is the record as it was last read or written, at version, or nil.
	known   *Stored
	version backend.Version
}

// NewRecordWriter returns a RecordWriter that has read nothing yet.
func NewRecordWriter(b *backend.Store) *RecordWriter { return &RecordWriter{backend: b} }

// Add is a [WriteFunc].
func (w *RecordWriter) Add(ctx context.Context, n *News) (size int, _ error) {
	room := budget.ForHistory(w.backend.WriteBudget).Size
	return w.edit(ctx, func(h *Stored) *Stored { return h.merged(*n, room) })
}

// Expire drops the results and outputs that are older than a time. It writes nothing if it knows of none.
func (w *RecordWriter) Expire(ctx context.Context, before time.Time) error {
	_, err := w.edit(ctx, func(h *Stored) *Stored {
		next := *h
		next.Results = slices.DeleteFunc(slices.Clone(h.Results), func(r storedResult) bool { return TimeOf(&r.Value).Before(before) })
		next.Outputs = slices.DeleteFunc(slices.Clone(h.Outputs), func(o storedOutput) bool { return o.Value.Ended.Before(before) })
		if len(next.Results) == len(h.Results) && len(next.Outputs) == len(h.Outputs) {
			return nil
		}
		return &next
	})
	return err
}

// edit replaces the record with what change returns, unless that is nil. change is called again after a conflict.
func (w *RecordWriter) edit(ctx context.Context, change func(*Stored) *Stored) (size int, _ error) {
	for {
		if err := w.load(ctx); err != nil {
			return 0, err
		}
		next := change(w.known)
		if next == nil {
			return 0, nil
		}
		data, err := json.Marshal(next)
		if err != nil {
			return 0, err
		}
		w.known = nil
		w.version, err = w.backend.History.Swap(ctx, w.version, data)
		if err == nil {
			w.known = next
		}
		if !errors.Is(err, backend.ErrConflict) {
			return len(data), err
		}
	}
}

// load reads the record, unless it is known.
func (w *RecordWriter) load(ctx context.Context) error {
	if w.known != nil {
		return nil
	}
	snapshot, err := w.backend.History.Load(ctx)
	if err != nil {
		return err
	}
	w.version = snapshot.Version
	w.known, err = Decode(snapshot)
	return err
}
