//go:build interop

package interop_test

import (
	"fmt"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/fleet"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/kube"
)

// mixed is a service halfway through a rolling update: the pods "spring" and "go".
type mixed struct {
	*cluster.Namespace
	*fleet.Fleet
	t       *testing.T
	account *rest.Config
}

func newMixed(t *testing.T) mixed {
	t.Parallel()
	ns := cluster.Shared(t).Namespace(t)
	ns.CreatePod("spring")
	ns.CreatePod("go")
	return mixed{ns, fleet.New(t), t, newAccount(ns)}
}

// newAccount has the rights of both implementations. It has a token, since Spring cannot read the admin's key.
func newAccount(ns *cluster.Namespace) *rest.Config {
	return ns.ServiceAccount("service", rbacv1.PolicyRule{
		APIGroups: []string{"", "coordination.k8s.io"},
		Resources: []string{"configmaps", "leases", "pods"},
		Verbs:     []string{"get", "list", "watch", "create", "update", "patch"},
	})
}

func (m mixed) start(where kube.Config, c leader.Config) *fleet.Replica {
	where.REST, where.Role, where.Namespace, where.PodNamespace = m.account, "world", m.Name, m.Name
	b, err := kube.New(where)
	must(m.t, err)
	return m.Start(b, c)
}

// wantSpring waits until Spring leads, and checks that it alone does so for a while.
func (m mixed) wantSpring(spring *peer, r *fleet.Replica, while time.Duration) {
	m.t.Helper()
	m.Await("Spring to lead", spring.leads)
	r.AwaitNewLeader("spring")
	terms, revoked := len(m.Terms()), spring.count("revoked")
	time.Sleep(while)
	if m.Leading() != nil || len(m.Terms()) != terms || spring.count("revoked") != revoked {
		m.t.Fatal("leadcron did not leave the lock to Spring")
	}
}

// wantLeadcron is wantSpring the other way round.
func (m mixed) wantLeadcron(spring *peer, r *fleet.Replica, while time.Duration) *fleet.Term {
	m.t.Helper()
	term, granted := r.AwaitGrant(), spring.count("granted")
	time.Sleep(while)
	if !term.IsLeader() || spring.count("granted") != granted {
		m.t.Fatal("Spring did not leave the lock to leadcron")
	}
	return term
}

func TestClassicElection(t *testing.T) {
	const while = 2 * time.Second
	m := newMixed(t)
	c := fleet.Patient("go")
	c.YieldBackoff = 3 * time.Second // the default
	r := m.start(kube.Config{}, c)
	r.AwaitGrant()
	spring := startPeer(t, m.Namespace, m.account, "spring", "role=world", "update-period=1h")
	term := m.wantLeadcron(spring, r, while)

	t.Log("leadcron yields")
	term.Yield()
	m.wantSpring(spring, r, c.YieldBackoff+while)

	// Spring does not sit out after a yield, so it can win again.
	yields := 0
	m.Await("leadcron to win a race", func() bool {
		if m.Leading() == nil && spring.leads() {
			spring.yield()
			yields++
		}
		return m.Leading() != nil
	})
	t.Logf("Spring yielded %d times before leadcron won", yields)
	m.wantLeadcron(spring, r, while)

	t.Log("leadcron's pod turns unready")
	m.SetReady("go", false)
	m.Await("Spring to lead", spring.leads)
	m.SetReady("go", true)
	m.wantSpring(spring, r, while)

	t.Log("Spring's pod turns unready")
	m.SetReady("spring", false)
	r.AwaitGrant()
	m.SetReady("spring", true)
	m.wantLeadcron(spring, r, while)
	if spring.leads() {
		t.Fatal("Spring was not revoked")
	}

	t.Log("leadcron shuts down")
	r.Stop()
	m.Await("Spring to lead", spring.leads)
	r = m.start(kube.Config{}, fleet.Patient("go"))
	m.wantSpring(spring, r, while)

	t.Log("Spring shuts down, and its pod goes")
	spring.stop() // this release closes its client too soon to remove its key
	m.RemovePod("spring")
	r.AwaitGrant()
}

// The peer runs fabric8's elector, as Spring's leader.election mode does. That has
// no yield, and does not step down when its pod turns unready.
func TestFabric8OnALease(t *testing.T) {
	const (
		lease = 8 * time.Second
		while = lease + 2*time.Second
	)
	m := newMixed(t)
	where := kube.Config{LeaseOnly: true, LeaseName: "spring-k8s-leader-election-lock"}
	startSpring := func(lease time.Duration) *peer {
		return startPeer(t, m.Namespace, m.account, "spring", "enabled=false", "election.enabled=true", "election.lock-namespace="+m.Name, "election.lock-name="+where.LeaseName,
			fmt.Sprintf("election.lease-duration=%.0fs", lease.Seconds()), "election.renew-deadline=6s", "election.retry-period=300ms")
	}
	c := fleet.Hasty("go")
	c.LeaseDuration, c.RenewDeadline, c.YieldBackoff = lease, 6*time.Second, 5*time.Second

	t.Log("Spring makes the Lease, and keeps it")
	spring := startSpring(lease)
	m.Await("Spring to lead", spring.leads)
	r := m.start(where, c)
	m.wantSpring(spring, r, while)

	t.Log("Spring crashes")
	spring.kill()
	r.AwaitGrant()

	t.Log("leadcron keeps the Lease, and then yields")
	spring = startSpring(30 * time.Minute) // from here on, only a release ends a term in time
	m.wantLeadcron(spring, r, while).Yield()
	m.wantSpring(spring, r, time.Second)
	r.Stop()
	r = m.start(where, fleet.Patient("go"))
	r.AwaitNewLeader("spring")

	t.Log("Spring shuts down")
	spring.stop()
	r.AwaitGrant()

	t.Log("leadcron's pod turns unready")
	spring = startSpring(30 * time.Minute)
	m.wantLeadcron(spring, r, time.Second)
	m.SetReady("go", false)
	m.Await("Spring to lead", spring.leads)
	m.SetReady("go", true)

	t.Log("Spring's pod turns unready, which neither implementation takes for the end of its term")
	m.SetReady("spring", false)
	m.wantSpring(spring, r, 2*time.Second)
}
