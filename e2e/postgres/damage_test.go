package postgres_test

import (
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/fleet"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/internal/backend"
)

func TestStoredJobsOutliveAChangeByHand(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t)
	for _, change := range []struct {
		sql, cause string
		kept       int
	}{
		{`DELETE FROM leadcron_records WHERE record = 'ledger'`, "its head was deleted", 150},
		{`DELETE FROM leadcron_entries WHERE name = 'customer-7'`, "and its head says", 149},
		{`UPDATE leadcron_entries SET value = left(value, 20) WHERE name = 'customer-7'`, "unexpected end of JSON", 149},
	} {
		t.Run(change.cause, func(t *testing.T) {
			p := newPlace(t, server)
			b := backend.Wrap(open(t, p.dsn(), "world"))
			fleet.WantStoredJobsToOutliveDamage(t, b, func() { p.exec(t, change.sql) }, change.cause, change.kept)
		})
	}
}
