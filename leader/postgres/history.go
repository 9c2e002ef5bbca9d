package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
)

// This file reads and writes leadcron_history.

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
		values.addBytes(row.Value)
	}
	return `, recorded AS (INSERT INTO {history} (role, at, job, outcome, value)
		SELECT $1, at::timestamptz, job, outcome, value
		FROM unnest(` + args.list(&times) + `, ` + args.list(&jobs) + `, ` + args.list(&outcomes) + `, ` + args.list(&values) + `)
			AS result (at, job, outcome, value)
		WHERE ` + ifWritten + `)`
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

// valueWithoutOutput cuts the text, since PostgreSQL's JSON operators refuse an escaped NUL.
// The mark cannot occur inside a JSON string, where each quotation mark is escaped.
const valueWithoutOutput = `CASE WHEN strpos(value, ',"output":"') = 0 THEN value ELSE split_part(value, ',"output":"', 1) || '}' END`

// taskOfResult goes by the text too.
const taskOfResult = `split_part(split_part(value, '"task":"', 2), '"', 1)`

func (r *rows) History(ctx context.Context, filter backend.HistoryFilter) ([]backend.HistoryRow, error) {
	args := r.newArguments()
	args.plan = indexPlan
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
	if filter.Task != "" {
		sql += ` AND ` + taskOfResult + ` = ` + args.text(filter.Task)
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

func (r *rows) CountHistory(ctx context.Context, limit int) (int, error) {
	count := r.head.table.expand(`SELECT count(*) FROM (SELECT FROM {history} WHERE role = $1 LIMIT $2) AS counted`, r.head.key.role, strconv.Itoa(limit))
	result, err := r.run(ctx, "read the history", r.upkeep, reading, statement{sql: useOneProcess}, count)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(onlyValue(result)))
}

func (r *rows) TrimHistory(ctx context.Context, trim backend.HistoryTrim) (deleted int, newest time.Time, _ error) {
	args := r.newArguments()
	args.plan = indexPlan
	sql := `WITH deleted AS (DELETE FROM {history} WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM {history} WHERE role = $1 AND at >= ` + args.text(timestamp(trim.From)) + ` AND at < ` + args.text(timestamp(trim.Before)) + `
				AND outcome <> ALL (` + args.list(listOf(trim.Spare)) + `) ORDER BY at LIMIT ` + args.text(strconv.Itoa(trim.Limit)) + `)) RETURNING at)
		SELECT count(*), coalesce((extract(epoch FROM max(at)) * 1000000)::bigint, 0) FROM deleted`
	result, err := r.runBuilt(ctx, "trim the history", r.upkeep, writing, sql, args)
	if err != nil {
		return 0, time.Time{}, err
	}
	var read numberReader
	deleted, newest = int(read.number(result.Rows[0][0])), time.UnixMicro(read.number(result.Rows[0][1])).UTC()
	return deleted, newest, read.err
}

// The indexes that the history has had since format 3.
var historyIndexes = [...]struct{ name, definition string }{
	{"leadcron_history_by_task", `(role, ` + taskOfResult + `, at)`},
	{"leadcron_history_by_outcome", `(role, outcome, at) WHERE outcome <> 'succeeded'`},
}

// selectIndexState says whether an index is usable, and whether someone is building one on the table.
const selectIndexState = `SELECT
	EXISTS (SELECT FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = $1::regclass AND relname = $2 AND indisvalid),
	EXISTS (SELECT FROM pg_stat_progress_create_index WHERE relid = $1::regclass),
	(SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = $1::regclass)`

var errIndexing = errors.New("another session is building an index on it")

func (r *rows) IndexHistory(ctx context.Context) error {
	table := r.head.table.expand("{history}").sql
	err := r.head.pool.with(ctx, r.upkeep, writing, func(c *conn) error {
		for _, index := range historyIndexes {
			result, err := c.transact(ctx, statement{sql: selectIndexState, args: []string{table, index.name}, takesName: true})
			if err != nil {
				return err
			}
			switch state := result.Rows[0]; {
			case string(state[0]) == "t":
			case string(state[1]) == "t":
				err = errIndexing
			default: // a build that was cut off has left an index that is not usable
				err = c.pg.Exec(ctx, `DROP INDEX CONCURRENTLY IF EXISTS `+string(state[2])+`.`+index.name).Close()
				if err == nil {
					err = c.pg.Exec(ctx, `CREATE INDEX CONCURRENTLY `+index.name+` ON `+table+` `+index.definition).Close()
				}
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot index %s, so filters by task or outcome read all of it: %w", table, err)
	}
	return nil
}
