package kube_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"

	"github.com/leadcron/leadcron/e2e/internal/fleet"
)

// clientGo is client-go's own elector, on the world's Lease.
type clientGo struct {
	*leaderelection.LeaderElector
	granted atomic.Bool
	stop    func()
}

const clientGoLease = 5 * time.Second

func (w *world) startClientGo(release bool) *clientGo {
	peer := new(clientGo)
	var err error
	peer.LeaderElector, err = leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: w.Name, Name: leaseName},
			Client:     w.Client.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: "client-go"},
		},
		LeaseDuration:   clientGoLease,
		RenewDeadline:   4 * time.Second,
		RetryPeriod:     200 * time.Millisecond,
		ReleaseOnCancel: release,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) {
				peer.granted.Store(true)
				for _, term := range w.Terms() {
					if term.AtWork() {
						w.t.Errorf("client-go was granted while %s was at work", term.Replica.Identity)
					}
				}
			},
			OnStoppedLeading: func() {},
		},
	})
	must(w.t, err)
	ctx, cancel := context.WithCancel(klog.NewContext(context.Background(), klog.Logger{}))
	var wg sync.WaitGroup
	wg.Go(func() { peer.Run(ctx) })
	peer.stop = func() { cancel(); wg.Wait() }
	w.t.Cleanup(peer.stop)
	return peer
}

func TestClientGoWaitsForLeadcronsRelease(t *testing.T) {
	w := newWorld(t, "a")
	w.config.LeaseOnly = true
	c := fleet.Hasty("a")
	c.YieldBackoff = time.Hour
	a := w.start(c)
	term := a.AwaitGrant()
	peer := w.startClientGo(true)
	w.Await("client-go to see the leader", func() bool { return peer.GetLeader() == "a" })
	time.Sleep(c.LeaseDuration + time.Second)
	if peer.granted.Load() {
		t.Fatal("client-go took a held Lease")
	}
	term.Yield()
	w.Await("client-go to lead", peer.granted.Load)
	a.AwaitNewLeader("client-go")
}

func TestLeadcronWaitsForClientGosRelease(t *testing.T) {
	w := newWorld(t, "a")
	w.config.LeaseOnly = true
	peer := w.startClientGo(true)
	w.Await("client-go to lead", peer.granted.Load)
	a := w.start(fleet.Hasty("a"))
	a.AwaitNewLeader("client-go")
	time.Sleep(clientGoLease + time.Second)
	w.WantTerms()
	peer.stop()
	a.AwaitGrant()
}

// With a lease of an hour, only a release that each make understands gets this far.
func TestLeaseGoesToClientGoAndBack(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.config.LeaseOnly = true
	a := w.start(fleet.Patient("a"))
	a.AwaitGrant()
	peer := w.startClientGo(true)
	a.Stop()
	w.Await("client-go to lead", peer.granted.Load)
	b := w.start(fleet.Patient("b"))
	b.AwaitNewLeader("client-go")
	peer.stop()
	b.AwaitGrant()
}

func TestEachMakeReplacesACrashedLeaderOfTheOther(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.config.LeaseOnly = true
	a := w.start(fleet.Hasty("a"))
	a.AwaitGrant()
	peer := w.startClientGo(false)
	a.crash()
	w.Await("client-go to lead", peer.granted.Load)
	b := w.start(fleet.Patient("b")) // it is the holder's lease that counts
	b.AwaitNewLeader("client-go")
	peer.stop()
	b.AwaitGrant()
}
