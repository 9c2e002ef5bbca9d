package metrics

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
)

// Instrument returns b, with its writes, its faults and the lock's renewals counted.
func (c *Counters) Instrument(b *backend.Handle) *backend.Handle {
	store := *backend.Unwrap(b)
	store.Lock = lock{record[backend.Lock]{store.Lock, faults{c, "lock"}}}
	store.Ledger = record[[]byte]{store.Ledger, faults{c, "ledger"}}
	store.History = record[[]byte]{store.History, faults{c, "history"}}
	if store.Rows != nil {
		store.Rows = rows{store.Rows, faults{c, "ledger"}}
	} else {
		store.Mailbox = record[[]byte]{store.Mailbox, faults{c, "mailbox"}}
		store.Shards = slices.Clone(store.Shards)
		for i, shard := range store.Shards {
			store.Shards[i] = record[[]byte]{shard, faults{c, "base"}}
		}
	}
	if store.ForeignLock != nil {
		store.ForeignLock = key{store.ForeignLock, faults{c, "key"}}
	}
	return backend.Wrap(&store)
}

type faults struct {
	*Counters
	record string
}

// failed tells a fault from a lost race, and from a request that its maker withdrew.
func failed(ctx context.Context, err error) bool {
	lostRace := errors.Is(err, backend.ErrConflict) || errors.Is(err, backend.ErrForeignLockHeld)
	withdrawn := errors.Is(ctx.Err(), context.Canceled)
	return err != nil && !lostRace && !withdrawn
}

func (f faults) count(ctx context.Context, operation string, err error) error {
	if failed(ctx, err) {
		f.backendErrors.WithLabelValues(f.record, operation).Inc()
		if operation == "write" && (f.record == "ledger" || f.record == "base") {
			f.recent.noteWriteFault(err)
		}
	}
	if err == nil && operation == "write" {
		f.backendWrites.WithLabelValues(f.record).Inc()
	}
	return err
}

type record[T any] struct {
	inner backend.Record[T]
	faults
}

func (r record[T]) Load(ctx context.Context) (backend.Snapshot[T], error) {
	snapshot, err := r.inner.Load(ctx)
	return snapshot, r.count(ctx, "read", err)
}

func (r record[T]) Swap(ctx context.Context, old backend.Version, value T) (backend.Version, error) {
	version, err := r.inner.Swap(ctx, old, value)
	return version, r.count(ctx, "write", err)
}

func (r record[T]) Watch(ctx context.Context, seen func(backend.Snapshot[T])) error {
	return r.count(ctx, "watch", r.inner.Watch(ctx, seen))
}

// rows counts the requests that stand for those of the ledger.
type rows struct {
	backend.Rows
	faults
}

func (r rows) Swap(ctx context.Context, old backend.Version, head []byte, changes *backend.RowChanges) (backend.Version, error) {
	version, err := r.Rows.Swap(ctx, old, head, changes)
	return version, r.count(ctx, "write", err)
}

func (r rows) Load(ctx context.Context, only []string) (backend.Snapshot[[]byte], backend.Entries, error) {
	head, entries, err := r.Rows.Load(ctx, only)
	return head, entries, r.count(ctx, "read", err)
}

type lock struct{ record[backend.Lock] }

func (l lock) Swap(ctx context.Context, old backend.Version, value backend.Lock) (backend.Version, error) {
	began := time.Now()
	version, err := l.record.Swap(ctx, old, value)
	switch {
	case value.Holder == "" || value.Renewed.Equal(value.Acquired): // a release or an acquisition
	case err == nil:
		l.renewal.Observe(time.Since(began).Seconds())
	case failed(ctx, err):
		l.renewalErrors.Inc()
	}
	return version, err
}

type key struct {
	inner backend.ForeignLock
	faults
}

func (k key) Watch(ctx context.Context, seen func(backend.ForeignLockState)) error {
	return k.count(ctx, "watch", k.inner.Watch(ctx, seen))
}

func (k key) Take(ctx context.Context, self backend.Member) error {
	return k.count(ctx, "write", k.inner.Take(ctx, self))
}

func (k key) Release(ctx context.Context, self backend.Member) error {
	return k.count(ctx, "write", k.inner.Release(ctx, self))
}
