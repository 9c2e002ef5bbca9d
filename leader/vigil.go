package leader

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/retry"
)

// vigil waits for proof that the lock's holder has died.
type vigil struct {
	incarnation string
	cancel      context.CancelFunc
	wg          sync.WaitGroup
}

// keep turns the vigil to the holder of lock.
func (v *vigil) keep(ctx context.Context, e *Elector, lock backend.Lock) {
	if e.store.Witness == nil || lock.Incarnation == v.incarnation {
		return
	}
	if v.cancel != nil {
		v.cancel()
	}
	if v.incarnation = lock.Incarnation; lock.Incarnation == "" || lock.Incarnation == e.self.Incarnation {
		return
	}
	ctx, v.cancel = context.WithCancel(ctx)
	v.wg.Go(func() {
		backoff := retry.Backoff{Max: e.config.LeaseDuration}
		for {
			err := e.store.Witness.AwaitDeath(ctx, lock)
			if err == nil {
				e.view.update(func(s *sight, _ time.Time) { s.dead = lock.Incarnation })
				e.log.Info("the leader is proven dead", "leader", lock.Holder)
			}
			if err == nil || errors.Is(err, backend.ErrNoProof) || !retry.Sleep(ctx, backoff.Next()) {
				return
			}
		}
	})
}

func (v *vigil) end() {
	if v.cancel != nil {
		v.cancel()
	}
	v.wg.Wait()
}
