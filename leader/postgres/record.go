package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/leadcron/leadcron/internal/backend"
)

// Each statement is a transaction of its own, so a replica that freezes holds
// no lock in the database.
const (
	// IF NOT EXISTS alone fails when two sessions race. The key is "leadcron" in ASCII.
	createTable = `
		SELECT pg_advisory_xact_lock(x'6c65616463726f6e'::bigint);
		CREATE TABLE IF NOT EXISTS leadcron_records (
			role    text NOT NULL,
			record  text NOT NULL,
			version text NOT NULL,
			value   text NOT NULL,
			PRIMARY KEY (role, record)
		)`
	// The value is left out if the caller has that version.
	selectRow = `
		SELECT version, CASE WHEN version <> $3 THEN value END
		FROM leadcron_records WHERE role = $1 AND record = $2`
	insertRow = `
		WITH written AS (
			INSERT INTO leadcron_records (role, record, version, value) VALUES ($1, $2, $3, $4)
			ON CONFLICT (role, record) DO NOTHING RETURNING role, record
		) ` + notify
	updateRow = `
		WITH written AS (
			UPDATE leadcron_records SET version = $3, value = $4
			WHERE role = $1 AND record = $2 AND version = $5 RETURNING role, record
		) ` + notify
	notify = `SELECT pg_notify('` + channel + `', role || '/' || record) FROM written`
)

// rereadPeriod bounds how long a watch misses a change that sends no
// notification, such as an operator's DELETE.
const rereadPeriod = 5 * time.Second

type snapshot = backend.Snapshot[[]byte]

// record is one row.
type record struct {
	role, name     string
	pool           *pool
	listener       *listener
	calls, watches lane
}

func (r *record) String() string {
	return fmt.Sprintf("the %s of role %q in table leadcron_records", r.name, r.role)
}

func (r *record) Load(ctx context.Context) (snapshot, error) {
	return r.load(ctx, r.calls, backend.Missing)
}

// load leaves out the value of version known.
func (r *record) load(ctx context.Context, l lane, known backend.Version) (snapshot, error) {
	var s snapshot
	err := r.pool.with(ctx, l, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, selectRow, r.role, r.name, string(known)).Scan((*string)(&s.Version), &s.Value)
	})
	switch {
	case errors.Is(err, pgx.ErrNoRows) || noTable(err):
		return snapshot{}, nil
	case err != nil:
		return snapshot{}, fmt.Errorf("cannot read %v: %w", r, err)
	case s.Version == backend.Missing:
		return snapshot{}, fmt.Errorf("%v is damaged: its version is empty", r)
	}
	return s, nil
}

func (r *record) Swap(ctx context.Context, old backend.Version, value []byte) (backend.Version, error) {
	if len(value) > backend.MaxBytes {
		return backend.Missing, fmt.Errorf("cannot write %v: %d bytes is above the limit of %d", r, len(value), backend.MaxBytes)
	}
	// A counter would repeat once the row is deleted or restored from a backup.
	version := rand.Text()
	var written pgconn.CommandTag
	err := r.pool.with(ctx, r.calls, func(conn *pgx.Conn) (err error) {
		if old != backend.Missing {
			written, err = conn.Exec(ctx, updateRow, r.role, r.name, version, string(value), string(old))
			if noTable(err) {
				return nil
			}
			return err
		}
		// Even IF NOT EXISTS needs the right to create, so the table comes second.
		if written, err = conn.Exec(ctx, insertRow, r.role, r.name, version, string(value)); !noTable(err) {
			return err
		}
		if _, err := conn.Exec(ctx, createTable); err != nil {
			return fmt.Errorf("the table does not exist, and creating it failed: %w", err)
		}
		written, err = conn.Exec(ctx, insertRow, r.role, r.name, version, string(value))
		return err
	})
	switch {
	case err != nil:
		return backend.Missing, fmt.Errorf("cannot write %v: %w", r, err)
	case written.RowsAffected() == 0:
		return backend.Missing, backend.ErrConflict
	}
	return backend.Version(version), nil
}

func (r *record) Watch(ctx context.Context, seen func(snapshot)) error {
	s, changed := r.listener.join(r.role + "/" + r.name)
	defer r.listener.leave(s, changed)
	reread := time.NewTicker(rereadPeriod)
	defer reread.Stop()
	known := backend.Missing
	for first := true; ; first = false {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.done:
			return fmt.Errorf("cannot watch %v: %w", r, s.err)
		case <-changed:
		case <-reread.C:
		}
		var state snapshot
		err := bounded(ctx, func(ctx context.Context) (err error) {
			state, err = r.load(ctx, r.watches, known)
			return err
		})
		if err != nil {
			return err
		}
		if first || state.Version != known {
			known = state.Version
			seen(state)
		}
	}
}

func noTable(err error) bool {
	const undefinedTable = "42P01"
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.Code == undefinedTable
}
