//go:build unix

// Package postgres_test checks the postgres backend against a real server.
package postgres_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/testkit/backendtest"
	"github.com/leadcron/leadcron/leader/postgres"
)

const patience = time.Minute

// place is an empty schema. Its connections bear its name.
type place struct {
	server *pgserver.Server
	schema string
}

func newPlace(t *testing.T, server *pgserver.Server) place {
	p := place{server, "s" + strings.ToLower(rand.Text())}
	server.Exec(t, "CREATE SCHEMA "+p.schema)
	return p
}

func (p place) dsn() string {
	return p.server.DSN() + "&search_path=" + p.schema + "&application_name=" + p.schema
}

func (p place) exec(t *testing.T, sql string) {
	t.Helper()
	p.server.Exec(t, "SET search_path = "+p.schema+"; "+sql)
}

func (p place) count(t *testing.T, from string) (n int) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), p.server.DSN())
	must(t, err)
	defer conn.Close(t.Context())
	must(t, conn.QueryRow(t.Context(), "SELECT count(*) FROM "+from, p.schema).Scan(&n))
	return n
}

// newUser returns the DSN of a user who may only look into the schema.
func (p place) newUser(t *testing.T) string {
	p.exec(t, fmt.Sprintf("CREATE USER %[1]s PASSWORD 'hunter2'; GRANT USAGE ON SCHEMA %[1]s TO %[1]s", p.schema))
	return p.dsn() + "&user=" + p.schema + "&password=hunter2"
}

func open(t *testing.T, dsn, role string) *backend.Store {
	t.Helper()
	b, err := postgres.New(dsn, role)
	must(t, err)
	t.Cleanup(b.Close)
	return backend.Unwrap(b)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "hunter2") {
			t.Fatalf("got %v; want an error with %q and no password", err, part)
		}
	}
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !ok(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

func receive[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatalf("nothing came in %v", patience)
		panic("unreachable")
	}
}

// watch returns once the watch has made its first report.
func watch[T any](ctx context.Context, t *testing.T, r backend.Record[T]) (states <-chan backend.Version, ended <-chan error) {
	t.Helper()
	s, e := make(chan backend.Version, 100), make(chan error, 1)
	go func() { e <- r.Watch(ctx, func(got backend.Snapshot[T]) { s <- got.Version }) }()
	receive(t, s)
	return s, e
}

// The tests that leave the server alone share one.
func TestOnAHealthyServer(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t)
	t.Run("Conformance", func(t *testing.T) {
		t.Parallel()
		backendtest.RunWithRows(t, func(t *testing.T) backendtest.Place {
			t.Parallel()
			p := newPlace(t, server)
			return backendtest.Place{
				Open:   func(role string) *backend.Store { return open(t, p.dsn(), role) },
				Delete: func(role string) { p.exec(t, "DELETE FROM leadcron_records WHERE role = '"+role+"'") },
			}
		})
	})
	for name, test := range map[string]func(*testing.T, place){
		"ReplicasThatStartTogetherAllGetTheTable": replicasStartTogether,
		"ReadingCreatesNothing":                   readingCreatesNothing,
		"ExistingTableNeedsNoRightToCreate":       existingTableNeedsNoRightToCreate,
		"DroppedTableIsMadeAgain":                 droppedTableIsMadeAgain,
		"WrongPasswordIsNotRepeated":              wrongPasswordIsNotRepeated,
		"DamagedLockIsAnError":                    damagedLockIsAnError,
		"WriteNotifiesListeners":                  writeNotifiesListeners,
		"WatchesShareAConnectionAndCloseFreesAll": watchesShareAConnection,
		"UnsafeSessionDefaultsAreOverridden":      unsafeSessionDefaultsAreOverridden,
		"BlockedLedgerDoesNotDelayTheLock":        blockedLedgerDoesNotDelayTheLock,
		"UserSettingsDoNotWeakenACommit":          userSettingsDoNotWeakenACommit,
		"MissingNotificationsLeadToPolling":       missingNotificationsLeadToPolling,
		"LostPreparedStatementsFailNoWrite":       lostPreparedStatementsFailNoWrite,
		"RotatedPassfileIsReadAgain":              rotatedPassfileIsReadAgain,
		"IdleFollowersHoldOneConnectionEach":      idleFollowersHoldOneConnectionEach,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newPlace(t, server))
		})
	}
}

func replicasStartTogether(t *testing.T, p place) {
	var stores []*backend.Store
	for i := range 8 {
		stores = append(stores, open(t, p.dsn(), fmt.Sprint("role", i)))
		_, err := stores[i].Lock.Load(t.Context()) // connect before the race
		must(t, err)
	}
	for range 5 {
		var wg sync.WaitGroup
		for _, s := range stores {
			wg.Go(func() {
				if _, err := s.Lock.Swap(t.Context(), backend.Missing, backend.Lock{Holder: "a"}); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		p.exec(t, "DROP TABLE leadcron_records")
	}
}

func readingCreatesNothing(t *testing.T, p place) {
	s := open(t, p.dsn(), "world")
	_, err := s.Ledger.Load(t.Context())
	must(t, err)
	watch(t.Context(), t, s.Lock)
	if n := p.count(t, "pg_tables WHERE schemaname = $1"); n != 0 {
		t.Fatalf("the schema has %d tables", n)
	}
}

func existingTableNeedsNoRightToCreate(t *testing.T, p place) {
	ctx, s := t.Context(), open(t, p.newUser(t), "world")
	_, err := s.Ledger.Swap(ctx, backend.Missing, []byte("1"))
	wantError(t, err, "leadcron_records", "creating it failed", "permission denied for schema")

	_, err = open(t, p.dsn(), "other").Ledger.Swap(ctx, backend.Missing, []byte("1"))
	must(t, err)
	_, err = s.Ledger.Load(ctx)
	wantError(t, err, "permission denied for table leadcron_records")

	p.exec(t, "GRANT SELECT, INSERT, UPDATE ON leadcron_records TO "+p.schema)
	states, _ := watch(ctx, t, s.Ledger)
	version := backend.Missing
	for range 2 {
		version, err = s.Ledger.Swap(ctx, version, []byte("2"))
		must(t, err)
		if got := receive(t, states); got != version {
			t.Fatalf("the watch saw %q; want %q", got, version)
		}
	}
}

func droppedTableIsMadeAgain(t *testing.T, p place) {
	ctx, s := t.Context(), open(t, p.dsn(), "world")
	before, err := s.Ledger.Swap(ctx, backend.Missing, []byte("1"))
	must(t, err)
	p.exec(t, "DROP TABLE leadcron_records")
	if _, err := s.Ledger.Swap(ctx, before, []byte("2")); !errors.Is(err, backend.ErrConflict) {
		t.Fatalf("Swap with no table: %v; want ErrConflict", err)
	}
	if after, err := s.Ledger.Swap(ctx, backend.Missing, []byte("1")); err != nil || after == before {
		t.Fatalf("Swap = %q, %v; want a version other than %q", after, err, before)
	}
}

func wrongPasswordIsNotRepeated(t *testing.T, p place) {
	s := open(t, p.dsn()+"&password=hunter2", "world")
	_, err := s.Lock.Load(t.Context())
	wantError(t, err, "password authentication failed")
	_, err = s.Lock.Swap(t.Context(), backend.Missing, backend.Lock{})
	wantError(t, err, "password authentication failed")
	wantError(t, s.Lock.Watch(t.Context(), func(backend.Snapshot[backend.Lock]) {}), "password authentication failed")
}

func damagedLockIsAnError(t *testing.T, p place) {
	ctx, s := t.Context(), open(t, p.dsn(), "world")
	_, err := s.Lock.Swap(ctx, backend.Missing, backend.Lock{Holder: "a"})
	must(t, err)
	p.exec(t, `UPDATE leadcron_records SET value = '{"holder":'`)
	_, err = s.Lock.Load(ctx)
	wantError(t, err, `the lock of role "world" in table leadcron_records is damaged`)
	wantError(t, s.Lock.Watch(ctx, func(got backend.Snapshot[backend.Lock]) { t.Errorf("the watch saw %+v", got) }), "is damaged")
}

// The periodic re-read would hide a missing notification from the other tests.
func writeNotifiesListeners(t *testing.T, p place) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, p.dsn())
	must(t, err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, "LISTEN leadcron")
	must(t, err)
	s, version := open(t, p.dsn(), p.schema), backend.Missing
	for range 2 {
		version, err = s.Ledger.Swap(ctx, version, []byte("1"))
		must(t, err)
		for payload := ""; payload != p.schema+"/ledger"; {
			n, err := conn.WaitForNotification(ctx)
			must(t, err)
			payload = n.Payload
		}
	}
}

func watchesShareAConnection(t *testing.T, p place) {
	const ours = "pg_stat_activity WHERE application_name = $1"
	s := open(t, p.dsn(), "world")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var ends []<-chan error
	for range 10 {
		_, lock := watch(ctx, t, s.Lock)
		_, ledger := watch(ctx, t, s.Ledger)
		ends = append(ends, lock, ledger)
	}
	if n := p.count(t, ours); n != 1 {
		t.Fatalf("20 watches use %d connections; want one", n)
	}
	cancel()
	for _, ended := range ends {
		_ = receive(t, ended)
	}
	s.Close()
	eventually(t, "the connections to close", func() bool { return p.count(t, ours) == 0 })
}

func unsafeSessionDefaultsAreOverridden(t *testing.T, p place) {
	s := open(t, p.dsn()+"&synchronous_commit=off&default_transaction_isolation=serializable", "world")
	version, err := s.Ledger.Swap(t.Context(), backend.Missing, []byte("1"))
	must(t, err)
	p.exec(t, `ALTER TABLE leadcron_records ADD CHECK (
		current_setting('synchronous_commit') = 'on' AND current_setting('transaction_isolation') = 'read committed')`)
	_, err = s.Ledger.Swap(t.Context(), version, []byte("2"))
	must(t, err)
}

func blockedLedgerDoesNotDelayTheLock(t *testing.T, p place) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	s := open(t, p.dsn(), "world")
	version, err := s.Ledger.Swap(ctx, backend.Missing, []byte("1"))
	must(t, err)
	operator, err := pgx.Connect(ctx, p.dsn())
	must(t, err)
	defer operator.Close(ctx)
	_, err = operator.Exec(ctx, "BEGIN; SELECT FROM leadcron_records FOR UPDATE")
	must(t, err)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	for range 10 {
		wg.Go(func() { _, _ = s.Ledger.Swap(ctx, version, []byte("2")) })
	}
	eventually(t, "the writes to block", func() bool {
		return p.count(t, "pg_stat_activity WHERE application_name = $1 AND wait_event_type = 'Lock'") == 2
	})
	_, err = s.Lock.Swap(ctx, backend.Missing, backend.Lock{Holder: "a"})
	must(t, err)
}
