package postgres_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/leader/postgres"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func TestPutTxTakesOnlyTheLeadersCalendars(t *testing.T) {
	t.Parallel()
	p := newPlace(t, pgserver.Start(t))
	config := fmt.Sprintf(`
leader: {role: world, backend: postgres, dsn: %q}
calendars: {always: {dates: [1970-01-01..9999-12-31]}}
tasks: {report: {command: "true"}}
jobs: {first: {fixed-rate: 1h, command: "true"}}`, p.dsn())
	d := daemon.Start(t, daemon.WriteConfig(t, t.TempDir(), config), "a")
	d.Await(t, "run succeeded")

	conn, err := pgx.Connect(t.Context(), p.dsn())
	must(t, err)
	defer conn.Close(t.Context())
	put := func(calendar string) error {
		spec := scheduler.Spec{Name: "stored", Task: "report", Schedule: schedule.MustParse("* * * * * *"), Except: []string{calendar}}
		return pgx.BeginFunc(t.Context(), conn, func(tx pgx.Tx) error { return postgres.PutTx(t.Context(), tx, "world", spec) })
	}
	if err := put("never"); !errors.Is(err, scheduler.ErrBadSpec) {
		t.Errorf("an unknown calendar gives %v", err)
	}
	must(t, put("always"))
	d.Await(t, `"stored"`, `"calendar"`)
}
