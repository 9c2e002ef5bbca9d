package postgres

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/leadcron/leadcron/internal/backend"
)

// rows is a role's part of the tables of entries, requests and history.
type rows struct {
	// head is the ledger's record. Swap shares its lane.
	head *record
	// others is the lane of all other calls, so that no long read delays a claim.
	others lane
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
	s.keyed = args.keyed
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
	args.keyed = !changes.Reset && len(changes.Consumed)+countDropped(changes.Entries) <= maxKeyedList
	record, version, value := args.text(r.head.key.record), args.text(string(next)), args.text(string(head))
	write := `INSERT INTO {records} (role, record, version, value) VALUES ($1, ` + record + `, ` + version + `, ` + value + `)
		ON CONFLICT (role, record) DO NOTHING`
	if old != backend.Missing {
		write = `UPDATE {records} SET version = ` + version + `, value = ` + value + `
			WHERE role = $1 AND record = ` + record + ` AND version = ` + args.text(string(old))
	}
	sql := `WITH written AS (` + write + ` RETURNING role, record)` + changeEntries(changes, args) + addHistory(changes.History, args) + consumeAndNotify(changes.Consumed, args)

	result, err := r.runBuilt(ctx, "write the ledger", r.head.calls, writing, sql, args)
	switch {
	case err != nil:
		return backend.Missing, err
	case len(result.Rows) == 0:
		return backend.Missing, backend.ErrConflict
	}
	return next, nil
}

func countDropped(entries backend.Entries) (n int) {
	for _, value := range entries {
		if value == nil {
			n++
		}
	}
	return n
}

const ifWritten = `EXISTS (SELECT FROM written)`

// changeEntries returns parts of Swap's statement. No two of them touch one row.
func changeEntries(changes *backend.RowChanges, args *arguments) (sql string) {
	var names, values, dropped list
	for name, value := range changes.Entries {
		if value == nil {
			dropped.add(name)
		} else {
			names.add(name)
			values.add(string(value))
		}
	}
	switch {
	case changes.Reset:
		sql += `, dropped AS (DELETE FROM {entries} AS e WHERE role = $1 AND ` + ifWritten + `
			AND NOT EXISTS (SELECT FROM unnest(` + args.list(&names) + `) AS kept WHERE kept = e.name))`
	case dropped.text.Len() > 0:
		sql += `, dropped AS (DELETE FROM {entries} WHERE role = $1 AND ` + ifWritten + ` AND name = ANY (` + args.list(&dropped) + `))`
	}
	if names.text.Len() > 0 {
		sql += `, stored AS (INSERT INTO {entries} (role, name, value)
			SELECT $1, name, value FROM unnest(` + args.list(&names) + `, ` + args.list(&values) + `) AS changed (name, value)
			WHERE ` + ifWritten + ` ON CONFLICT (role, name) DO UPDATE SET value = excluded.value)`
	}
	return sql
}

func (r *rows) AddHistory(ctx context.Context, history []backend.HistoryRow) error {
	var times, jobs list
	for _, row := range history {
		if row.Outcome == backend.OutputRow {
			times.add(timestamp(row.At))
			jobs.add(row.Job)
		}
	}
	args := r.newArguments()
	sql := `WITH written AS (SELECT), replaced AS (DELETE FROM {history} AS h
		USING unnest(` + args.list(&times) + `, ` + args.list(&jobs) + `) AS newer (at, job)
		WHERE h.role = $1 AND h.job = newer.job AND h.at <= newer.at::timestamptz AND h.outcome = '` + backend.OutputRow + `')` +
		addHistory(history, args) + ` SELECT`
	_, err := r.runBuilt(ctx, "write the history", r.others, writing, sql, args)
	return err
}

// addHistory returns a part of a statement, which does nothing unless the part "written" has a row.
func addHistory(history []backend.HistoryRow, args *arguments) string {
	if len(history) == 0 {
		return ""
	}
	var times, jobs, outcomes, values list
	for _, row := range history {
		times.add(timestamp(row.At))
		jobs.add(row.Job)
		outcomes.add(row.Outcome)
		values.add(string(row.Value))
	}
	return `, recorded AS (INSERT INTO {history} (role, at, job, outcome, value)
		SELECT $1, at::timestamptz, job, outcome, value
		FROM unnest(` + args.list(&times) + `, ` + args.list(&jobs) + `, ` + args.list(&outcomes) + `, ` + args.list(&values) + `)
			AS result (at, job, outcome, value)
		WHERE ` + ifWritten + `)`
}

// consumeAndNotify returns the end of Swap's statement. The mailbox's watch must hear of
// letters that are gone, since more may be waiting than it has listed.
func consumeAndNotify(letters []string, args *arguments) string {
	if len(letters) == 0 {
		return ` ` + notify
	}
	return `, consumed AS (DELETE FROM {requests} WHERE role = $1 AND ` + ifWritten + ` AND id = ANY (` + args.list(listOf(letters)) + `))
		SELECT pg_notify('` + channel + `', role || '/' || record), pg_notify('` + channel + `', role || '/` + mailboxRecord + `') FROM written`
}

// timestamp cuts off what is below a microsecond, which the server would round. No result
// is from before the year 1 or after 9999, so such a time is only ever a bound.
func timestamp(t time.Time) string {
	switch t = t.UTC(); {
	case t.Year() < 1:
		return "-infinity"
	case t.Year() > 9999:
		return "infinity"
	}
	return t.Format("2006-01-02T15:04:05.000000Z")
}

// Load is one statement, and so sees one instant. Only the head's row has a version.
func (r *rows) Load(ctx context.Context, only []string) (snapshot, backend.Entries, error) {
	args := r.newArguments()
	sql := `SELECT version, '', value FROM {records} WHERE role = $1 AND record = ` + args.text(r.head.key.record) + `
		UNION ALL SELECT '', name, value FROM {entries} WHERE role = $1`
	if only != nil {
		sql += ` AND name = ANY (` + args.list(listOf(only)) + `)`
	}
	result, err := r.runBuilt(ctx, "read the ledger", r.others, reading, sql, args)
	if noTable(err) {
		head, err := r.head.Load(ctx)
		return head, backend.Entries{}, err
	}
	if err != nil {
		return snapshot{}, nil, err
	}
	var head snapshot
	entries := make(backend.Entries, len(result.Rows))
	for _, row := range result.Rows {
		if len(row[0]) > 0 {
			head = snapshot{Version: backend.Version(row[0]), Value: row[2]}
		} else {
			entries[string(row[1])] = row[2]
		}
	}
	return head, entries, nil
}

const firstNames = `SELECT name FROM {entries} WHERE role = $1 ORDER BY name LIMIT $2`

func (r *rows) FirstNames(ctx context.Context, limit int) ([]string, error) {
	result, err := r.run(ctx, "read the ledger", r.others, reading, r.head.table.expand(firstNames, r.head.key.role, strconv.Itoa(limit)))
	if err != nil {
		return nil, unlessNoTable(err)
	}
	names := make([]string, len(result.Rows))
	for i, row := range result.Rows {
		names[i] = string(row[0])
	}
	return names, nil
}

// valueWithoutOutput cuts the text, since PostgreSQL's JSON operators refuse an escaped NUL.
// The mark cannot occur inside a JSON string, where each quotation mark is escaped.
const valueWithoutOutput = `CASE WHEN strpos(value, ',"output":"') = 0 THEN value ELSE split_part(value, ',"output":"', 1) || '}' END`

func (r *rows) History(ctx context.Context, filter backend.HistoryFilter) ([]backend.HistoryRow, error) {
	args := r.newArguments()
	value := valueWithoutOutput
	if filter.WithOutput {
		value = "value"
	}
	sql := `SELECT (extract(epoch FROM at) * 1000000)::bigint, job, outcome, ` + value + ` FROM {history} WHERE role = $1`
	if filter.Job != "" {
		sql += ` AND job = ` + args.text(filter.Job)
	}
	if len(filter.Jobs) > 0 {
		sql += ` AND job = ANY (` + args.list(listOf(filter.Jobs)) + `)`
	}
	if filter.Containing != "" {
		sql += ` AND strpos(value, ` + args.text(filter.Containing) + `) > 0`
	}
	if filter.Outcome != "" {
		sql += ` AND outcome = ` + args.text(filter.Outcome)
	} else {
		sql += ` AND outcome <> '` + backend.OutputRow + `'`
	}
	if !filter.Since.IsZero() {
		sql += ` AND at >= ` + args.text(timestamp(filter.Since))
	}
	if !filter.Until.IsZero() {
		sql += ` AND at <= ` + args.text(timestamp(filter.Until))
	}
	if filter.UntilJob != "" {
		sql += ` AND (at < ` + args.text(timestamp(filter.Until)) + ` OR job <= ` + args.text(filter.UntilJob) + `)`
	}
	sql += ` ORDER BY at DESC, job DESC`
	if filter.Limit > 0 {
		sql += ` LIMIT ` + args.text(strconv.Itoa(filter.Limit))
	}
	result, err := r.runBuilt(ctx, "read the history", r.others, reading, sql, args)
	if err != nil {
		return nil, unlessNoTable(err)
	}
	history := make([]backend.HistoryRow, len(result.Rows))
	for i, row := range result.Rows {
		micros, err := strconv.ParseInt(string(row[0]), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("the history has a time that cannot be read: %w", err)
		}
		history[i] = backend.HistoryRow{At: time.UnixMicro(micros).UTC(), Job: string(row[1]), Outcome: string(row[2]), Value: row[3]}
	}
	return history, nil
}

const expireHistory = `
	DELETE FROM {history} WHERE role = $1 AND at < $2
		AND ctid = ANY (ARRAY(SELECT ctid FROM {history} WHERE role = $1 AND at < $2 ORDER BY at LIMIT $3))`

func (r *rows) ExpireHistory(ctx context.Context, before time.Time, limit int) (int, error) {
	expire := r.head.table.expand(expireHistory, r.head.key.role, timestamp(before), strconv.Itoa(limit))
	result, err := r.run(ctx, "expire the history", r.others, writing, expire)
	if err != nil {
		return 0, err
	}
	return int(result.CommandTag.RowsAffected()), nil
}

func (r *rows) Mailbox() backend.Mailbox { return mailbox{r} }
