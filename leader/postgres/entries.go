package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/resting"
)

// This file reads entries. A read is one statement, and so sees one instant. It has a part for
// each thing that is asked, and the first column of a row says which part has given it.

// The kinds of row. All have the columns of entryColumns, and two more.
const (
	// headRow has the version in place of a name.
	headRow  = "h"
	entryRow = "e"
	pageRow  = "p"
	// wakeRow ends with the number of its span and its time. It has only its name if its job has no entry.
	wakeRow = "w"
	// nextRow ends likewise, for the first wake after a span.
	nextRow = "n"
	// censusRow has whether wakes are lacking as its value, and ends with the number of entries and their sum.
	censusRow = "c"
)

const (
	entryColumns = `value, spec, task, class, wake, epoch, checksum`
	// noFiling stands for those after value.
	noFiling = `NULL::text, NULL::text, NULL::bigint, NULL::bigint, NULL::bigint, NULL::bigint`
	noEnd    = `NULL::bigint, NULL::bigint`

	// entryOfKey follows an item of a FROM list with a column "key". The rows are found one at a time, so that the plan suits a table of any size.
	entryOfKey = `LATERAL (SELECT ` + entryColumns + ` FROM {entries} WHERE role = $1 AND name = key LIMIT 1) AS entry`

	selectCensus = `SELECT '` + censusRow + `', '', (count(*) FILTER (WHERE wake <> 0) > (SELECT count(*) FROM {wakes} WHERE role = $1))::text, ` +
		noFiling + `, count(*), (sum(checksum) % 4294967296)::bigint FROM {entries} WHERE role = $1 AND class <> 0`
)

func (r *rows) Load(ctx context.Context, selection resting.Selection) (snapshot, resting.Found, error) {
	result, err := r.query(ctx, selection)
	// Only these reads can come before a replica of this release has made the tables.
	mayBeEarly := !selection.ForLeader && !selection.Census && len(selection.Page.Shelves)+len(selection.Page.Due) == 0
	if noColumn(err) && mayBeEarly {
		result, err = r.queryEarlierTables(ctx, selection)
	}
	if noTable(err) && mayBeEarly {
		head, err := r.head.Load(ctx)
		return head, resting.Found{Held: backend.Entries{}}, err
	}
	if err != nil {
		return snapshot{}, resting.Found{}, err
	}
	return readFound(result.Rows, selection)
}

func (r *rows) query(ctx context.Context, selection resting.Selection) (*pgconn.Result, error) {
	args, calls := r.newArguments(), r.others
	var parts []string
	if selection.ForLeader {
		calls = r.window
	} else {
		parts = append(parts, r.selectHead(args))
	}
	if selection.Held {
		parts = append(parts, `SELECT '`+entryRow+`', name, `+entryColumns+`, `+noEnd+` FROM {entries} WHERE role = $1 AND class = 0`)
	}
	if len(selection.Names) > 0 {
		parts = append(parts, selectEntries(entryRow, `unnest(`+args.list(listOf(selection.Names))+`) AS key`))
	}
	if !selection.Page.PicksNothing() {
		parts = append(parts, selectEntries(pageRow, namesOfPage(selection.Page, args)))
	}
	if len(selection.Due) > 0 {
		parts = append(parts, selectDue(selection.Due, args)...)
	}
	if selection.Census {
		census := r.head.table.expand(strings.Join(append(parts, selectCensus), "\nUNION ALL "), args.values...)
		return r.run(ctx, "read the ledger", r.upkeep, reading, statement{sql: useOneProcess}, census)
	}

	args.plan = keptPlan
	if selection.Held || !selection.Page.PicksNothing() {
		args.plan = indexPlan
	}
	return r.runBuilt(ctx, "read the ledger", calls, reading, strings.Join(parts, "\nUNION ALL "), args)
}

// queryEarlierTables is for those of format 2, in which every entry is held.
func (r *rows) queryEarlierTables(ctx context.Context, selection resting.Selection) (*pgconn.Result, error) {
	args := r.newArguments()
	sql := r.selectHead(args) + ` UNION ALL SELECT '` + entryRow + `', name, value, ` + noFiling + `, ` + noEnd + ` FROM {entries} WHERE role = $1`
	if !selection.Held {
		sql += ` AND name = ANY (` + args.list(listOf(selection.Names)) + `)`
	}
	return r.runBuilt(ctx, "read the ledger", r.others, reading, sql, args)
}

func (r *rows) selectHead(args *arguments) string {
	return `SELECT '` + headRow + `', version COLLATE "C", value, ` + noFiling + `, ` + noEnd + ` FROM {records} WHERE role = $1 AND record = ` + args.text(r.head.key.record)
}

// selectEntries takes an item of a FROM list, with a column "key".
func selectEntries(kind, keys string) string {
	return `SELECT '` + kind + `', key COLLATE "C", entry.*, ` + noEnd + ` FROM ` + keys + `, ` + entryOfKey
}

// namesOfPage returns an item of a FROM list, with a column "key". Where a comparison of
// rows stands for a plain one, that is so that only the index which is meant has the order.
func namesOfPage(page resting.Page, args *arguments) string {
	after, limit := args.text(page.After), ` LIMIT `+args.number(int64(page.Limit))
	var search string
	if page.Search != "" {
		search = ` AND strpos(lower(name), ` + args.text(page.Search) + `) > 0`
	}
	var parts []string
	switch {
	case page.All:
		parts = append(parts, `(SELECT name FROM {entries} WHERE role = $1 AND name > `+after+` AND class <> 0`+search+` ORDER BY name`+limit+`)`)
	case page.Owner != "":
		owner := args.text(page.Owner)
		parts = append(parts, `(SELECT name FROM {entries} WHERE role = $1 AND (owner, name) > (`+owner+`, `+after+`)
			AND owner BETWEEN `+owner+` AND `+owner+search+` ORDER BY owner, name`+limit+`)`)
	default:
		var (
			tasks   list
			classes numbers
		)
		for _, shelf := range page.Shelves {
			tasks.add(shelf.Task)
			classes.add(int64(shelf.Class))
		}
		parts = append(parts, `SELECT name FROM unnest(`+args.list(&tasks)+`, `+args.numbers(&classes)+`) AS shelf (task, class), LATERAL (
			SELECT name FROM {entries} AS e WHERE role = $1 AND e.class <> 0 AND e.class = shelf.class
				AND (e.task, name) > (shelf.task, `+after+`) AND e.task <= shelf.task`+search+` ORDER BY e.task, name`+limit+`) AS shelved`)
		parts = append(parts, `SELECT name FROM `+spansOf(page.Due, args)+`, LATERAL (
			SELECT name `+wakesInSpan+` AND name > `+after+search+` ORDER BY name`+limit+`) AS due`)
	}
	return `(SELECT DISTINCT name AS key FROM (` + strings.Join(parts, " UNION ALL ") + `) AS picked ORDER BY key` + limit + `) AS page`
}

// wakesInSpan completes a SELECT that follows spansOf.
const wakesInSpan = `FROM {wakes} WHERE role = $1 AND lane = span_lane AND (at, name) > (span_at, span_name) AND at <= span_until`

// spansOf returns an item of a FROM list.
func spansOf(spans []resting.Span, args *arguments) string {
	var (
		lanes, names          list
		times, untils, limits numbers
	)
	for _, span := range spans {
		lanes.add(span.After.Lane)
		times.add(int64(span.After.At))
		names.add(span.After.Name)
		untils.add(int64(span.Until))
		limits.add(int64(span.Limit))
	}
	columns := strings.Join([]string{args.list(&lanes), args.numbers(&times), args.list(&names), args.numbers(&untils), args.numbers(&limits)}, ", ")
	return `unnest(` + columns + `) WITH ORDINALITY AS span (span_lane, span_at, span_name, span_until, span_limit, span_number)`
}

func selectDue(spans []resting.Span, args *arguments) (parts []string) {
	from := ` FROM ` + spansOf(spans, args)
	return []string{
		`SELECT '` + wakeRow + `', key, entry.*, span_number, at` + from + `
			CROSS JOIN LATERAL (SELECT at, name AS key ` + wakesInSpan + ` ORDER BY at, name LIMIT span_limit) AS due
			LEFT JOIN ` + entryOfKey + ` ON true`,
		`SELECT '` + nextRow + `', '', NULL::text, ` + noFiling + `, span_number,
			(SELECT at FROM {wakes} WHERE role = $1 AND lane = span_lane AND at > span_until ORDER BY at LIMIT 1)` + from,
	}
}

// spanRead is what a read has found in a span: how many wakes, the last of them, and the time of the first that is after the span.
type spanRead struct {
	count int
	last  resting.Wake
	next  resting.Time
}

func readFound(rows [][][]byte, selection resting.Selection) (head snapshot, found resting.Found, _ error) {
	found.Held = backend.Entries{}
	var (
		read  numberReader
		page  []string
		spans = make([]spanRead, len(selection.Due))
	)
	for _, columns := range rows {
		kind, first, second := string(columns[0]), read.number(columns[9]), read.number(columns[10])
		row := resting.Row{Name: string(columns[1]), Value: columns[2], Spec: columns[3]}
		row.Task, row.Class = string(columns[4]), resting.Class(read.number(columns[5]))
		row.Wake, row.Epoch, row.Sum = resting.Time(read.number(columns[6])), resting.Time(read.number(columns[7])), uint32(read.number(columns[8]))
		switch kind {
		case headRow:
			head = snapshot{Version: backend.Version(row.Name), Value: row.Value}
		case entryRow:
			if row.Class == 0 {
				found.Held[row.Name] = row.Value
			}
		case pageRow:
			page = append(page, row.Name)
		case wakeRow:
			wake := resting.Wake{Lane: selection.Due[first-1].After.Lane, At: resting.Time(second), Name: row.Name}
			spans[first-1].add(wake)
			if row.Wake != wake.At {
				found.Strays = append(found.Strays, wake)
			}
		case nextRow:
			spans[first-1].next = resting.Time(second)
		case censusRow:
			found.Census = resting.Census{Rows: first, Sum: uint32(second), WakesLacking: string(row.Value) == "true"}
		}
		if row.Class != 0 {
			found.Rows = append(found.Rows, row)
		}
	}
	if len(page) > 0 && len(page) == selection.Page.Limit {
		found.PageEnd = slices.Max(page)
	}
	for i, span := range selection.Due {
		found.Reached = append(found.Reached, spans[i].reached(span))
	}
	return head, found, read.err
}

func (s *spanRead) add(wake resting.Wake) {
	s.count++
	if wake.Compare(s.last) > 0 {
		s.last = wake
	}
}

func (s *spanRead) reached(span resting.Span) resting.Wake {
	switch {
	case s.count == span.Limit:
		return s.last
	case s.next == resting.NoWake:
		return resting.Wake{Lane: span.After.Lane, At: resting.Never}
	}
	return resting.Wake{Lane: span.After.Lane, At: s.next}
}

func (r *rows) CountWakes(ctx context.Context, spans []resting.Span) ([]backend.Backlog, error) {
	args := r.newArguments()
	args.plan = indexPlan
	sql := `SELECT (SELECT count(*) FROM (SELECT ` + wakesInSpan + ` LIMIT span_limit) AS due), at, name FROM ` + spansOf(spans, args) + `
		LEFT JOIN LATERAL (SELECT at, name ` + wakesInSpan + ` ORDER BY at, name LIMIT 1) AS first ON true ORDER BY span_number`
	result, err := r.runBuilt(ctx, "read the ledger", r.others, reading, sql, args)
	if err != nil {
		return nil, err
	}
	var read numberReader
	backlogs := make([]backend.Backlog, len(result.Rows))
	for i, row := range result.Rows {
		first := resting.Wake{Lane: spans[i].After.Lane, At: resting.Time(read.number(row[1])), Name: string(row[2])}
		backlogs[i] = backend.Backlog{Count: int(read.number(row[0])), First: first}
	}
	return backlogs, read.err
}
