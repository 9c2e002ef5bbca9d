package backend

import (
	"context"

	"github.com/leadcron/leadcron/internal/resting"
)

// Observer is told how a request has ended. record is "lock", "ledger", "base", "mailbox",
// "history" or "key", and operation is "read", "write" or "watch".
type Observer func(ctx context.Context, record, operation string, err error)

// Observed returns a copy of s that tells observe of its requests. Of those to
// Rows, it tells the ones that stand for requests to the ledger or the history.
func (s Store) Observed(observe Observer) *Store {
	s.Lock = observedRecord[Lock]{s.Lock, "lock", observe}
	s.Ledger = observedRecord[[]byte]{s.Ledger, "ledger", observe}
	s.History = observedRecord[[]byte]{s.History, "history", observe}
	if s.ForeignLock != nil {
		s.ForeignLock = observedKey{s.ForeignLock, observe}
	}
	if s.Rows != nil {
		s.Rows = observedRows{s.Rows, observe}
		return &s
	}
	s.Mailbox = observedRecord[[]byte]{s.Mailbox, "mailbox", observe}
	shards := make([]Record[[]byte], len(s.Shards))
	for i, shard := range s.Shards {
		shards[i] = observedRecord[[]byte]{shard, "base", observe}
	}
	s.Shards = shards
	return &s
}

// pass tells the Observer of err, and returns it.
func (o Observer) pass(ctx context.Context, record, operation string, err error) error {
	o(ctx, record, operation, err)
	return err
}

type observedRecord[T any] struct {
	inner Record[T]
	name  string
	Observer
}

func (r observedRecord[T]) Load(ctx context.Context) (Snapshot[T], error) {
	snapshot, err := r.inner.Load(ctx)
	return snapshot, r.pass(ctx, r.name, "read", err)
}

func (r observedRecord[T]) Swap(ctx context.Context, old Version, value T) (Version, error) {
	version, err := r.inner.Swap(ctx, old, value)
	return version, r.pass(ctx, r.name, "write", err)
}

func (r observedRecord[T]) Watch(ctx context.Context, seen func(Snapshot[T])) error {
	return r.pass(ctx, r.name, "watch", r.inner.Watch(ctx, seen))
}

type observedRows struct {
	Rows
	Observer
}

func (r observedRows) Swap(ctx context.Context, old Version, head []byte, changes *RowChanges) (Version, error) {
	version, err := r.Rows.Swap(ctx, old, head, changes)
	return version, r.pass(ctx, "ledger", "write", err)
}

func (r observedRows) Load(ctx context.Context, selection resting.Selection) (Snapshot[[]byte], resting.Found, error) {
	head, found, err := r.Rows.Load(ctx, selection)
	return head, found, r.pass(ctx, "ledger", "read", err)
}

func (r observedRows) AddHistory(ctx context.Context, history []HistoryRow) error {
	return r.pass(ctx, "history", "write", r.Rows.AddHistory(ctx, history))
}

type observedKey struct {
	inner ForeignLock
	Observer
}

func (k observedKey) Watch(ctx context.Context, seen func(ForeignLockState)) error {
	return k.pass(ctx, "key", "watch", k.inner.Watch(ctx, seen))
}

func (k observedKey) Take(ctx context.Context, self Member) error {
	return k.pass(ctx, "key", "write", k.inner.Take(ctx, self))
}

func (k observedKey) Release(ctx context.Context, self Member) error {
	return k.pass(ctx, "key", "write", k.inner.Release(ctx, self))
}
