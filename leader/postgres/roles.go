package postgres

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/backend/jsonlock"
	"github.com/leadcron/leadcron/internal/names"
)

// database is what a process's roles share.
type database struct {
	location string
	table    table
	log      *onceLog
	pool     *pool
	// Only a leader watches the mailbox. That has a connection of its own, since a
	// listener reads one record at a time, and an operator waits for this one.
	records, letters *listener
}

// store returns a role's Store, without the functions that concern all roles.
func (d *database) store(role string) *backend.Store {
	open := func(name string, calls lane) *record {
		return &record{key: key{role, name}, table: d.table, pool: d.pool, listener: d.records, calls: calls}
	}
	// The election has a lane of its own, so that no other call delays a renewal.
	election, data := newLane(), newLane()
	lock, ledger := open("lock", election), open("ledger", data)
	tables := &rows{head: ledger, window: newLane(), upkeep: newLane(), others: newLane(), letters: d.letters}
	return &backend.Store{
		Kind:          "postgres",
		Role:          role,
		Location:      d.location,
		MaxJobs:       backend.MaxJobsInRows,
		MaxStored:     backend.MaxStoredInRows,
		MaxBytes:      backend.MaxBytes,
		Lock:          jsonlock.New(lock, lock.String()),
		Ledger:        ledger,
		History:       open("history", data),
		Rows:          tables,
		Rights:        backend.NewRights(tables.Prepare),
		DeathDetector: d.log,
		ForRole:       d.furtherRole,
	}
}

func (d *database) furtherRole(role string) (*backend.Store, error) {
	if err := names.CheckRole(role); err != nil {
		return nil, fmt.Errorf("postgres backend: %w", err)
	}
	d.pool.turns.shared.Store(true)
	return d.store(role), nil
}

const (
	// sharedTurns is how many calls of all roles go on at once while calls are quick.
	sharedTurns = 3
	// maxTurnWait is the longest that one role's slow calls can delay another role's.
	maxTurnWait = 100 * time.Millisecond
)

// turns makes several roles use a few connections one after another, also when
// all of them have a tick at the same instant.
type turns struct {
	// shared is false while the pool serves one role.
	shared atomic.Bool
	taken  chan struct{}
}

// await waits briefly for a turn. A call that gets none goes ahead on a further connection.
func (t *turns) await(ctx context.Context) (done func()) {
	if !t.shared.Load() {
		return func() {}
	}
	timer := time.NewTimer(maxTurnWait)
	defer timer.Stop()
	select {
	case t.taken <- struct{}{}:
		return func() { <-t.taken }
	case <-timer.C:
	case <-ctx.Done():
	}
	return func() {}
}

// survey finds, with one query, the watches that have the latest state already.
type survey func(ctx context.Context, c *conn, t table, watches []*watch) (upToDate map[*watch]bool, _ error)

// rolesOf returns the roles of the watches in order, with repeats.
func rolesOf(watches []*watch) (roles []string) {
	for _, w := range watches {
		roles = append(roles, w.key.role)
	}
	return roles
}

func surveyRecords(ctx context.Context, c *conn, t table, watches []*watch) (map[*watch]bool, error) {
	args := &arguments{}
	sql := `SELECT role, record, version FROM {records} WHERE role = ANY (` + args.list(listOf(rolesOf(watches))) + `)`
	result, err := c.transact(ctx, t.expand(sql, args.values...))
	if err != nil {
		return nil, err
	}
	versions := map[key]backend.Version{}
	for _, row := range result.Rows {
		versions[key{string(row[0]), string(row[1])}] = backend.Version(row[2])
	}
	upToDate := map[*watch]bool{}
	for _, w := range watches {
		upToDate[w] = w.version == versions[w.key]
	}
	return upToDate, nil
}

// surveyMailboxes finds only those that were empty and still are.
func surveyMailboxes(ctx context.Context, c *conn, t table, watches []*watch) (map[*watch]bool, error) {
	args := &arguments{}
	sql := `SELECT DISTINCT role FROM {requests} WHERE role = ANY (` + args.list(listOf(rolesOf(watches))) + `)`
	result, err := c.transact(ctx, t.expand(sql, args.values...))
	if err != nil {
		return nil, err
	}
	hasLetters := map[string]bool{}
	for _, row := range result.Rows {
		hasLetters[string(row[0])] = true
	}
	upToDate := map[*watch]bool{}
	for _, w := range watches {
		upToDate[w] = !hasLetters[w.key.role] && w.version == versionOfLetters(nil)
	}
	return upToDate, nil
}

// findUpToDate spares a re-read of each role's records. It finds none for a single role, or
// after a fault, which the reads that follow then meet and report.
func (f *feed) findUpToDate(ctx context.Context, watches []*watch) map[*watch]bool {
	if len(watches) == 0 || !f.shared.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	upToDate, _ := f.survey(ctx, f.conn, f.table, watches)
	return upToDate
}
