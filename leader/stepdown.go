package leader

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/defaults"
)

// releaseWait bounds the writes that release a term.
const releaseWait = 2 * time.Second

// drain gives held work and OnRevoked handlers the grace, then cancels the
// work. It reports whether all of the work has stopped.
func (l *leadership) drain(reason error) (stopped bool) {
	term := l.term
	grace, cancel := l.lifecycle.Grace()
	defer cancel()
	// Handlers are waited for first. Otherwise work that used up the grace would
	// make quick handlers look slow.
	err := term.revoked.Wait(grace)
	if err != nil && l.config.ShutdownGrace > 0 {
		term.log.Warn("an OnRevoked handler has outlasted the shutdown grace")
	}
	select {
	case <-term.idle:
	case <-term.working.Done():
	case <-grace.Done():
	}
	term.working.cancel(fmt.Errorf("%w, and the shutdown grace is over", reason))
	timer := time.NewTimer(defaults.StopWait)
	defer timer.Stop()
	select {
	case <-term.idle:
		return true
	case <-timer.C:
		return false
	}
}

// release gives up the ledger, the foreign lock and the lock, as far as they are
// still this replica's. The lock goes last, since followers act on it. release
// reports whether the lock could be reached.
func (l *leadership) release(reason error) (reached bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.term.locked.Context), min(releaseWait, l.config.LeaseDuration))
	defer cancel()
	// The policy logs what fails, and what is not released expires.
	policy := l.policy("release the lock")
	var wg sync.WaitGroup
	if l.store.ForeignLock != nil {
		wg.Go(func() {
			_ = policy.Do(ctx, func(ctx context.Context) error { return l.store.ForeignLock.Release(ctx, l.self) })
		})
	}
	switch {
	case l.session == nil:
	case errors.Is(reason, ErrShutdown), errors.Is(reason, ErrNotReady): // a pod that is deleted is not ready
		_ = l.session.ReleaseToNewcomer(ctx)
	default:
		_ = l.session.Release(ctx)
	}
	wg.Wait()

	vacant := l.lock.Value
	vacant.Holder, vacant.Incarnation, vacant.Renewed = "", "", l.clock.Now()
	err := policy.Do(ctx, func(ctx context.Context) error { return l.vacateLock(ctx, vacant) })
	return err == nil
}

// vacateLock writes vacant, unless the lock is no longer this process's.
func (l *leadership) vacateLock(ctx context.Context, vacant backend.Lock) error {
	for {
		version, err := l.store.Lock.Swap(ctx, l.lock.Version, vacant)
		if err == nil {
			l.observer.seeLock(backend.Snapshot[backend.Lock]{Value: vacant, Version: version})
		}
		if !errors.Is(err, backend.ErrConflict) {
			return err
		}
		found, err := l.store.Lock.Load(ctx)
		if err != nil {
			return err
		}
		if found.Value.Incarnation != l.self.Incarnation {
			l.observer.seeLock(found)
			return nil
		}
		l.lock = found
	}
}
