//go:build unix

package postgres_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/fleet"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/internal/backend"
)

// userWithSchema returns the DSN of a new user, whose search path begins with
// a schema that is closed to others.
func userWithSchema(t *testing.T, server *pgserver.Server, name string) string {
	server.Exec(t, fmt.Sprintf("CREATE USER %[1]s PASSWORD 'hunter2'; CREATE SCHEMA AUTHORIZATION %[1]s", name))
	return server.DSN() + "&user=" + name + "&password=hunter2"
}

func TestUsersWithSchemasOfTheirOwnMakeOneTable(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t)
	var stores []*backend.Store
	for i := range 4 {
		stores = append(stores, open(t, userWithSchema(t, server, fmt.Sprint("user", i)), "world"))
	}
	for range 5 {
		errs := make([]error, len(stores))
		var wg sync.WaitGroup
		for i, s := range stores {
			wg.Go(func() { _, errs[i] = s.Lock.Swap(t.Context(), backend.Missing, backend.Lock{Holder: "a"}) })
		}
		wg.Wait()
		var winners []string
		for i, err := range errs {
			if err == nil {
				winners = append(winners, fmt.Sprint("user", i))
			}
		}
		if len(winners) != 1 {
			t.Fatalf("the lock went to %q: %v", winners, errs)
		}
		for i, err := range errs {
			if err != nil {
				wantError(t, err, winners[0], "leader.schema")
				_, err = stores[i].Lock.Load(t.Context())
				wantError(t, err, winners[0], "leader.schema")
			}
		}
		server.Exec(t, "DROP TABLE "+winners[0]+".leadcron_records")
	}
}

func TestTablesThatExistStayInUseWithAWarning(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t)
	dsns := map[string]string{}
	for _, user := range []string{"ann", "bob"} {
		dsns[user] = userWithSchema(t, server, user)
		server.Exec(t, "SET ROLE "+user+`;
			CREATE TABLE leadcron_records (role text NOT NULL, record text NOT NULL, version text NOT NULL, value text NOT NULL, PRIMARY KEY (role, record));
			INSERT INTO leadcron_records VALUES ('world', 'history', '1', current_user)`)
	}
	for user, dsn := range dsns {
		s := open(t, dsn, "world")
		if got, err := s.History.Load(t.Context()); err != nil || string(got.Value) != user {
			t.Fatalf("%s reads %q, %v", user, got.Value, err)
		}
		replica := fleet.New(t).Start(backend.Wrap(s), fleet.Patient(user))
		replica.AwaitGrant()
		replica.AwaitLine("WARN", "several", "leader.schema", "ann bob")
	}
}

func rotatedPassfileIsReadAgain(t *testing.T, p place) {
	p.newUser(t)
	passfile := filepath.Join(t.TempDir(), "pgpass")
	rotate := func(password string) {
		p.exec(t, fmt.Sprintf("ALTER USER %s PASSWORD '%s'", p.schema, password))
		must(t, os.WriteFile(passfile, []byte("*:*:*:*:"+password+"\n"), 0o600))
	}
	rotate("first")
	_, place, _ := strings.Cut(p.dsn(), "@")
	s := open(t, "postgres://"+p.schema+"@"+place+"&passfile="+passfile, "world")
	_, ended := watch(t.Context(), t, s.Lock)

	rotate("second")
	p.exec(t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '"+p.schema+"'")
	_ = receive(t, ended)
	_, err := s.Lock.Load(t.Context())
	must(t, err)
	watch(t.Context(), t, s.Lock)
}

func TestEachHostGetsItsOwnPasswordFromThePassfile(t *testing.T) {
	t.Parallel()
	servers := []*pgserver.Server{pgserver.Start(t), pgserver.Start(t)}
	var entries string
	for i, server := range servers {
		server.Exec(t, fmt.Sprintf("ALTER SYSTEM SET default_transaction_read_only = %t", i == 0))
		server.Exec(t, fmt.Sprintf("CREATE USER ann SUPERUSER PASSWORD 'secret%d'; SELECT pg_reload_conf()", i))
		entries += fmt.Sprintf("%s:*:ann:secret%d\n", server.Addr(), i)
	}
	servers[0].Await(t, "SELECT current_setting('default_transaction_read_only') = 'on'")
	passfile := filepath.Join(t.TempDir(), "pgpass")
	must(t, os.WriteFile(passfile, []byte(entries), 0o600))
	dsn := fmt.Sprintf("postgres://ann@%s,%s/postgres?sslmode=disable&passfile=%s", servers[0].Addr(), servers[1].Addr(), passfile)
	_, err := open(t, dsn, "world").Ledger.Swap(t.Context(), backend.Missing, []byte("1"))
	must(t, err)
}

func idleFollowersHoldOneConnectionEach(t *testing.T, p place) {
	const followers = 10
	f := fleet.New(t)
	f.Start(backend.Wrap(open(t, p.dsn()+"&application_name=leader", "world")), fleet.Patient("a")).AwaitGrant()
	for i := range followers {
		s := open(t, p.dsn(), "world")
		f.Start(backend.Wrap(s), fleet.Patient(fmt.Sprint("follower", i))).AwaitNewLeader("a")
		_, err := s.Ledger.Load(t.Context()) // as a scrape does
		must(t, err)
	}
	eventually(t, "one connection for each follower", func() bool {
		return p.count(t, "pg_stat_activity WHERE application_name = $1") == followers
	})
}
