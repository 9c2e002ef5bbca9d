package kube_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/fleet"
	"github.com/leadcron/leadcron/e2e/internal/proxy"
	"github.com/leadcron/leadcron/leader"
)

// startBehindProxy gives a replica a network of its own to break.
func (w *world) startBehindProxy(c leader.Config) (replica, *proxy.Proxy) {
	p, direct := proxy.Start(w.t, w.Addr()), w.config.REST
	w.config.REST = cluster.Through(direct, p.Addr())
	r := w.start(c)
	w.config.REST = direct
	w.t.Cleanup(func() { p.Heal(); p.Drop() })
	return r, p
}

// The trials run side by side, but not beside other tests, whose short leases they would starve.
func TestCutOffLeadersWorkIsCancelledBeforeAnotherIsGranted(t *testing.T) {
	c := cluster.Shared(t)
	var wg sync.WaitGroup
	for trial := range 30 {
		wg.Go(func() {
			t.Run(fmt.Sprint(trial), func(t *testing.T) {
				w := worldIn(t, c, "a", "b")
				w.config.LeaseOnly = trial%2 == 0
				config := fleet.Hasty("a")
				config.RetryPeriod = time.Second
				config.ShutdownGrace = 4 * config.LeaseDuration // a loss must not wait for it
				a, network := w.startBehindProxy(config)
				a.AwaitGrant()
				b := w.start(fleet.Patient("b"))
				b.AwaitNewLeader("a")
				time.Sleep(time.Duration(trial) * time.Second / 30) // at each phase of the renewals
				term := a.AwaitGrant()
				network.Swallow()
				b.AwaitGrant() // the fleet fails the trial if a's work is not cancelled at that instant
				wantReason(t, term.AwaitEnd(), "renew")
				a.Stop()
			})
		})
	}
	wg.Wait()
}

func TestLeaderLeavesADeadConnectionAndKeepsItsTerm(t *testing.T) {
	w := newWorld(t, "a")
	c := fleet.Hasty("a")
	c.LeaseDuration, c.RenewDeadline = 15*time.Second, 10*time.Second
	a, network := w.startBehindProxy(c)
	term := a.AwaitGrant()
	before := network.Connections()
	network.Swallow()
	linger() // a renewal is swallowed, and its connection stays silent for good
	network.Heal()
	w.Await("a new connection", func() bool { return network.Connections() > before })
	w.awaitRenewals(2)
	w.wantLeading(term)
}

func TestSlowNetworkKeepsTheTerm(t *testing.T) {
	w := newWorld(t, "a", "b")
	c := fleet.Hasty("a")
	c.LeaseDuration, c.RenewDeadline = 15*time.Second, 10*time.Second
	a, network := w.startBehindProxy(c)
	term := a.AwaitGrant()
	b := w.start(fleet.Patient("b"))
	network.Delay(c.RetryPeriod) // each way, so a renewal takes two periods
	w.awaitRenewals(4)
	w.wantLeading(term)
	a.Stop()
	b.AwaitGrant()
}

func TestDroppedWatchesMissNothing(t *testing.T) {
	w := newWorld(t, "a", "b")
	a := w.start(fleet.Patient("a"))
	a.AwaitGrant()
	b, network := w.startBehindProxy(fleet.Patient("b"))
	b.AwaitNewLeader("a")
	network.Cut()
	a.Stop()
	network.Heal()
	term := b.AwaitGrant()

	network.Cut()
	w.SetReady("b", false)
	network.Heal()
	wantReason(t, term.AwaitEnd(), "not ready")
}
