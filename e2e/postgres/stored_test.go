package postgres_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/leader/postgres"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// shop is daemons with a task, and an application's own connection.
type shop struct {
	t      *testing.T
	config string
	conn   *pgx.Conn
}

func newShop(t *testing.T, idleJobs int) shop {
	t.Parallel()
	p := newPlace(t, pgserver.Start(t))
	var config strings.Builder
	fmt.Fprintf(&config, `
leader: {role: world, backend: postgres, dsn: %q}
tasks: {mail: {command: 'echo "mailed $LEADCRON_PAYLOAD."'}}
jobs:
  first: {fixed-rate: 1h, command: "true"}
`, p.dsn())
	for i := range idleJobs {
		fmt.Fprintf(&config, "  idle-%d: {schedule: '-', command: 'true'}\n", i)
	}
	conn, err := pgx.Connect(t.Context(), p.dsn())
	must(t, err)
	t.Cleanup(func() { conn.Close(t.Context()) })
	return shop{t, daemon.WriteConfig(t, t.TempDir(), config.String()), conn}
}

func mail(name string) scheduler.Spec {
	return scheduler.Spec{Name: name, Task: "mail", Schedule: schedule.At(time.Unix(1e9, 0)), Payload: name}
}

func (s shop) put(name string, end func(pgx.Tx) error) {
	s.t.Helper()
	tx, err := s.conn.Begin(s.t.Context())
	must(s.t, err)
	must(s.t, postgres.PutTx(s.t.Context(), tx, "world", mail(name)))
	must(s.t, end(tx))
}

// withEachFormat runs a test on a ledger that is only a head, and on one with rows.
func withEachFormat(t *testing.T, test func(*testing.T, shop)) {
	t.Run("small", func(t *testing.T) { test(t, newShop(t, 0)) })
	t.Run("large", func(t *testing.T) { test(t, newShop(t, 150)) })
}

func TestOneOffRunsOnceIfItsTransactionCommitsAndNeverIfItRollsBack(t *testing.T) {
	withEachFormat(t, func(t *testing.T, s shop) {
		commit := func(tx pgx.Tx) error { return tx.Commit(t.Context()) }
		rollBack := func(tx pgx.Tx) error { return tx.Rollback(t.Context()) }
		first := daemon.Start(t, s.config, "a")
		first.Await(t, "run succeeded")
		s.put("undone", rollBack)
		s.put("welcome", commit)
		first.Await(t, "run succeeded", `"welcome"`)
		first.Stop(t)

		s.put("undone-with-no-leader", rollBack)
		s.put("with-no-leader", commit)
		s.put("with-no-leader", commit)
		s.put("welcome", commit)
		second := daemon.Start(t, s.config, "b")
		second.Await(t, "run succeeded", `"with-no-leader"`)
		s.put("last", commit)
		second.Await(t, "run succeeded", `"last"`)
		second.Stop(t)
		if before, after := first.Find("mailed"), second.Find("mailed"); len(before) != 1 || len(after) != 2 {
			t.Errorf("the first leader ran %v, and the second %v", before, after)
		}
	})
}

func TestRefusalOfPutTxLeavesTheTransactionUsable(t *testing.T) {
	withEachFormat(t, func(t *testing.T, s shop) {
		d := daemon.Start(t, s.config, "a")
		d.Await(t, "run succeeded")
		unknown, large := mail("unknown"), mail("large")
		unknown.Task, large.Payload = "fax", strings.Repeat("x", scheduler.MaxPayload+1)
		must(t, pgx.BeginFunc(t.Context(), s.conn, func(tx pgx.Tx) error {
			for want, spec := range map[error]scheduler.Spec{scheduler.ErrUnknownTask: unknown, scheduler.ErrBadSpec: large, scheduler.ErrNameTaken: mail("first")} {
				if err := postgres.PutTx(t.Context(), tx, "world", spec); !errors.Is(err, want) {
					t.Errorf("got %v, want %v", err, want)
				}
			}
			quoted := mail("quoted")
			quoted.Payload = `'); $(date) "`
			return postgres.PutTx(t.Context(), tx, "world", quoted)
		}))
		d.Await(t, `mailed '); $(date) \".`)
		if runs := d.Find("mailed"); len(runs) != 1 {
			t.Errorf("the runs were %v", runs)
		}
	})
}
