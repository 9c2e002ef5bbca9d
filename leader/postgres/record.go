package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/leadcron/leadcron/internal/backend"
)

// record is one row.
type record struct {
	key      key
	table    table
	pool     *pool
	listener *listener
	calls    lane
}

func (r *record) String() string {
	return fmt.Sprintf("the %s of role %q in table %s", r.key.record, r.key.role, r.table.name)
}

func (r *record) Load(ctx context.Context) (snapshot, error) {
	var s snapshot
	err := r.pool.with(ctx, r.calls, reading, func(c *conn) (err error) {
		s, err = r.table.read(ctx, c, r.key, backend.Missing)
		return err
	})
	if err != nil {
		return snapshot{}, fmt.Errorf("cannot read %v: %w", r, err)
	}
	return s, nil
}

func (r *record) Swap(ctx context.Context, old backend.Version, value []byte) (backend.Version, error) {
	if len(value) > backend.MaxBytes {
		return backend.Missing, fmt.Errorf("cannot write %v: %d bytes is above the limit of %d", r, len(value), backend.MaxBytes)
	}
	// A counter would repeat once the row is deleted or restored from a backup.
	next := backend.Version(rand.Text())
	err := r.pool.with(ctx, r.calls, writing, func(c *conn) error {
		if old == backend.Missing {
			return r.table.insert(ctx, c, r.key, next, string(value))
		}
		return r.table.update(ctx, c, r.key, old, next, string(value))
	})
	switch {
	case errors.Is(err, backend.ErrConflict):
		return backend.Missing, backend.ErrConflict
	case err != nil:
		return backend.Missing, fmt.Errorf("cannot write %v: %w", r, err)
	}
	return next, nil
}

func (r *record) Watch(ctx context.Context, seen func(snapshot)) error {
	read := func(ctx context.Context, c *conn, known backend.Version) (snapshot, error) {
		return r.table.read(ctx, c, r.key, known)
	}
	err := r.listener.watch(ctx, r.key, read, nil, seen)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("cannot watch %v: %w", r, err)
	}
	return err
}
