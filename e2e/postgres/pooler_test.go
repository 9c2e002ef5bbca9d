//go:build unix

package postgres_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/leadcron/leadcron/e2e/internal/fleet"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/internal/backend"
)

func TestElectionThroughPgBouncerLeavesNoSessionState(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t)
	server.Set(t, "default_transaction_isolation", "serializable")
	server.Set(t, "synchronous_commit", "off")
	server.Set(t, "client_min_messages", "error")
	dsn := server.PgBouncer(t, 1) // every client gets the same session
	neighbour, err := pgx.Connect(t.Context(), dsn+"&default_query_exec_mode=simple_protocol")
	must(t, err)
	defer neighbour.Close(t.Context())
	session := func() (state string) {
		must(t, neighbour.QueryRow(t.Context(), `SELECT concat_ws(' ', pg_backend_pid(),
			current_setting('transaction_isolation'), current_setting('synchronous_commit'), current_setting('client_min_messages'),
			(SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_listening_channels()),
			(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'))`).Scan(&state))
		return state
	}
	before := session()

	f := fleet.New(t)
	a := f.Start(backend.Wrap(open(t, dsn, "world")), fleet.Patient("a"))
	a.AwaitGrant()
	b := f.Start(backend.Wrap(open(t, dsn, "world")), fleet.Patient("b"))
	b.AwaitNewLeader("a")
	if now := session(); now != before {
		t.Errorf("the shared session was %q, and is now %q", before, now)
	}
	a.Stop()
	b.AwaitGrant()
	if lines := b.Lines("LISTEN", "polling", "pooler"); len(lines) != 1 {
		t.Errorf("the log tells of polling in %q; want one line", lines)
	}
}

// An edit by hand sends no notification, just as if the server dropped them.
func missingNotificationsLeadToPolling(t *testing.T, p place) {
	_, err := open(t, p.dsn(), "world").Lock.Swap(t.Context(), backend.Missing, backend.Lock{Holder: "a", Incarnation: "a", Lease: time.Hour})
	must(t, err)
	b := fleet.New(t).Start(backend.Wrap(open(t, p.dsn(), "world")), fleet.Patient("b"))
	b.AwaitNewLeader("a")
	if lines := b.Lines("polling"); len(lines) > 0 {
		t.Fatalf("a direct connection polls: %q", lines)
	}
	edits := 0
	eventually(t, "the log to tell of polling", func() bool {
		edits++
		p.exec(t, fmt.Sprintf("UPDATE leadcron_records SET version = '%d'", edits))
		time.Sleep(500 * time.Millisecond)
		return len(b.Lines("polling", "notifications do not arrive")) > 0
	})
}

// A trigger empties the session at each write, as a pooler would that passes for a direct connection.
func lostPreparedStatementsFailNoWrite(t *testing.T, p place) {
	ledger := open(t, p.dsn(), "world").Ledger
	version, err := ledger.Swap(t.Context(), backend.Missing, []byte("0"))
	must(t, err)
	p.exec(t, `CREATE TABLE writes (prepared int);
		CREATE FUNCTION empty_session() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO writes SELECT count(*) FROM pg_prepared_statements;
			EXECUTE 'DEALLOCATE ALL';
			RETURN NULL;
		END $$;
		CREATE TRIGGER empty_session AFTER UPDATE ON leadcron_records FOR EACH ROW EXECUTE FUNCTION empty_session()`)
	for range 5 {
		version, err = ledger.Swap(t.Context(), version, []byte("1"))
		must(t, err)
	}
	writes := p.schema + ".writes WHERE $1::text IS NOT NULL"
	if all, prepared := p.count(t, writes), p.count(t, writes+" AND prepared > 0"); all != 5 || prepared != 1 {
		t.Errorf("there were %d writes, %d of them with prepared statements; want 5 and 1", all, prepared)
	}
}
