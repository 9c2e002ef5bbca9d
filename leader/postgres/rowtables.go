package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/leadcron/leadcron/internal/backend"
)

// This file makes the tables that lie beside leadcron_records, and checks the rights on them.

const (
	// createRowTables puts them in the schema of leadcron_records, which need not be the
	// first on the search path. findSchema comes before it, and leaves only that one there.
	//
	// Half of each page of entries stays free, so that an update needs no new page and
	// no new entry in the index.
	findSchema      = `SELECT set_config('search_path', relnamespace::regnamespace::text, true) FROM pg_class WHERE oid = $1::regclass`
	createRowTables = `
		DO $$ BEGIN
			IF to_regclass('leadcron_entries') IS NULL THEN
				CREATE TABLE leadcron_entries (
					role  text COLLATE "C" NOT NULL,
					name  text COLLATE "C" NOT NULL,
					value text NOT NULL,
					PRIMARY KEY (role, name)
				) WITH (fillfactor = 50);
			END IF;
			IF to_regclass('leadcron_requests') IS NULL THEN
				CREATE TABLE leadcron_requests (
					role     text COLLATE "C" NOT NULL,
					id       text COLLATE "C" NOT NULL,
					position bigint GENERATED ALWAYS AS IDENTITY,
					value    text NOT NULL,
					PRIMARY KEY (role, id)
				);
			END IF;
			IF to_regclass('leadcron_history') IS NULL THEN
				CREATE TABLE leadcron_history (
					role    text COLLATE "C" NOT NULL,
					at      timestamptz NOT NULL,
					job     text COLLATE "C" NOT NULL,
					outcome text COLLATE "C" NOT NULL,
					value   text NOT NULL
				);
				CREATE INDEX leadcron_history_by_time ON leadcron_history (role, at);
				CREATE INDEX leadcron_history_by_job ON leadcron_history (role, job, at);
				-- A table that is published for logical replication allows no DELETE without this.
				ALTER TABLE leadcron_history REPLICA IDENTITY FULL;
			END IF;
		END $$`

	// useRowTables changes nothing, but needs every right that the backend does.
	useRowTables = `
		WITH
			a AS (INSERT INTO {entries} (role) SELECT role FROM {entries} WHERE false),
			b AS (UPDATE {entries} SET value = value WHERE false),
			c AS (DELETE FROM {entries} WHERE false),
			d AS (INSERT INTO {requests} (role) SELECT role FROM {requests} WHERE false),
			e AS (DELETE FROM {requests} WHERE false),
			f AS (INSERT INTO {history} (role) SELECT role FROM {history} WHERE false),
			g AS (DELETE FROM {history} WHERE false)
		SELECT`
	rowRights = "INSERT and DELETE on leadcron_entries, leadcron_requests and leadcron_history, and UPDATE on leadcron_entries"
)

// expand puts the tables' names in a statement's placeholders.
func (t table) expand(sql string, args ...string) statement {
	schema := strings.TrimSuffix(t.name, tableName)
	names := strings.NewReplacer("{records}", t.name,
		"{entries}", schema+"leadcron_entries", "{requests}", schema+"leadcron_requests", "{history}", schema+"leadcron_history")
	return statement{sql: names.Replace(sql), args: args}
}

func (t table) prepareRows(ctx context.Context, c *conn) error {
	// Creating them makes all replicas take turns, so it is tried only if one is missing.
	_, err := c.transact(ctx, t.expand(useRowTables))
	if !noTable(err) {
		return nameRight(err, rowRights)
	}
	create := []statement{{sql: lockCreation}, {sql: findSchema, args: []string{t.name}, takesName: true}, {sql: createRowTables}}
	_, err = c.transact(ctx, create...)
	if noTable(err) { // no replica has run yet
		if err := t.create(ctx, c); err != nil {
			return err
		}
		_, err = c.transact(ctx, create...)
	}
	if err != nil {
		return fmt.Errorf("creating the tables leadcron_entries, leadcron_requests and leadcron_history: %w", markDenied(err))
	}
	_, err = c.transact(ctx, t.expand(useRowTables))
	return nameRight(err, rowRights)
}

// unlessNoTable is for a read, to which a table that no leader has made yet is an empty one.
func unlessNoTable(err error) error {
	if noTable(err) {
		return nil
	}
	return err
}

// isRefusal reports whether a table or a right is missing, which says nothing against the connection.
func isRefusal(err error) bool { return backend.IsDenied(err) && !errors.Is(err, errReadOnly) }

// markDenied is for a statement that needs a table and a right on it.
func markDenied(err error) error {
	if noTable(err) || lacksRight(err) {
		return backend.Denied(err)
	}
	return err
}

func lacksRight(err error) bool {
	const insufficientPrivilege = "42501"
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.Code == insufficientPrivilege
}

// nameRight adds to a write's refusal the right that it needs, which the server does not say.
func nameRight(err error, right string) error {
	if lacksRight(err) {
		return backend.Denied(fmt.Errorf("%w; the user needs SELECT and %s", err, right))
	}
	return err
}

// separator joins the values of a list in one argument. JSON cannot hold it unescaped.
const separator = "\x1e"

// list is an argument that a statement reads as a text[].
type list struct {
	text strings.Builder
	// invalid says that a value held the separator.
	invalid bool
}

func (l *list) add(value string) {
	l.invalid = l.invalid || strings.Contains(value, separator)
	l.text.WriteString(separator)
	l.text.WriteString(value)
}

func listOf(values []string) *list {
	l := new(list)
	for _, value := range values {
		l.add(value)
	}
	return l
}

// arguments numbers the arguments of a statement that is put together from parts.
type arguments struct {
	values []string
	err    error
	// keyed says that the statement is one for [statement.byKey].
	keyed bool
}

// text adds an argument, and returns its placeholder.
func (a *arguments) text(value string) string {
	a.values = append(a.values, value)
	return fmt.Sprint("$", len(a.values))
}

// list adds an argument, and returns an expression for it as a text[]. The separator
// comes before each value, so that a list of one empty value is not an empty list.
func (a *arguments) list(l *list) string {
	if l.invalid {
		a.err = errors.New("a name or a value holds the control character U+001E")
	}
	return "(string_to_array(" + a.text(l.text.String()) + ", chr(30)))[2:]"
}
