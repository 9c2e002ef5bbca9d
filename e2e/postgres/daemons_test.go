//go:build linux

package postgres_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/e2e/internal/rig"
)

func TestDaemonsHandOverThroughPgBouncer(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.PostgresAt(t, pgserver.Start(t).PgBouncer(t, 2)), rig.Lease)
	first := r.Leader()
	first.Terminate()
	second := r.Leader(first)
	r.AwaitRuns(time.Now())
	if lines := second.Find("LISTEN", "polling"); len(lines) != 1 {
		t.Errorf("%d lines of the log tell of polling; want one", len(lines))
	}
	first.Start()
	r.Judge()
}

func TestIdleDaemonHoldsOneConnection(t *testing.T) {
	t.Parallel()
	const jobs = `jobs: {tick: {schedule: "* * * * * *", command: "true"}}`
	server := pgserver.Start(t)
	p := newPlace(t, server)
	rig.PostgresAt(t, p.dsn()+"&application_name=leader").Daemon(t, "a", jobs).Await(t, "leadership granted")
	rig.PostgresAt(t, p.dsn()).Daemon(t, "b", jobs).Await(t, `"listening"`)

	// It must come down to one, and stay there while the leader writes.
	lastOther := time.Now()
	eventually(t, "the follower to hold one connection for a lease", func() bool {
		if p.count(t, "pg_stat_activity WHERE application_name = $1") != 1 {
			lastOther = time.Now()
		}
		time.Sleep(200 * time.Millisecond)
		return time.Since(lastOther) > rig.Lease
	})
}

func TestDaemonKeepsItsTableInTheConfiguredSchema(t *testing.T) {
	t.Parallel()
	p := newPlace(t, pgserver.Start(t))
	config := fmt.Sprintf(`{leader: {role: world, backend: postgres, dsn: %q, schema: %s}, jobs: {tick: {schedule: "@daily", command: "true"}}}`,
		p.server.DSN(), p.schema)
	daemon.Start(t, daemon.WriteConfig(t, t.TempDir(), config), "a").Await(t, "leadership granted")
	daemon.Eventually(t, "the schema to have all five tables", func() bool { return p.count(t, "pg_tables WHERE schemaname = $1") == 5 })
}

func TestDaemonFollowsARotatedDSNButNotToOtherTables(t *testing.T) {
	t.Parallel()
	p := newPlace(t, pgserver.Start(t))
	dsn := p.newUser(t)
	p.exec(t, fmt.Sprintf("GRANT CREATE ON SCHEMA %[1]s TO %[1]s", p.schema))
	dir := t.TempDir()
	store := func(dsn string) { must(t, os.WriteFile(filepath.Join(dir, "dsn"), []byte(dsn+"\n"), 0o600)) }
	store(dsn)
	const config = `{leader: {role: world, backend: postgres, dsn: "${file:dsn}"}, jobs: {tick: {schedule: "* * * * * *", command: "true"}}}`
	d := daemon.Start(t, daemon.WriteConfig(t, dir, config), "a")
	d.Await(t, "leadership granted")

	p.exec(t, "ALTER USER "+p.schema+" PASSWORD 'rotated'")
	store(strings.Replace(dsn, "hunter2", "rotated", 1))
	d.Await(t, "the new leader.dsn is in use")
	store(strings.Replace(dsn, "search_path="+p.schema, "search_path=public", 1))
	d.Await(t, "the new leader.dsn is not in use", "needs a restart")

	p.exec(t, "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = '"+p.schema+"'")
	results := func() int { return p.count(t, p.schema+".leadcron_history WHERE $1 <> ''") }
	before := results()
	daemon.Eventually(t, "results over a new connection", func() bool { return results() > before+1 })
}
