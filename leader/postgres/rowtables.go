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

	// addWindow brings those tables from format 2 to format 3. It rewrites no row, and a replica of
	// the earlier release can go on using them. Whoever may use leadcron_entries may use leadcron_wakes likewise.
	//
	// An index with a condition is used only by a statement that has the condition. So no plan that was
	// made for an empty table can prefer it to the primary key.
	//
	// The trigger gives a letter from an application's transaction its place in the mailbox
	// when that commits. So the order of the letters is that of the commits, with no lock.
	addWindow = `
		DO $$ DECLARE granted record; BEGIN
			IF to_regclass('leadcron_wakes') IS NOT NULL THEN
				RETURN;
			END IF;
			ALTER TABLE leadcron_entries
				ADD COLUMN IF NOT EXISTS class bigint NOT NULL DEFAULT 0,
				ADD COLUMN IF NOT EXISTS wake bigint,
				ADD COLUMN IF NOT EXISTS epoch bigint,
				ADD COLUMN IF NOT EXISTS checksum bigint,
				ADD COLUMN IF NOT EXISTS task text COLLATE "C",
				ADD COLUMN IF NOT EXISTS owner text COLLATE "C",
				ADD COLUMN IF NOT EXISTS spec text;
			CREATE INDEX IF NOT EXISTS leadcron_entries_held ON leadcron_entries (role) WHERE class = 0;
			CREATE INDEX IF NOT EXISTS leadcron_entries_by_class ON leadcron_entries (role, class, task, name) WHERE class <> 0;
			CREATE INDEX IF NOT EXISTS leadcron_entries_by_owner ON leadcron_entries (role, owner, name) WHERE owner IS NOT NULL;
			CREATE TABLE leadcron_wakes (
				at   bigint NOT NULL,
				role text COLLATE "C" NOT NULL,
				lane text COLLATE "C" NOT NULL,
				name text COLLATE "C" NOT NULL,
				PRIMARY KEY (role, lane, at, name)
			) WITH (autovacuum_vacuum_scale_factor = 0.1);
			FOR granted IN SELECT grantee, privilege_type FROM pg_class, aclexplode(relacl) WHERE oid = 'leadcron_entries'::regclass LOOP
				EXECUTE format('GRANT %s ON leadcron_wakes TO %s', granted.privilege_type,
					CASE granted.grantee WHEN 0 THEN 'PUBLIC' ELSE granted.grantee::regrole::text END);
			END LOOP;

			ALTER TABLE leadcron_requests ALTER COLUMN value SET STORAGE EXTERNAL;
			CREATE INDEX IF NOT EXISTS leadcron_requests_by_position ON leadcron_requests (role, position) WHERE position > 0;
			CREATE INDEX IF NOT EXISTS leadcron_requests_by_job ON leadcron_requests (role, (` + jobOfLetter + `)) WHERE id <> '';
			CREATE INDEX IF NOT EXISTS leadcron_requests_urgent ON leadcron_requests (role) WHERE ` + isNoPut + `;
			EXECUTE format('CREATE OR REPLACE FUNCTION leadcron_place_letter() RETURNS trigger LANGUAGE plpgsql
				SECURITY DEFINER SET search_path = %I, pg_temp SET enable_seqscan = off AS %L', current_schema(),
				'BEGIN UPDATE leadcron_requests SET position = DEFAULT WHERE role = NEW.role AND id = NEW.id; RETURN NULL; END');
			DROP TRIGGER IF EXISTS leadcron_place_letter ON leadcron_requests;
			CREATE CONSTRAINT TRIGGER leadcron_place_letter AFTER INSERT ON leadcron_requests DEFERRABLE INITIALLY DEFERRED
				FOR EACH ROW WHEN (NEW.id LIKE '` + inTransaction + `%') EXECUTE FUNCTION leadcron_place_letter();
		END $$`
	// waitBriefly keeps all other users of a table from waiting behind addWindow, while that waits for a long transaction.
	waitBriefly = `SET LOCAL lock_timeout = '1s'`

	// useRowTables changes nothing, but needs every right that the backend does.
	useRowTables = `
		WITH
			a AS (INSERT INTO {entries} (role) SELECT role FROM {entries} WHERE false),
			b AS (UPDATE {entries} SET value = value WHERE false),
			c AS (DELETE FROM {entries} WHERE false),
			d AS (INSERT INTO {requests} (role) SELECT role FROM {requests} WHERE false),
			e AS (DELETE FROM {requests} WHERE false),
			f AS (INSERT INTO {history} (role) SELECT role FROM {history} WHERE false),
			g AS (DELETE FROM {history} WHERE false),
			h AS (INSERT INTO {wakes} (role) SELECT role FROM {wakes} WHERE false),
			i AS (DELETE FROM {wakes} WHERE false)
		SELECT`
	rowRights = "INSERT and DELETE on leadcron_entries, leadcron_wakes, leadcron_requests and leadcron_history, and UPDATE on leadcron_entries"
)

// expand puts the tables' names in a statement's placeholders.
func (t table) expand(sql string, args ...string) statement {
	schema := strings.TrimSuffix(t.name, tableName)
	for _, table := range [...]string{"records", "entries", "wakes", "requests", "history"} {
		sql = strings.ReplaceAll(sql, "{"+table+"}", "\x00"+table) // a schema's name may look like a placeholder, but has no NUL
	}
	return statement{sql: strings.ReplaceAll(sql, "\x00", schema+"leadcron_"), args: args}
}

func (t table) prepareRows(ctx context.Context, c *conn) error {
	// Creating them makes all replicas take turns, so it is tried only if one is missing.
	_, err := c.transact(ctx, t.expand(useRowTables))
	if !noTable(err) {
		return nameRight(err, rowRights)
	}
	create := []statement{{sql: lockCreation}, {sql: findSchema, args: []string{t.name}, takesName: true}, {sql: createRowTables}}
	create = append(create, statement{sql: waitBriefly}, statement{sql: addWindow}, indexSmallHistory())
	_, err = c.transact(ctx, create...)
	if noTable(err) { // no replica has run yet
		if err := t.create(ctx, c); err != nil {
			return err
		}
		_, err = c.transact(ctx, create...)
	}
	if err != nil {
		return fmt.Errorf("creating the tables leadcron_entries, leadcron_wakes, leadcron_requests and leadcron_history, "+
			"or bringing those of an earlier release up to date, which only their owner may: %w", markDenied(err))
	}
	_, err = c.transact(ctx, t.expand(useRowTables))
	return nameRight(err, rowRights)
}

// indexSmallHistory leaves a larger one to [rows.IndexHistory].
func indexSmallHistory() statement {
	lines := []string{`DO $$ BEGIN IF pg_relation_size('leadcron_history') < 16000000 THEN`}
	for _, index := range historyIndexes {
		lines = append(lines, "  CREATE INDEX IF NOT EXISTS "+index.name+" ON leadcron_history "+index.definition+";")
	}
	return statement{sql: strings.Join(lines, "\n") + "\nEND IF; END $$"}
}

// noColumn reports whether the tables are those of an earlier release.
func noColumn(err error) bool {
	const undefinedColumn = "42703"
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.Code == undefinedColumn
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
	if noTable(err) || noColumn(err) || lacksRight(err) {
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
