package faulty

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
)

var (
	errDead    = errors.New("the process is dead")
	errNetwork = errors.New("the connection to the backend was reset")
	errRefused = errors.New("the backend refuses to write the ledger")
)

// ErrNotReady is why a process may not lead after SetReady(false).
var ErrNotReady = errors.New("the replica is not ready")

// Process is one life of a replica, as the backend and the clock see it.
type Process struct {
	// OnStep, if set, is called at each [Process.Step], and may freeze or kill
	// the process. io says that the step is one end of a request.
	OnStep func(io bool)
	// Fate, if set, decides what becomes of each request and each report of a watch.
	Fate func() Fate
	// OnRequest, if set, is called when a read or write of anything but
	// the lock returns to its caller.
	OnRequest func(Request)

	server      *Server
	skew        atomic.Int64
	ledgerDelay atomic.Int64

	frozen, cut, unready, dead, proven, ledgerRefused, mailboxOnly, deaf flag
}

// Connect returns a new process with a sound connection and a true clock.
func (s *Server) Connect() *Process { return &Process{server: s} }

// Backend returns the process's side of the Server.
func (p *Process) Backend() *backend.Handle { return p.connect(false) }

// GuestBackend is Backend, but OnRequest is told that the requests are a guest's.
func (p *Process) GuestBackend() *backend.Handle { return p.connect(true) }

func (p *Process) connect(guest bool) *backend.Handle {
	store := p.server.store
	store.Lock = link{p, store.Lock}
	store.Ledger = routedRecord{route{p, Head, guest}, stallable{p.server.ledger}}
	store.History = routedRecord{route{p, History, guest}, store.History}
	if store.Rows != nil {
		store.Rows = routedRows{p, guest, rows{ledger: p.server.ledger, stalls: true}}
	} else {
		store.Mailbox = routedRecord{route{p, Mailbox, guest}, store.Mailbox}
		store.Shards = nil
		for _, shard := range p.server.store.Shards {
			store.Shards = append(store.Shards, routedRecord{route{p, Base, guest}, shard})
		}
	}
	store.Clock, store.WriteBudget, store.SmallLedger = p.Clock, p.server.WriteBudget, p.server.SmallLedger
	store.Window, store.Held = p.server.Window, p.server.Held
	if p.server.WriteBudget > 0 {
		store.MaxBytes = backend.KubernetesMaxBytes
	}
	store.DeathDetector, store.Readiness = deathDetector{p}, readiness{p}
	if p.server.Keyed {
		store.ForeignLock = key{link{p, p.server.key}}
	}
	return backend.Wrap(&store)
}

// Step is a point where the process can freeze or die. It blocks while the
// process is frozen, and reports whether it is alive.
func (p *Process) Step() bool { return p.step(false) }

// IOStep is Step, before an effect that others can see.
func (p *Process) IOStep() bool { return p.step(true) }

func (p *Process) step(io bool) bool {
	if p.OnStep != nil {
		p.OnStep(io)
	}
	for p.frozen.on.Load() && !p.dead.on.Load() {
		select {
		case <-p.frozen.is(false):
		case <-p.Dead():
		}
	}
	return !p.dead.on.Load()
}

// Clock is the process's wall clock. There is a step on each side of the reading.
func (p *Process) Clock() time.Time {
	p.Step()
	defer p.Step()
	return time.Now().Add(time.Duration(p.skew.Load()))
}

// SetSkew sets how far the wall clock is ahead.
func (p *Process) SetSkew(d time.Duration) { p.skew.Store(int64(d)) }

// SetFrozen stops each goroutine at its next step, or lets them go on.
func (p *Process) SetFrozen(frozen bool) { p.frozen.set(frozen) }

// SetCut makes all that goes to or from the backend vanish, or mends that.
func (p *Process) SetCut(cut bool) { p.cut.set(cut) }

// SetLedgerRefused makes each write of the ledger fail without landing, or mends
// that. The lock and the history still work, and the ledger can be read.
func (p *Process) SetLedgerRefused(refused bool) { p.ledgerRefused.set(refused) }

// SetMailboxOnly takes away the right to write anything but the mailbox, or gives it back.
func (p *Process) SetMailboxOnly(only bool) { p.mailboxOnly.set(only) }

// SetDeaf makes the watches on the mailbox report nothing, or mends that.
func (p *Process) SetDeaf(deaf bool) { p.deaf.set(deaf) }

// SetLedgerDelay adds to the round trip of each read and write of the ledger and its mailbox.
func (p *Process) SetLedgerDelay(d time.Duration) { p.ledgerDelay.Store(int64(d)) }

// SetReady says whether the replica may lead, as its pod's readiness does.
func (p *Process) SetReady(ready bool) { p.unready.set(!ready) }

// Kill fails all further requests; those on their way may still land. The
// caller must end the process's goroutines, and ignore what they do meanwhile.
func (p *Process) Kill() { p.dead.set(true) }

// ProveDead kills the process, and lets the other replicas know for certain.
func (p *Process) ProveDead() {
	p.Kill()
	p.proven.set(true)
}

// Dead is closed once the process is killed.
func (p *Process) Dead() <-chan struct{} { return p.dead.is(true) }

// flag is a boolean that can be waited for.
type flag struct {
	on      atomic.Bool
	mu      sync.Mutex
	changed chan struct{}
}

func (f *flag) set(on bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.on.Swap(on) != on && f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}

// is returns a channel that is closed once the flag has the value.
func (f *flag) is(on bool) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.on.Load() == on {
		already := make(chan struct{})
		close(already)
		return already
	}
	if f.changed == nil {
		f.changed = make(chan struct{})
	}
	return f.changed
}

// await waits for c, and for news of it to reach the process.
func (p *Process) await(ctx context.Context, c <-chan struct{}) error {
	select {
	case <-c:
	case <-ctx.Done():
	}
	select {
	case <-p.cut.is(false):
	case <-ctx.Done():
	}
	if !p.Step() {
		return errDead
	}
	return ctx.Err()
}

type deathDetector struct{ *Process }

func (w deathDetector) Register(_ context.Context, self backend.Member) (func(), error) {
	w.server.mu.Lock()
	defer w.server.mu.Unlock()
	w.server.members[self.Incarnation] = w.Process
	return func() {}, nil
}

func (w deathDetector) AwaitDeath(ctx context.Context, lock backend.Lock) error {
	w.server.mu.Lock()
	holder := w.server.members[lock.Incarnation]
	w.server.mu.Unlock()
	if holder == nil {
		return backend.ErrNoProof
	}
	return w.await(ctx, holder.proven.is(true))
}

type readiness struct{ *Process }

func (g readiness) Watch(ctx context.Context, _ backend.Member, seen func(error)) error {
	for unready := g.unready.on.Load(); ; unready = !unready {
		if err := g.await(ctx, g.unready.is(unready)); err != nil {
			return err
		}
		if unready {
			seen(ErrNotReady)
		} else {
			seen(nil)
		}
	}
}
