//go:build unix

package postgres_test

import (
	"errors"
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler"
)

func wantRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	if !errors.Is(err, scheduler.ErrRefused) || errors.Is(err, scheduler.ErrUnsure) {
		t.Fatalf("got %v; want a refusal", err)
	}
	wantError(t, err, cause)
}

func TestRequestOfAUserWhoMayOnlyReadIsRefusedWithTheMissingRight(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), newPlace(t, pgserver.Start(t))
	controlOf := func(dsn string) *scheduler.Control { return scheduler.NewControl(backend.Wrap(open(t, dsn, "world"))) }
	a := lead(t, p.dsn(), "a", 1)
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
	wantRefusal(t, reader.Resume(ctx, "idle-0"), "UPDATE on leadcron_records")
	p.exec(t, "GRANT UPDATE ON leadcron_records TO "+p.schema)
	must(t, reader.Resume(ctx, "idle-0"))
}
