// Package postgres keeps a role's lock and ledger in PostgreSQL tables, for
// replicas on any number of machines.
//
// The tables are leadcron_records and, beside it, leadcron_entries, leadcron_requests
// and leadcron_history, in the schema that is named or else found through the search
// path. A leader creates them; docs/postgres.md lists the rights that are enough once
// they exist. A tick starts at most once for as long as the database keeps what it
// has committed, which a failover to an asynchronous standby may not.
package postgres

import (
	"cmp"
	"context"
	"fmt"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/leader"
)

// New returns a backend on the database that dsn names, as a URL or as
// keyword=value pairs. The PG* environment variables fill in what it leaves out.
//
// New does not connect. The backend does when it is used, and again after a
// fault, to whichever of the DSN's hosts takes writes. It reads the passfile
// for each connection, and works through a pooler in session or transaction
// mode. No error repeats the DSN or its password.
func New(dsn, role string) (*leader.Backend, error) {
	return Options{}.New(dsn, role)
}

// Options are what a DSN does not say. The zero value is ready to use.
type Options struct {
	// Schema holds the table, and must exist. If it is empty, and so is the
	// config's leader.schema, the table is found through the search path.
	Schema string

	// Credentials, unless it is nil, is called before each try to connect, with
	// the host and port. A user or password that it returns replaces the DSN's,
	// unless it is empty. It must be safe for concurrent use, and return soon
	// after ctx ends. Its error is logged, so it should hold no secret.
	Credentials func(ctx context.Context, address string) (user, password string, err error)

	// HasTask, unless it is nil, lets PutTx accept a task that the latest leader lacks,
	// as scheduler.Control.WithTasks does for Put.
	HasTask func(task string) bool
}

// New is like the function [New]. As a method value it fits app.Postgres.
func (o Options) New(dsn, role string) (*leader.Backend, error) {
	if err := names.CheckRole(role); err != nil {
		return nil, fmt.Errorf("postgres backend: %w", err)
	}
	settings, err := parseDSN(dsn)
	if err != nil {
		return nil, fmt.Errorf("postgres backend: %w", err)
	}
	schema := cmp.Or(o.Schema, settings.schema)
	if settings.schema != "" && settings.schema != schema {
		return nil, fmt.Errorf("postgres backend: leader.schema is %q, but the program names the schema %q", settings.schema, schema)
	}
	table, err := newTable(schema, settings.namesSearchPath())
	if err != nil {
		return nil, fmt.Errorf("postgres backend: %w", err)
	}

	log := &onceLog{}
	pool := &pool{dialer: &dialer{credentials: o.Credentials}, turns: turns{taken: make(chan struct{}, sharedTurns)}}
	pool.dialer.dsn.Store(&dsn)
	shared := &database{
		location: settings.location(schema), table: table, log: log, pool: pool,
		records: &listener{pool: pool, table: table, log: log, survey: surveyRecords},
		letters: &listener{pool: pool, table: table, log: log, survey: surveyMailboxes},
	}
	store := shared.store(role)
	store.SetDSN = func(dsn string) error { return pool.dialer.setDSN(dsn, settings) }
	store.Close = pool.close
	return backend.Wrap(store), nil
}
