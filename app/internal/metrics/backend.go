package metrics

import (
	"context"
	"errors"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
)

// Instrument returns b, with its writes, its faults and the lock's renewals counted.
func (c *Counters) Instrument(b *backend.Handle) *backend.Handle {
	store := backend.Unwrap(b).Observed(c.count)
	store.Lock = lock{store.Lock, c}
	return backend.Wrap(store)
}

// failed tells a fault from a lost race, and from a request that its maker withdrew.
func failed(ctx context.Context, err error) bool {
	lostRace := errors.Is(err, backend.ErrConflict) || errors.Is(err, backend.ErrForeignLockHeld)
	withdrawn := errors.Is(ctx.Err(), context.Canceled)
	return err != nil && !lostRace && !withdrawn
}

func (c *Counters) count(ctx context.Context, record, operation string, err error) {
	if failed(ctx, err) {
		c.backendErrors.WithLabelValues(record, operation).Inc()
		if operation == "write" && (record == "ledger" || record == "base") {
			c.Recent.noteWriteFault(err)
		}
	}
	if err == nil && operation == "write" {
		c.backendWrites.WithLabelValues(record).Inc()
	}
}

type lock struct {
	backend.Record[backend.Lock]
	*Counters
}

func (l lock) Swap(ctx context.Context, old backend.Version, value backend.Lock) (backend.Version, error) {
	began := time.Now()
	version, err := l.Record.Swap(ctx, old, value)
	switch {
	case value.Holder == "" || value.Renewed.Equal(value.Acquired): // a release or an acquisition
	case err == nil:
		l.renewal.Observe(time.Since(began).Seconds())
	case failed(ctx, err):
		l.renewalErrors.Inc()
	}
	return version, err
}
