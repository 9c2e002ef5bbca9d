package postgres

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/resting"
)

// rows is a role's part of the tables of entries, requests and history.
type rows struct {
	// head is the ledger's record. Swap shares its lane.
	head *record
	// window is the lane of a leader's reads of resting entries, upkeep that of its long
	// work, and others that of all other calls. So no long read delays a claim.
	window, upkeep, others lane
	// letters watches the mailbox.
	letters *listener
	// prepared says that the tables were there, with all rights, at the last look.
	prepared atomic.Bool
}

// run runs statements as one transaction. what completes "cannot …" in an error.
func (r *rows) run(ctx context.Context, what string, calls lane, need access, statements ...statement) (*pgconn.Result, error) {
	var result *pgconn.Result
	err := r.head.pool.with(ctx, calls, need, func(c *conn) (err error) {
		result, err = c.transact(ctx, statements...)
		return markDenied(err)
	})
	if isRefusal(err) {
		r.prepared.Store(false)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot %s of role %q: %w", what, r.head.key.role, err)
	}
	return result, nil
}

// runBuilt is run for one statement that was put together with args.
func (r *rows) runBuilt(ctx context.Context, what string, calls lane, need access, sql string, args *arguments) (*pgconn.Result, error) {
	if args.err != nil {
		return nil, fmt.Errorf("cannot %s of role %q: %w", what, r.head.key.role, args.err)
	}
	s := r.head.table.expand(sql, args.values...)
	s.plan = args.plan
	return r.run(ctx, what, calls, need, s)
}

// newArguments has the role as $1.
func (r *rows) newArguments() *arguments { return &arguments{values: []string{r.head.key.role}} }

func (r *rows) Prepare(ctx context.Context) error {
	if r.prepared.Load() {
		return nil
	}
	err := r.head.pool.with(ctx, r.others, writing, func(c *conn) error { return r.head.table.prepareRows(ctx, c) })
	r.prepared.Store(err == nil)
	return err
}

// Swap is one statement. Each part but the first does nothing unless the head was written.
func (r *rows) Swap(ctx context.Context, old backend.Version, head []byte, changes *backend.RowChanges) (backend.Version, error) {
	if len(head) > backend.MaxBytes {
		return backend.Missing, fmt.Errorf("cannot write %v: %d bytes is above the limit of %d", r.head, len(head), backend.MaxBytes)
	}
	next := backend.Version(rand.Text())
	args := r.newArguments()
	if !changes.Reset {
		args.plan = keptPlan
	}
	record, version, value := args.text(r.head.key.record), args.text(string(next)), args.text(string(head))
	write := `INSERT INTO {records} (role, record, version, value) VALUES ($1, ` + record + `, ` + version + `, ` + value + `)
		ON CONFLICT (role, record) DO NOTHING`
	if old != backend.Missing {
		write = `UPDATE {records} SET version = ` + version + `, value = ` + value + `
			WHERE role = $1 AND record = ` + record + ` AND version = ` + args.text(string(old))
	}
	sql := `WITH written AS (` + write + ` RETURNING role, record)` + dropEntries(changes, args) + storeEntries(changes, args) +
		changeWakes(&changes.Resting, args) + addHistory(changes.History, args) + consumeAndNotify(changes.Consumed, args)

	result, err := r.runBuilt(ctx, "write the ledger", r.head.calls, writing, sql, args)
	switch {
	case err != nil:
		return backend.Missing, err
	case len(result.Rows) == 0:
		return backend.Missing, backend.ErrConflict
	}
	return next, nil
}

const ifWritten = `EXISTS (SELECT FROM written)`

// deleteByKey returns a part of Swap's statement. keys is an item of a FROM list, and matches compares a row of
// the table with it. The rows are found one at a time, so that the plan suits a table of any size.
func deleteByKey(part, table, keys, matches string) string {
	return `, ` + part + ` AS (DELETE FROM ` + table + ` WHERE ` + ifWritten + ` AND ctid = ANY (ARRAY(
		SELECT (SELECT ctid FROM ` + table + ` WHERE role = $1 AND ` + matches + `) FROM ` + keys + `)))`
}

// dropEntries and storeEntries return parts of Swap's statement. No two of them touch one row.
func dropEntries(changes *backend.RowChanges, args *arguments) string {
	var kept, dropped list
	for name, value := range changes.Entries {
		if value == nil {
			dropped.add(name)
		} else if changes.Reset {
			kept.add(name)
		}
	}
	switch {
	case changes.Reset:
		for _, row := range changes.Resting.Rows {
			kept.add(row.Name)
		}
		return `, dropped AS (DELETE FROM {entries} AS e WHERE role = $1 AND ` + ifWritten + `
			AND NOT EXISTS (SELECT FROM unnest(` + args.list(&kept) + `) AS kept WHERE kept = e.name))`
	case dropped.isEmpty():
		return ""
	}
	return deleteByKey("dropped", "{entries}", `unnest(`+args.list(&dropped)+`) AS key`, `name = key`)
}

func storeEntries(changes *backend.RowChanges, args *arguments) (sql string) {
	var names, values list
	for name, value := range changes.Entries {
		if value != nil {
			names.add(name)
			values.addBytes(value)
		}
	}
	if !names.isEmpty() {
		sql = `, held AS (INSERT INTO {entries} (role, name, value)
			SELECT $1, name, value FROM unnest(` + args.list(&names) + `, ` + args.list(&values) + `) AS changed (name, value)
			WHERE ` + ifWritten + ` ON CONFLICT (role, name) DO UPDATE SET value = excluded.value,
				class = 0, task = NULL, owner = NULL, wake = NULL, epoch = NULL, checksum = NULL, spec = NULL)`
	}
	return sql + storeResting(changes.Resting.Rows, args)
}

// restingColumns has the lists for some resting rows, of the columns that every write sets.
type restingColumns struct {
	names, values                     list
	classes, wakes, epochs, checksums numbers
}

func (c *restingColumns) add(row *resting.Row) {
	c.names.add(row.Name)
	c.values.addBytes(row.Value)
	c.classes.add(int64(row.Class))
	c.wakes.add(int64(row.Wake))
	c.epochs.add(int64(row.Epoch))
	c.checksums.add(int64(row.Sum))
}

// arguments returns those of a call of unnest.
func (c *restingColumns) arguments(args *arguments) string {
	return strings.Join([]string{
		args.list(&c.names), args.list(&c.values), args.numbers(&c.classes), args.numbers(&c.wakes), args.numbers(&c.epochs), args.numbers(&c.checksums),
	}, ", ")
}

// storeResting gives a row that keeps its spec a plain update, which costs the server less. A large spec is then not logged again.
func storeResting(rows []resting.Row, args *arguments) (sql string) {
	var (
		updated, put         restingColumns
		tasks, owners, specs list
	)
	for i := range rows {
		row := &rows[i]
		if row.Spec == nil {
			updated.add(row)
			continue
		}
		put.add(row)
		tasks.add(row.Task)
		owners.add(row.Owner)
		specs.addBytes(row.Spec)
	}
	const columns, setColumns = `name, value, class, wake, epoch, checksum`, `value = excluded.value,
		class = excluded.class, wake = excluded.wake, epoch = excluded.epoch, checksum = excluded.checksum`
	if !updated.names.isEmpty() {
		sql += `, updated AS (UPDATE {entries} AS e SET ` + setColumns + ` FROM unnest(` + updated.arguments(args) + `) AS excluded (` + columns + `)
			WHERE ` + ifWritten + ` AND e.ctid = (SELECT ctid FROM {entries} WHERE role = $1 AND name = excluded.name))`
	}
	if !put.names.isEmpty() {
		sql += `, put AS (INSERT INTO {entries} (role, ` + columns + `, task, owner, spec) SELECT $1, ` + columns + `, task, nullif(owner, ''), spec
			FROM unnest(` + put.arguments(args) + `, ` + args.list(&tasks) + `, ` + args.list(&owners) + `, ` + args.list(&specs) + `)
				AS changed (` + columns + `, task, owner, spec)
			WHERE ` + ifWritten + ` ON CONFLICT (role, name) DO UPDATE SET ` + setColumns + `, task = excluded.task, owner = excluded.owner, spec = excluded.spec)`
	}
	return sql
}

func changeWakes(changes *resting.Changes, args *arguments) (sql string) {
	if len(changes.Removed) > 0 {
		sql = deleteByKey("woken", "{wakes}", wakesOf(changes.Removed, args), `lane = key.lane AND at = key.at AND name = key.name`)
	}
	if len(changes.Added) > 0 {
		sql += `, waking AS (INSERT INTO {wakes} (role, lane, at, name)
			SELECT $1, lane, at, name FROM ` + wakesOf(changes.Added, args) + ` WHERE ` + ifWritten + ` ON CONFLICT DO NOTHING)`
	}
	return sql
}

// wakesOf returns an item of a FROM list.
func wakesOf(wakes []resting.Wake, args *arguments) string {
	var (
		lanes, names list
		times        numbers
	)
	for _, wake := range wakes {
		lanes.add(wake.Lane)
		times.add(int64(wake.At))
		names.add(wake.Name)
	}
	return `unnest(` + args.list(&lanes) + `, ` + args.numbers(&times) + `, ` + args.list(&names) + `) AS key (lane, at, name)`
}

// consumeAndNotify returns the end of Swap's statement. The mailbox's watch must hear of
// letters that are gone, since more may be waiting than it has listed.
func consumeAndNotify(letters []string, args *arguments) string {
	if len(letters) == 0 {
		return ` ` + notify
	}
	return deleteByKey("consumed", "{requests}", `unnest(`+args.list(listOf(letters))+`) AS key`, `id = key`) + `
		SELECT pg_notify('` + channel + `', role || '/' || record), pg_notify('` + channel + `', role || '/` + mailboxRecord + `') FROM written`
}

func (r *rows) Mailbox() backend.Mailbox { return mailbox{r} }
