package faulty

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/testkit/restingtest"
)

// errNoReply makes a link drop the reply to a write that has landed.
var errNoReply = errors.New("the write is not acknowledged")

// DeleteLedger removes the ledger's head and its base.
func (s *Server) DeleteLedger() {
	state, _ := s.ledger.read()
	state.head, state.entries = backend.Snapshot[[]byte]{}, restingtest.Table{}
	s.ledger.replace(state, func() {
		for _, shard := range s.store.Shards {
			shard.(*ledgerRecord).replace(ledgerState{}, func() {})
		}
	})
}

// DeleteHead removes the ledger's head, and leaves its base.
func (s *Server) DeleteHead() {
	state, _ := s.ledger.read()
	state.head = backend.Snapshot[[]byte]{}
	s.ledger.replace(state, func() {})
}

// BackUpLedger returns a function that puts head and base back as they are now, under new versions.
// It does nothing if the head is still the same: no leader could tell that from a damaged base.
func (s *Server) BackUpLedger() (restore func()) {
	// The head is read first, so no shard is older than it says.
	head, _ := s.ledger.read()
	shards := make([]ledgerState, len(s.store.Shards))
	for i := range shards {
		shards[i], _ = s.store.Shards[i].(*ledgerRecord).read()
	}
	return func() {
		if now, _ := s.ledger.read(); bytes.Equal(now.head.Value, head.head.Value) {
			return
		}
		s.ledger.replace(head, func() {
			for i, shard := range shards {
				s.store.Shards[i].(*ledgerRecord).replace(shard, func() {})
			}
		})
	}
}

// StallLedger acts as a primary database that has lost its synchronous standby:
// writes of the ledger land and can be read back, but no reply ever comes. A
// write that is acknowledged after the stall makes the earlier ones durable.
// Writes through [Server.Backend] are not stalled.
func (s *Server) StallLedger(stalled bool) { s.ledger.stalled.set(stalled) }

// RollBackLedger acts as a failover to that standby: it undoes the stalled
// writes that no acknowledged write has followed, and reports whether there were any.
func (s *Server) RollBackLedger() bool { return s.ledger.rollBack() }

// LedgerChange says why the ledger has a new state.
type LedgerChange int

// The changes of a ledger.
const (
	Written    LedgerChange = iota // by a replica or a Control
	Stalled                        // the same, during a stall
	Replaced                       // deleted, or restored from a backup
	RolledBack                     // to the last durable state
)

// ledgerState is a record, with the rows that are written together with it. It never changes.
type ledgerState struct {
	head    backend.Snapshot[[]byte]
	entries restingtest.Table
	history []backend.HistoryRow
	letters []backend.Letter
}

// ledgerRecord is a record that can lose writes. The memory backend's cannot
// go missing, nor return to an earlier version.
type ledgerRecord struct {
	server  *Server
	stalled flag

	writing sync.Mutex // held across a change and the Server's hooks; guards what follows
	writes  uint64
	durable ledgerState

	mu      sync.Mutex // with writing, guards what follows
	visible ledgerState
	changed chan struct{} // nil while nobody waits
}

// read returns the visible state, and a channel that is closed at its next change.
func (r *ledgerRecord) read() (ledgerState, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return r.visible, r.changed
}

func (r *ledgerRecord) Load(ctx context.Context) (backend.Snapshot[[]byte], error) {
	if err := ctx.Err(); err != nil {
		return backend.Snapshot[[]byte]{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.visible.head, nil
}

func (r *ledgerRecord) Watch(ctx context.Context, seen func(backend.Snapshot[[]byte])) error {
	var last backend.Version
	for first := true; ctx.Err() == nil; first = false {
		state, changed := r.read()
		if first || state.head.Version != last { // the letters may be all that has changed
			last = state.head.Version
			seen(state.head)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (r *ledgerRecord) Swap(ctx context.Context, old backend.Version, value []byte) (backend.Version, error) {
	return r.swap(ctx, old, value, nil, false)
}

// swap writes the record and changes, which may be nil. stalls says that a stall applies.
func (r *ledgerRecord) swap(ctx context.Context, old backend.Version, value []byte, changes *backend.RowChanges, stalls bool) (backend.Version, error) {
	if err := ctx.Err(); err != nil {
		return backend.Missing, err
	}
	if len(value) > backend.MaxBytes {
		return backend.Missing, fmt.Errorf("a record of %d bytes is above the limit of %d", len(value), backend.MaxBytes)
	}
	r.writing.Lock()
	defer r.writing.Unlock()
	if r.visible.head.Version != old {
		return backend.Missing, backend.ErrConflict
	}
	next := r.visible.changed(changes)
	next.head = backend.Snapshot[[]byte]{Value: bytes.Clone(value), Version: r.newVersion()}
	if stalls && r.stalled.on.Load() {
		r.show(next, Stalled)
		return backend.Missing, errNoReply
	}
	r.show(next, Written)
	return next.head.Version, nil
}

// replace calls alongside when no write can come between that and the new state.
func (r *ledgerRecord) replace(state ledgerState, alongside func()) {
	r.writing.Lock()
	defer r.writing.Unlock()
	alongside()
	state.letters = r.visible.letters
	if state.head.Version != backend.Missing {
		state.head.Version = r.newVersion()
	}
	r.show(state, Replaced)
}

func (r *ledgerRecord) rollBack() bool {
	r.writing.Lock()
	defer r.writing.Unlock()
	if r.visible.head.Version == r.durable.head.Version {
		return false
	}
	r.show(r.durable, RolledBack)
	return true
}

func (r *ledgerRecord) newVersion() backend.Version {
	r.writes++
	return backend.Version(strconv.FormatUint(r.writes, 10))
}

// show makes state visible. The caller holds writing.
func (r *ledgerRecord) show(state ledgerState, change LedgerChange) {
	if change != Stalled {
		r.durable = state
	}
	r.setVisible(state)
	if r.server.OnLedgerChange != nil {
		r.server.OnLedgerChange(change)
	}
	if r.server.OnLedger != nil {
		r.server.OnLedger()
	}
}

func (r *ledgerRecord) setVisible(state ledgerState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.visible = state
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

// stallable is the ledger as the processes reach it.
type stallable struct{ *ledgerRecord }

func (s stallable) Swap(ctx context.Context, old backend.Version, value []byte) (backend.Version, error) {
	return s.swap(ctx, old, value, nil, true)
}
