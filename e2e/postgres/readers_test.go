//go:build unix

package postgres_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/leadcron/leadcron/e2e/internal/fleet"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/leader/postgres"
	"github.com/leadcron/leadcron/scheduler"
)

func wantRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	if !errors.Is(err, scheduler.ErrRefused) || errors.Is(err, scheduler.ErrUnsure) {
		t.Fatalf("got %v; want a refusal", err)
	}
	wantError(t, err, cause)
}

func TestRightToWriteTheMailboxIsNeededAndEnoughToPause(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), newPlace(t, pgserver.Start(t))
	controlOf := func(dsn string) *scheduler.Control { return scheduler.NewControl(backend.Wrap(open(t, dsn, "world"))) }
	a := lead(t, p.dsn(), "a", 2)
	reader := controlOf(p.newUser(t))
	p.exec(t, "GRANT SELECT ON ALL TABLES IN SCHEMA "+p.schema+" TO "+p.schema)

	wantRefusal(t, reader.Pause(ctx, "idle-0"), "INSERT on leadcron_requests")
	wantRefusal(t, reader.Put(ctx, failing("new")), "INSERT on leadcron_requests")
	_, err := reader.Yield(ctx)
	wantRefusal(t, err, "INSERT on leadcron_requests")
	wantRefusal(t, controlOf(p.dsn()+"&default_transaction_read_only=on").Pause(ctx, "idle-0"), "read-only")

	p.exec(t, "GRANT INSERT ON leadcron_requests TO "+p.schema)
	must(t, reader.Pause(ctx, "idle-0"))
	must(t, reader.Put(ctx, failing("new")))

	a.Stop()
	must(t, reader.Pause(ctx, "idle-1"))
	fleet.WantPaused(t, reader, "idle-0", "idle-1")
	b := lead(t, p.dsn(), "b", 2)
	must(t, b.Control.Resume(t.Context(), "idle-0")) // its answer comes after the waiting pause's
	fleet.WantPaused(t, reader, "idle-1")
}

func TestPauseGetsPastMorePutsThanOneListingHolds(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), newPlace(t, pgserver.Start(t))
	a := lead(t, p.dsn(), "a", 1)
	must(t, a.Control.Put(ctx, failing("late")))
	a.Stop()
	conn, err := pgx.Connect(ctx, p.dsn())
	must(t, err)
	defer conn.Close(ctx)
	must(t, pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		for i := range backend.MaxLetters + 100 {
			must(t, postgres.PutTx(ctx, tx, "world", failing(fmt.Sprint("bulk-", i))))
		}
		late := failing("late")
		late.Payload = "from the transaction"
		return postgres.PutTx(ctx, tx, "world", late)
	}))

	must(t, a.Control.Pause(ctx, "late"))
	fleet.WantPaused(t, a.Control, "late")
	if spec, err := a.Control.Get(ctx, "late"); spec.Payload != "from the transaction" {
		t.Errorf("the pause has passed by its job's put: %+v, %v", spec, err)
	}
	if err := a.Control.Delete(ctx, "late"); !errors.Is(err, scheduler.ErrFull) {
		t.Errorf("a delete behind so many puts gave %v", err)
	}
	must(t, lead(t, p.dsn(), "b", 1).Control.Resume(ctx, "idle-0"))
	fleet.WantPaused(t, a.Control, "late")
}
