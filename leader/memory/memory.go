// Package memory keeps a role's lock and ledger in one process, for tests.
//
// Electors that are given the same backend compete as replicas do. Nothing
// outlives the process, so a restart forgets what ran. The backend starts no
// goroutine and reads no clock, and works inside a [testing/synctest] bubble.
package memory

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/leader"
)

// New returns an empty backend for role. Two calls share nothing, even for one role.
// The backends that its ForRole returns for one role do share their records.
func New(role string) *leader.Backend {
	all := &roles{stores: map[string]*backend.Store{}}
	return backend.Wrap(all.store(role))
}

// roles has the Stores that come from one call of New.
type roles struct {
	mu     sync.Mutex
	stores map[string]*backend.Store
}

func (r *roles) store(role string) *backend.Store {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stores[role] == nil {
		r.stores[role] = newStore(role)
		r.stores[role].ForRole = func(role string) (*backend.Store, error) { return r.store(role), nil }
	}
	return r.stores[role]
}

func newStore(role string) *backend.Store {
	ledger := &record[[]byte]{stored: storedBytes}
	shards := make([]backend.Record[[]byte], backend.ShardCount)
	for i := range shards {
		shards[i] = &record[[]byte]{stored: storedBytes}
	}
	return &backend.Store{
		Kind:     "memory",
		Role:     role,
		Location: fmt.Sprintf("memory at %p", ledger),
		MaxJobs:  backend.MaxJobs,
		MaxBytes: backend.MaxBytes,
		Lock:     &record[backend.Lock]{stored: storedLock},
		Ledger:   ledger,
		History:  &record[[]byte]{stored: storedBytes},
		Shards:   shards,
		Mailbox:  &record[[]byte]{stored: storedBytes},
	}
}

// storedLock drops what no other backend would store: the fields that Swap
// ignores, and the times' monotonic readings.
func storedLock(l backend.Lock) (backend.Lock, error) {
	l.Foreign = false
	l.Place = ""
	l.Acquired = l.Acquired.Round(0)
	l.Renewed = l.Renewed.Round(0)
	return l, nil
}

func storedBytes(b []byte) ([]byte, error) {
	if len(b) > backend.MaxBytes {
		return nil, fmt.Errorf("a record of %d bytes is above the limit of %d", len(b), backend.MaxBytes)
	}
	return bytes.Clone(b), nil
}

// record is a backend.Record whose version is the number of its writes.
type record[T any] struct {
	// stored checks a value, and makes the copy that is kept.
	stored func(T) (T, error)

	mu     sync.Mutex
	state  backend.Snapshot[T]
	writes uint64
	// watchers has a channel for each Watch in progress. Watch makes it, so that
	// under testing/synctest it belongs to the caller's bubble.
	watchers map[chan struct{}]struct{}
}

func (r *record[T]) Load(ctx context.Context) (backend.Snapshot[T], error) {
	if err := ctx.Err(); err != nil {
		return backend.Snapshot[T]{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state, nil
}

func (r *record[T]) Swap(ctx context.Context, old backend.Version, value T) (backend.Version, error) {
	if err := ctx.Err(); err != nil {
		return backend.Missing, err
	}
	value, err := r.stored(value)
	if err != nil {
		return backend.Missing, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state.Version != old {
		return backend.Missing, backend.ErrConflict
	}
	r.writes++
	r.state = backend.Snapshot[T]{Value: value, Version: backend.Version(strconv.FormatUint(r.writes, 10))}
	for changed := range r.watchers {
		select {
		case changed <- struct{}{}:
		default: // a signal is waiting already
		}
	}
	return r.state.Version, nil
}

func (r *record[T]) Watch(ctx context.Context, seen func(backend.Snapshot[T])) error {
	changed := make(chan struct{}, 1)
	r.mu.Lock()
	if r.watchers == nil {
		r.watchers = map[chan struct{}]struct{}{}
	}
	r.watchers[changed] = struct{}{}
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.watchers, changed)
	}()
	for {
		state, err := r.Load(ctx)
		if err != nil {
			return err
		}
		seen(state)
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
