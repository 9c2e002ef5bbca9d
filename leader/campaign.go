package leader

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/retry"
)

const (
	forever = time.Duration(1<<63 - 1)
	// lastTryWait is how long a try for the lock may go on after a shutdown.
	lastTryWait = 500 * time.Millisecond
)

// campaign is a replica's time as a follower.
type campaign struct {
	*Elector

	// lastWrite is this replica's last write of the lock, which may have landed
	// although it returned an error, and the ledger's term before it.
	lastWrite struct{ sequence, priorTerm uint64 }
	// sitOutUntil is the earliest time of the next try.
	sitOutUntil time.Time
	// loggedNotReady is the reason for not campaigning that was logged last.
	loggedNotReady string
}

// campaign returns the next term, granted, or nil when ctx ends.
func (e *Elector) campaign(ctx context.Context) *leadership {
	c := campaign{Elector: e}
	fault := retry.NewFault(e.log, "acquire the lock")
	backoff := retry.Backoff{Max: 2 * e.config.RetryPeriod}
	var holder deathWatch
	defer holder.stop()
	// freeSince is when nothing but the Balancer began to rule out a try, or zero.
	var freeSince time.Time
	for ctx.Err() == nil {
		o := e.observer.get()
		holder.follow(ctx, e, o.lock.Value)
		c.logNotReady(o.notReady)
		c.introduceOnce(ctx, o)
		if wait := c.waitBeforeTry(o); wait > 0 {
			freeSince = time.Time{}
			c.awaitChange(ctx, wait)
			continue
		}
		if freeSince.IsZero() {
			freeSince = time.Now()
		}
		if wait := e.config.Balancer.beginTry(e, freeSince); wait > 0 {
			c.awaitChange(ctx, wait)
			continue
		}

		won, wait, err := c.try(ctx, o)
		e.config.Balancer.endTry(e, won, err)
		freeSince = time.Time{}
		switch {
		case won != nil:
			fault.Report(nil)
			return won
		case err == nil || ctx.Err() != nil:
			c.awaitChange(ctx, wait)
		case errors.Is(err, errLockTaken): // the observer has the winner's lock already
			e.failedToAcquire(err)
		default:
			e.failedToAcquire(err)
			if !errors.Is(err, backend.ErrForeignLockHeld) {
				fault.Report(err)
			}
			retry.Sleep(ctx, backoff.Next())
		}
	}
	return nil
}

func (c *campaign) logNotReady(reason error) {
	if reason == nil || errors.Is(reason, errNotChecked) || reason.Error() == c.loggedNotReady {
		return
	}
	c.loggedNotReady = reason.Error()
	c.log.Info("not campaigning", "reason", c.loggedNotReady)
}

// awaitChange waits until the observer has news, for at most limit.
func (c *campaign) awaitChange(ctx context.Context, limit time.Duration) {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-c.observer.changed:
	case <-ctx.Done():
	}
}

// waitBeforeTry is how long a try is ruled out by what is known without the ledger.
func (c *campaign) waitBeforeTry(o observed) time.Duration {
	if o.lockSeen.IsZero() || !o.foreignLockKnown || o.blocked || o.notReady != nil {
		return forever
	}
	wait := time.Until(c.sitOutUntil)
	if c.anotherMayHoldLock(o) {
		wait = max(wait, c.leaseOf(o)-time.Since(o.lockSeen))
	}
	return wait
}

func (c *campaign) anotherMayHoldLock(o observed) bool {
	lock := o.lock.Value
	return lock.Holder != "" && lock.Incarnation != c.self.Incarnation && !o.isProvenDead(lock.Incarnation)
}

func (c *campaign) leaseOf(o observed) time.Duration {
	if lease := o.lock.Value.Lease; lease > 0 {
		return lease
	}
	return c.config.LeaseDuration
}

// priorTermIsOver reports whether the ledger's term is known to have ended. A vacant
// lock does not show that, since a lock can be deleted or blanked under its holder.
func (c *campaign) priorTermIsOver(o observed, prior ledger.Head) bool {
	lock := o.lock.Value
	switch {
	case lock.Incarnation == c.self.Incarnation && lock.Sequence == c.lastWrite.sequence && prior.Term == c.lastWrite.priorTerm:
		// This replica's last write has landed, and the term was over when it was sent.
		return true
	case prior.Term == 0:
		// There is no ledger. Either nobody has ever led, or the holder must have
		// released the lock itself: nothing else leaves a sequence in a vacant lock.
		return o.highestTerm == 0 || lock.Holder == "" && lock.Sequence > 0
	}
	return prior.Released || prior.Incarnation == c.self.Incarnation || o.isProvenDead(prior.Incarnation)
}

// try takes the role, or says how much longer the lock must stay unchanged.
func (c *campaign) try(ctx context.Context, o observed) (_ *leadership, wait time.Duration, _ error) {
	// A try that a shutdown cut short could leave the lock or the ledger taken,
	// and the others waiting out the lease.
	ctx, stop := outlast(ctx, lastTryWait)
	defer stop()
	bounded, cancel := context.WithTimeout(ctx, c.config.RenewDeadline)
	defer cancel()
	prior, ledgerVersion, err := ledger.Load(bounded, c.store)
	if err != nil {
		return nil, 0, err
	}
	highestTerm := max(o.highestTerm, prior.Term)
	if c.anotherMayHoldLock(o) || !c.priorTermIsOver(o, prior) {
		if o.lock.Version == backend.Missing {
			// A missing lock has no version, so nobody could tell that it has not been
			// made and deleted again during the wait. A vacant one is written first.
			_, err := c.swapLock(bounded, o, backend.Lock{Term: highestTerm, Lease: max(prior.Lease, c.config.LeaseDuration)})
			return nil, 0, err
		}
		if wait := max(c.leaseOf(o), prior.Lease) - time.Since(o.lockSeen); wait > 0 {
			return nil, wait, nil
		}
	}
	if wait := c.waitForSuccessor(o, prior); wait > 0 {
		return nil, wait, nil
	}

	sent := now(c.clock)
	c.sequence++
	c.lastWrite.sequence, c.lastWrite.priorTerm = c.sequence, prior.Term
	lock, err := c.swapLock(bounded, o, backend.Lock{
		Holder: c.self.Identity, Incarnation: c.self.Incarnation, Term: highestTerm + 1, Sequence: c.sequence,
		Lease: c.config.LeaseDuration, Acquired: sent.wall, Renewed: sent.wall,
	})
	if err != nil {
		return nil, 0, err
	}

	// The term keeps ctx's values, but outlives it for the length of the step-down.
	l := c.newLeadership(context.WithoutCancel(ctx), lock, sent)
	next := ledger.Head{
		Term: lock.Value.Term, Leader: c.self.Identity, Incarnation: c.self.Incarnation,
		Since: sent.wall, Lease: c.config.LeaseDuration, ForeignUntil: o.foreignUntil,
	}
	if o.foreignLeads() {
		next.ForeignUntil = sent.wall
	}
	if err := l.begin(ctx, prior, ledgerVersion, next); err != nil {
		c.abandon(l, err)
		return nil, 0, err
	}
	return l, 0, nil
}

// abandon gives up a lock whose term could not begin.
func (c *campaign) abandon(l *leadership, cause error) {
	l.term.lose(cause)
	lockReached := l.release(cause)
	if lockReached && errors.Is(cause, errDeadline) {
		// This replica can write the lock but not the ledger. If it tried
		// again at once, it would keep the lock from one that can do both.
		c.sitOutUntil = time.Now().Add(c.timeForAnother())
	}
}

// swapLock writes the lock over the one in o, and brings the observer up to date.
func (c *campaign) swapLock(ctx context.Context, o observed, lock backend.Lock) (backend.Snapshot[backend.Lock], error) {
	var none backend.Snapshot[backend.Lock]
	version, err := c.store.Lock.Swap(ctx, o.lock.Version, lock)
	if err == nil {
		written := backend.Snapshot[backend.Lock]{Value: lock, Version: version}
		c.observer.seeLock(written)
		return written, nil
	}
	if !errors.Is(err, backend.ErrConflict) {
		return none, err
	}
	if c.observer.get().lock.Version != o.lock.Version {
		return none, errLockTaken // the watch has reported the winner, which saves a read
	}
	found, err := c.store.Lock.Load(ctx)
	if err != nil {
		return none, err
	}
	if found.Version == o.lock.Version {
		return none, fmt.Errorf("the lock is unchanged, yet: %w", backend.ErrConflict)
	}
	c.observer.seeLock(found)
	return none, errLockTaken
}

// outlast returns a context that ends d after parent does.
func outlast(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	unlink := context.AfterFunc(parent, func() {
		retry.Sleep(ctx, d)
		cancel()
	})
	return ctx, func() {
		unlink()
		cancel()
	}
}

func (e *Elector) failedToAcquire(err error) {
	if e.config.PublishFailedEvents {
		bus.Publish(e.bus, OnFailedToAcquire{e.store.Role, err})
	}
}
