package leader

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
)

// leadership is a replica's time with the lock: a term, and its step-down.
type leadership struct {
	*Elector
	term *Context
	lock backend.Snapshot[backend.Lock] // as last written
	// session is nil until the ledger is fenced.
	session *ledger.Session
	// recheck makes renew write the lock now, which shows whether it is still this replica's.
	recheck chan struct{}
}

func (e *Elector) newLeadership(parent context.Context, lock backend.Snapshot[backend.Lock], sent instant) *leadership {
	term := newContext(parent, e.store.Role, lock.Value.Term, e.bus, e.log)
	term.deadline.clock, term.deadline.span = e.clock, e.config.RenewDeadline
	term.deadline.renewed.Store(&sent)
	term.balancer = e.config.Balancer
	return &leadership{Elector: e, term: term, lock: lock, recheck: make(chan struct{}, 1)}
}

// begin takes the foreign lock, fences the ledger and publishes the grant.
func (l *leadership) begin(ctx context.Context, prior ledger.Head, version backend.Version, next ledger.Head) error {
	term := l.term
	left, _ := term.deadline.left()
	expiry := time.AfterFunc(left, func() { term.lose(errDeadline) })
	defer expiry.Stop()
	ignoreShutdown := context.AfterFunc(ctx, func() { term.lose(ErrShutdown) })
	defer ignoreShutdown()

	if err := l.takeForeignLock(); err != nil {
		return err
	}
	session, err := ledger.Fence(l.store, l.policy("write the ledger"), ledger.Term{
		Context: &term.locked, WriteDeadline: l.config.RenewDeadline, Lose: term.lose, StepDown: term.stepDown, Yield: term.Yield,
		Asked: l.config.Balancer.asked, Hold: term.holdMovably,
	}, prior, version, next)
	if err != nil {
		return err
	}
	l.session = session
	term.ledgerAccess = ledger.NewAccess(session)

	// From here on a shutdown is a planned handover, which lead sees to.
	beforeShutdown := ignoreShutdown()
	if !beforeShutdown {
		return ErrShutdown
	}
	granted := term.grant()
	if !granted {
		return context.Cause(&term.active)
	}
	term.log.Info("leadership granted")
	if session.LastSeen().Yield {
		term.Yield()
	}
	return nil
}

func (l *leadership) takeForeignLock() error {
	if l.store.ForeignLock == nil {
		return nil
	}
	err := l.store.ForeignLock.Take(&l.term.locked, l.self)
	if err != nil && !errors.Is(err, backend.ErrForeignLockHeld) {
		// If only the reply was lost, a second try finds the write.
		err = l.store.ForeignLock.Take(&l.term.locked, l.self)
	}
	return err
}

// lead sees a granted term through, and returns how long to sit out after it.
func (l *leadership) lead(ctx context.Context) time.Duration {
	term := l.term
	var wg sync.WaitGroup
	wg.Go(l.renew)
	wg.Go(l.supervise)
	wg.Go(l.watchLedger)
	select {
	case <-term.active.Done():
	case <-ctx.Done():
	}
	term.checkDeadline()
	term.end(ErrShutdown) // if nothing else has; also waits until OnRevoked is published
	reason := context.Cause(&term.active)
	l.config.Balancer.termEnded(l.Elector, reason)
	if errors.Is(reason, ErrLost) || errors.Is(reason, ledger.ErrUnwritable) {
		term.log.Warn("leadership revoked", "reason", reason)
	} else {
		term.log.Info("leadership revoked", "reason", reason)
	}

	stopped := l.drain(reason)
	term.locked.cancel(reason)
	wg.Wait()
	if !stopped {
		term.log.Error("held work will not stop, so the lock is left to expire")
		return l.timeForAnother()
	}
	l.release(reason)
	switch {
	case errors.Is(reason, ledger.ErrUnwritable):
		return l.timeForAnother()
	case errors.Is(reason, ErrBalanced):
		return handOverBackoff
	case errors.Is(reason, ErrYielded):
		return l.config.YieldBackoff
	}
	return 0
}

// timeForAnother is how long to sit out so that another replica wins although
// the ledger does not show a release, which makes followers wait out the lease.
func (e *Elector) timeForAnother() time.Duration {
	return e.config.LeaseDuration + e.config.YieldBackoff
}

// watchLedger lets the session learn of operators' requests, and of a later term.
func (l *leadership) watchLedger() {
	ctx := &l.term.locked
	keepWatching(ctx, l.Elector, "watch the ledger", l.store.Ledger.Watch, func(s backend.Snapshot[[]byte]) {
		l.session.Notice(ctx, s.Version)
	})
}

// supervise ends the term when its deadline passes, when this replica is no longer
// ready, or when an elector of another implementation holds the foreign lock.
func (l *leadership) supervise() {
	term := l.term
	timer := time.NewTimer(forever)
	defer timer.Stop()
	var before observed
	for term.locked.Err() == nil {
		o := l.observer.get()
		if o.blocked {
			term.lose(fmt.Errorf("%w: %s", backend.ErrForeignLockHeld, o.foreignLock.Holder))
		} else if o.notReady != nil {
			term.stepDown(o.notReady)
		}
		// A watch may be reporting a state from before this term, so its word that
		// a lock is someone else's is only a reason to check.
		if l.seemsTaken(before, o) {
			wake(l.recheck)
		}
		before = o
		// The wall clock can jump without a timer's knowledge, so the wait is short.
		left, _ := term.deadline.left()
		timer.Reset(min(left, l.config.RetryPeriod))
		select {
		case <-timer.C:
		case <-l.observer.changed:
		case <-term.locked.Done():
		}
	}
}

// seemsTaken reports whether either lock has changed to one that is not this process's.
func (l *leadership) seemsTaken(before, now observed) bool {
	lockChanged := now.lock.Version != before.lock.Version
	foreignLockChanged := before.foreignLockKnown && now.foreignLock != before.foreignLock
	return lockChanged && now.lock.Value.Incarnation != l.self.Incarnation ||
		foreignLockChanged && now.foreignLock.Incarnation != l.self.Incarnation
}
