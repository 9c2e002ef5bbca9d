//go:build unix

package postgres_test

import (
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/fleet"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/internal/backend"
)

func TestSchedulerThatLacksARightNamesItAndCampaignsOnceItIsGranted(t *testing.T) {
	t.Parallel()
	p, f := newPlace(t, pgserver.Start(t)), fleet.New(t)
	lead(t, p.dsn(), "owner", 1).Stop() // it makes the tables
	user := p.newUser(t)
	p.exec(t, "GRANT SELECT, INSERT, UPDATE ON leadcron_records TO "+p.schema)
	elector := f.Start(backend.Wrap(open(t, user, "world")), fleet.Patient("elector"))
	elector.AwaitGrant() // with no Scheduler, it needs no other table
	elector.Stop()

	p.exec(t, "GRANT ALL ON ALL TABLES IN SCHEMA "+p.schema+" TO "+p.schema)
	p.exec(t, "REVOKE DELETE ON leadcron_history FROM "+p.schema)
	store := open(t, user, "world")
	store.Rights.Require()
	a := f.Start(backend.Wrap(store), fleet.Patient("a"))
	a.AwaitLine("does not campaign", "permission denied for table leadcron_history", "DELETE")
	f.WantTerms("elector")
	if store.Rights.Missing() == nil {
		t.Error("no right is known to be missing")
	}

	p.exec(t, "GRANT DELETE ON leadcron_history TO "+p.schema)
	a.AwaitGrant()
	if err := store.Rights.Missing(); err != nil {
		t.Errorf("the leader still lacks a right: %v", err)
	}
}
