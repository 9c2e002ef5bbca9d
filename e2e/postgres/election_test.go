//go:build unix

package postgres_test

import (
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/fleet"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/postgres"
)

func TestElectionSurvivesAServerRestart(t *testing.T) {
	t.Parallel()
	server, f := pgserver.Start(t), fleet.New(t)
	start := func(c leader.Config) *fleet.Replica {
		b, err := postgres.New(server.DSN(), "world")
		must(t, err)
		return f.Start(b, c)
	}

	// An outage within the deadline costs no term, and the follower listens again.
	a := start(fleet.Patient("a"))
	first := a.AwaitGrant()
	b := start(fleet.Hasty("b"))
	b.AwaitNewLeader("a")
	server.Restart(t)
	lock := open(t, server.DSN(), "world").Lock
	before, err := lock.Load(t.Context())
	must(t, err)
	f.Await("a renewal", func() bool {
		now, err := lock.Load(t.Context())
		return err == nil && now.Version != before.Version
	})
	if !first.IsLeader() {
		t.Fatal("the restart ended the term")
	}
	a.Stop()
	second := b.AwaitGrant()

	// A longer one ends the term, and another follows it.
	server.Stop(t)
	second.AwaitEnd()
	server.Resume(t)
	b.AwaitGrant()
	f.WantTerms("a", "b", "b")
}
