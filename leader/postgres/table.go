package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/leadcron/leadcron/internal/backend"
)

const tableName = "leadcron_records"

// maxNameBytes is where PostgreSQL cuts off a name.
const maxNameBytes = 63

// In these statements %s is the table.
const (
	// The value is left out if the caller has that version.
	selectRow = `
		SELECT version, CASE WHEN version <> $3 THEN value END
		FROM %s WHERE role = $1 AND record = $2`
	insertRow = `
		WITH written AS (
			INSERT INTO %s (role, record, version, value) VALUES ($1, $2, $3, $4)
			ON CONFLICT (role, record) DO NOTHING RETURNING role, record
		) ` + notify
	updateRow = `
		WITH written AS (
			UPDATE %s SET version = $3, value = $4
			WHERE role = $1 AND record = $2 AND version = $5 RETURNING role, record
		) ` + notify
	notify = `SELECT pg_notify('` + channel + `', role || '/' || record) FROM written`

	createTable = `CREATE TABLE IF NOT EXISTS %s ` + columns
)

const (
	columns = `(
		role    text NOT NULL,
		record  text NOT NULL,
		version text NOT NULL,
		value   text NOT NULL,
		PRIMARY KEY (role, record)
	)`
	// lockCreation makes all of a database's creators take turns. The key is "leadcron" in ASCII.
	lockCreation = `SELECT pg_advisory_xact_lock(x'6c65616463726f6e'::bigint)`
	// Every user can read the catalog, whatever its rights on the tables.
	everyTable = `
		pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
		WHERE relname = '` + tableName + `' AND relkind IN ('r', 'p') AND relpersistence <> 't'`
	createFirstTable = `
		DO $$ BEGIN
			IF NOT EXISTS (SELECT FROM ` + everyTable + `) THEN
				CREATE TABLE ` + tableName + ` ` + columns + `;
			END IF;
		END $$`
	selectSchemas = `SELECT nspname, nspname = ANY (current_schemas(false)) FROM ` + everyTable + ` ORDER BY nspname`
)

type snapshot = backend.Snapshot[[]byte]

// key names a row.
type key struct{ role, record string }

// table is the SQL of the backend.
type table struct {
	// name is quoted as SQL needs it.
	name string
	// byUser says that the table is found through a search path that the server
	// chooses, which can differ between users. Two replicas could then each have
	// a table and each lead, so the backend makes no second table in a database.
	byUser bool
}

func newTable(schema string, dsnNamesSearchPath bool) (table, error) {
	if schema == "" {
		return table{name: tableName, byUser: !dsnNamesSearchPath}, nil
	}
	if len(schema) > maxNameBytes || strings.ContainsFunc(schema, unicode.IsControl) {
		return table{}, fmt.Errorf("the schema %q is not one line of up to %d bytes", schema, maxNameBytes)
	}
	return table{name: pgx.Identifier{schema}.Sanitize() + "." + tableName}, nil
}

func (t table) statement(format string, args ...string) statement {
	return statement{sql: fmt.Sprintf(format, t.name), args: args}
}

// read leaves out the value of version known.
func (t table) read(ctx context.Context, c *conn, k key, known backend.Version) (snapshot, error) {
	result, err := c.transact(ctx, t.statement(selectRow, k.role, k.record, string(known)).byKey())
	switch {
	case noTable(err):
		return snapshot{}, t.refuseHiddenTable(ctx, c)
	case err != nil || len(result.Rows) == 0:
		return snapshot{}, err
	}
	s := snapshot{Version: backend.Version(result.Rows[0][0]), Value: result.Rows[0][1]}
	if s.Version == backend.Missing {
		return snapshot{}, fmt.Errorf("the %s is damaged: its version is empty", k.record)
	}
	return s, nil
}

// update returns [backend.ErrConflict] unless the row is at version old.
func (t table) update(ctx context.Context, c *conn, k key, old, next backend.Version, value string) error {
	err := writeRow(ctx, c, t.statement(updateRow, k.role, k.record, string(next), value, string(old)).byKey())
	if noTable(err) {
		return backend.ErrConflict
	}
	return nameRight(err, "UPDATE on "+tableName)
}

// insert returns [backend.ErrConflict] if the row exists.
func (t table) insert(ctx context.Context, c *conn, k key, version backend.Version, value string) error {
	insert := t.statement(insertRow, k.role, k.record, string(version), value)
	// Even IF NOT EXISTS needs the right to create, so the table comes second.
	if err := writeRow(ctx, c, insert); !noTable(err) {
		return err
	}
	if err := t.create(ctx, c); err != nil {
		return err
	}
	return writeRow(ctx, c, insert)
}

func (t table) create(ctx context.Context, c *conn) error {
	create := t.statement(createTable)
	if t.byUser {
		create = statement{sql: createFirstTable}
	}
	if _, err := c.transact(ctx, statement{sql: lockCreation}, create); err != nil {
		return fmt.Errorf("the table does not exist, and creating it failed: %w", err)
	}
	return t.refuseHiddenTable(ctx, c)
}

func writeRow(ctx context.Context, c *conn, write statement) error {
	result, err := c.transact(ctx, write)
	if err == nil && len(result.Rows) == 0 {
		return backend.ErrConflict
	}
	return err
}

// rivals returns the schemas with a table that another user could be taking
// for this one, and whether this user's search path finds any of them.
func (t table) rivals(ctx context.Context, c *conn) (schemas []string, found bool, _ error) {
	if !t.byUser {
		return nil, false, nil
	}
	result, err := c.transact(ctx, statement{sql: selectSchemas})
	if err != nil {
		return nil, false, err
	}
	for _, row := range result.Rows {
		schemas = append(schemas, string(row[0]))
		found = found || string(row[1]) == "t"
	}
	return schemas, found, nil
}

// refuseHiddenTable fails if the database has a table, but not on this user's search path.
func (t table) refuseHiddenTable(ctx context.Context, c *conn) error {
	schemas, found, err := t.rivals(ctx, c)
	if err != nil || found || len(schemas) == 0 {
		return err
	}
	return fmt.Errorf("this user's search path does not find the table in the schemas %q, and a second table could mean "+
		"a second leader: set leader.schema to one of them to share its table, or to another schema to keep apart", schemas)
}

func noTable(err error) bool {
	const undefinedTable = "42P01"
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.Code == undefinedTable
}
