//go:build unix

package postgres_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/internal/testkit/awkward"
	"github.com/leadcron/leadcron/leader/postgres"
	"github.com/leadcron/leadcron/scheduler"
)

func TestNoJobsDataStopsAnotherJob(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t)
	for seed, encoding := range []string{"UTF8", "UTF8", "EUC_JP", "LATIN1"} {
		t.Run(fmt.Sprint("seed ", seed, " in ", encoding), func(t *testing.T) {
			t.Parallel()
			ctx, db := t.Context(), newDatabase(t, server, encoding)
			control := lead(t, db.dsn, "a", 1+seed%2*100).Control
			conn, err := pgx.Connect(ctx, db.as("UTF8"))
			must(t, err)
			defer conn.Close(ctx)
			user := awkward.NewUser(uint64(seed), control)
			putTx := func(ctx context.Context, spec scheduler.Spec) error {
				return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error { return postgres.PutTx(ctx, tx, "world", spec) })
			}
			for _, user.Put = range []func(context.Context, scheduler.Spec) error{control.Put, putTx} {
				for range 100 {
					must(t, user.Act(ctx))
				}
				must(t, control.Put(ctx, failing("other"))) // it waits for the puts before it
				must(t, user.CheckPayloads(ctx))
			}
			must(t, control.Put(ctx, failing("last")))
			wantText(t, control, "last")
			// This reads all rows, and checks their sum.
			if status, err := control.Status(ctx); err != nil || status.Roles[0].Term != 1 {
				t.Errorf("the roles are %+v, %v; want the first term", status.Roles, err)
			}
		})
	}
}
