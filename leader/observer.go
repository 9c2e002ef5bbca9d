package leader

import (
	"errors"
	"sync"
	"time"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/clock"
)

var errNotChecked = errors.New("readiness is not known yet")

// observed is what a replica has last seen of the backend. Any of it may be out
// of date, so every write that rests on it is a compare-and-swap.
type observed struct {
	lock backend.Snapshot[backend.Lock]
	// lockSeen is when this version of the lock was first seen, on the monotonic
	// clock. It is zero until the first report.
	lockSeen time.Time
	// highestTerm is the highest that any version of the lock had.
	highestTerm uint64
	// provenDead is the incarnation of a holder that is proven dead.
	provenDead string

	// foreignLock is Spring's key. foreignLockKnown is false until its first report.
	foreignLock      backend.ForeignLockState
	foreignLockKnown bool
	// blocked says that a live elector of another implementation holds that key.
	blocked bool
	// foreignUntil is when such an elector was last seen to lead.
	foreignUntil time.Time

	// notReady is why this replica may not lead, or nil.
	notReady error
}

func (o observed) leader() string {
	if o.blocked {
		return o.foreignLock.Holder
	}
	return o.lock.Value.Holder
}

// foreignLeads reports whether an elector of another implementation holds either lock.
func (o observed) foreignLeads() bool {
	return o.blocked || o.lock.Value.Foreign && o.lock.Value.Holder != ""
}

func (o observed) isProvenDead(incarnation string) bool {
	return incarnation != "" && incarnation == o.provenDead
}

// observer gathers the reports of all watches, and publishes OnNewLeader.
type observer struct {
	role     string
	identity string
	bus      *bus.Bus
	clock    clock.Clock
	balancer *Balancer
	// changed has one reader at a time: the campaign, or else the leadership.
	changed chan struct{}

	mu        sync.Mutex
	observed  observed
	announced announcement
}

type announcement struct {
	identity string
	term     uint64
}

// reset forgets all that can go stale while nothing is watched.
func (r *observer) reset(store *backend.Store) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.observed = observed{highestTerm: r.observed.highestTerm, foreignLockKnown: store.ForeignLock == nil}
	if store.Readiness != nil {
		r.observed.notReady = errNotChecked
	}
}

func (r *observer) get() observed {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.observed
}

func (r *observer) update(change func(o *observed, now time.Time)) {
	now := r.clock.Now()
	defer r.balancer.observed() // after the unlock, since the Balancer reads observers under its own mutex
	r.mu.Lock()
	defer r.mu.Unlock()
	o := &r.observed
	foreignLed := o.foreignLeads()
	change(o, now)
	if foreignLed {
		o.foreignUntil = now
	}
	// A lock with a lower term than was seen before comes from a lagging watch.
	current := o.foreignLeads() || o.lock.Value.Term == o.highestTerm
	if news := (announcement{o.leader(), o.highestTerm}); current && news.identity != "" && news != r.announced {
		r.announced = news
		bus.Retain(r.bus, OnNewLeader{r.role, news.identity})
	}
	wake(r.changed)
}

func (r *observer) seeLock(lock backend.Snapshot[backend.Lock]) {
	r.update(func(o *observed, now time.Time) {
		if !o.lockSeen.IsZero() && lock.Version == o.lock.Version {
			return
		}
		o.lock, o.lockSeen = lock, time.Now()
		o.highestTerm = max(o.highestTerm, lock.Value.Term)
		if lock.Value.Foreign {
			o.foreignUntil = now
		}
	})
}

func (r *observer) seeForeignLock(state backend.ForeignLockState) {
	r.update(func(o *observed, now time.Time) {
		if state != o.foreignLock && state.Holder != "" && state.Incarnation == "" {
			o.foreignUntil = now
		}
		o.foreignLock, o.foreignLockKnown = state, true
		// An entry with this replica's own name was left by an earlier process.
		o.blocked = state.Blocked && state.Holder != r.identity
	})
}

func (r *observer) seeReadiness(notReady error) {
	r.update(func(o *observed, _ time.Time) { o.notReady = notReady })
}

func (r *observer) seeDeath(incarnation string) {
	r.update(func(o *observed, _ time.Time) { o.provenDead = incarnation })
}

// wake signals a channel with room for one signal, and never waits.
func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
