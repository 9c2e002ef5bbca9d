// Package faulty puts the memory backend behind connections that fail, for
// replicas that crash and freeze. It is meant for a [testing/synctest] bubble.
package faulty

import (
	"context"
	"errors"
	"sync"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/leader/memory"
)

// Server is the backend that the replicas of one role share.
type Server struct {
	// OnLedger, if set before the first Connect, is called after each change of
	// the ledger and before the next. It must not block.
	OnLedger func()
	// OnLedgerChange is the same, and is told the cause.
	OnLedgerChange func(LedgerChange)
	// Keyed, if set by then, makes a leader need a key as well as the lock.
	Keyed bool
	// WriteBudget and SmallLedger, if set by then, are those of each process's Store.
	// With a budget, a record is also as small as on Kubernetes.
	WriteBudget, SmallLedger int
	// Window and Held are likewise, for a Server with rows.
	Window, Held int

	store    backend.Store
	lock     deletable
	ledger   *ledgerRecord
	key      backend.Record[backend.Lock]
	underway sync.WaitGroup

	mu      sync.Mutex
	members map[string]*Process // by incarnation
}

// NewServer returns an empty Server with shards.
func NewServer(role string) *Server {
	s := &Server{store: *backend.Unwrap(memory.New(role)), members: map[string]*Process{}}
	s.lock, s.key = deletable{s.store.Lock}, backend.Unwrap(memory.New(role)).Lock
	s.ledger = &ledgerRecord{server: s}
	s.store.Lock, s.store.Ledger = s.lock, s.ledger
	for i := range s.store.Shards {
		s.store.Shards[i] = &ledgerRecord{server: &Server{}} // with no hooks
	}
	return s
}

// NewServerWithRows returns an empty Server that keeps a base as PostgreSQL does.
func NewServerWithRows(role string) *Server {
	s := NewServer(role)
	s.store.Mailbox, s.store.Shards = nil, nil
	s.store.Rows, s.store.MaxJobs, s.store.MaxStored = rows{ledger: s.ledger}, backend.MaxJobsInRows, backend.MaxStoredInRows
	return s
}

// Backend gives access with no faults.
func (s *Server) Backend() *backend.Handle { return backend.Wrap(&s.store) }

// SetOtherRoles makes the Server's backends read another role from the Server that find returns. Call it before the first Connect.
// A role for which that is nil cannot be read.
func (s *Server) SetOtherRoles(find func(role string) *Server) {
	s.store.ForReading = func(role string) (*backend.Store, error) {
		other := find(role)
		if other == nil {
			return nil, errors.New("the role is out of reach")
		}
		return &other.store, nil
	}
}

// Wait returns once no request is on its way. Call it after the replicas have stopped.
func (s *Server) Wait() { s.underway.Wait() }

// DeleteLock removes the lock, whoever holds it.
func (s *Server) DeleteLock() {
	overwrite(s.lock.stored, func(backend.Lock) backend.Lock { return tombstone })
}

// BlankLock takes the holder out of the lock, as a deposed client-go elector does.
func (s *Server) BlankLock() {
	overwrite(s.lock.stored, func(l backend.Lock) backend.Lock {
		if l == tombstone {
			return l
		}
		return backend.Lock{Term: l.Term, Lease: l.Lease}
	})
}

// DeleteKey removes the key, whoever holds it.
func (s *Server) DeleteKey() {
	overwrite(s.key, func(backend.Lock) backend.Lock { return backend.Lock{} })
}

func overwrite(record backend.Record[backend.Lock], change func(backend.Lock) backend.Lock) {
	_ = update(context.Background(), record, change) // only an ended context fails it
}

// tombstone is stored in place of a deleted lock.
var tombstone = backend.Lock{Holder: "\x00deleted"}

// deletable shows a tombstone as a missing record, and the foreign mark as Lock.Foreign.
type deletable struct{ stored backend.Record[backend.Lock] }

func present(s backend.Snapshot[backend.Lock]) backend.Snapshot[backend.Lock] {
	if s.Value == tombstone {
		return backend.Snapshot[backend.Lock]{}
	}
	if s.Value.Incarnation == foreignMark {
		s.Value.Incarnation, s.Value.Foreign = "", true
	}
	return s
}

func (d deletable) Load(ctx context.Context) (backend.Snapshot[backend.Lock], error) {
	s, err := d.stored.Load(ctx)
	return present(s), err
}

func (d deletable) Swap(ctx context.Context, old backend.Version, lock backend.Lock) (backend.Version, error) {
	if s, _ := d.stored.Load(ctx); old == backend.Missing && s.Value == tombstone {
		old = s.Version
	}
	return d.stored.Swap(ctx, old, lock)
}

func (d deletable) Watch(ctx context.Context, seen func(backend.Snapshot[backend.Lock])) error {
	return d.stored.Watch(ctx, func(s backend.Snapshot[backend.Lock]) { seen(present(s)) })
}
