//go:build linux

package failover_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/proxy"
	"github.com/leadcron/leadcron/e2e/internal/rig"
	"github.com/leadcron/leadcron/internal/backend"
)

const anError = `"level":"ERROR"`

func ledgerOf(t *testing.T, site rig.Site) backend.Snapshot[[]byte] {
	t.Helper()
	s, err := backend.Unwrap(site.Backend).Ledger.Load(t.Context())
	must(t, err)
	return s
}

// stopped returns a rig that has run, and has no process left.
func stopped(t *testing.T, site rig.Site) *rig.Rig {
	t.Helper()
	r := rig.Start(t, site, rig.Lease)
	stopAll(r)
	return r
}

// wantRefusal starts a replica, and checks that it logs the cause and runs nothing.
func wantRefusal(t *testing.T, r *rig.Rig, cause ...string) *rig.Replica {
	t.Helper()
	p, before := r.Replicas[0], len(r.Journal())
	p.Start()
	p.Await(t, append(cause, anError)...)
	time.Sleep(1500 * time.Millisecond) // a tick falls due
	if ran := r.Journal()[before:]; len(ran) > 0 {
		t.Errorf("a job ran: %v", ran[0])
	}
	return p
}

// wantRecovery checks that the first replica needs no restart, and that no tick was lost.
func wantRecovery(t *testing.T, r *rig.Rig) {
	t.Helper()
	r.Replicas[0].Await(t, "leadership granted")
	r.Replicas[1].Start()
	r.Replicas[2].Start()
	r.Judge()
}

func TestWrongConfigIsRefusedWhole(t *testing.T) {
	t.Parallel()
	r := stopped(t, rig.File(t, t.TempDir()))
	before, dir := ledgerOf(t, r.Site), t.TempDir()
	p := daemon.Start(t, daemon.WriteConfig(t, dir, `leader: {role: world, backend: file, dir: "`+r.Dir+`"}
jobs:
  good: {fixed-rate: 1s, command: touch ran}
  late: {schedule: "0 25 * * *", command: touch ran}
  typo: {fixed-rate: 1s, comand: touch ran}
`), "d")
	if status := p.Wait(t); status != 2 {
		t.Errorf("the exit status is %d; want 2", status)
	}
	p.Await(t, "leadcron.yaml:4:", "hour", "25")
	p.Await(t, "leadcron.yaml:5:", "comand", "command")
	if _, err := os.Stat(filepath.Join(dir, "ran")); err == nil {
		t.Error("a job ran")
	}
	if ledgerOf(t, r.Site).Version != before.Version {
		t.Error("the ledger was written")
	}
}

func TestUnreachableAPIServerIsNamed(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*proxy.Proxy){"closed": (*proxy.Proxy).Cut, "silent": (*proxy.Proxy).Swallow} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := cluster.Shared(t).Namespace(t)
			r := stopped(t, rig.Kubernetes(t, ns, "configmap", ns.Admin()))
			before, network := ledgerOf(t, r.Site), r.Replicas[0].Network
			fault(network)
			wantRefusal(t, r, network.Addr())
			if ledgerOf(t, r.Site).Version != before.Version {
				t.Error("the ledger was written")
			}
			network.Heal()
			wantRecovery(t, r)
		})
	}
}

// The lock alone lets nothing run.
func TestForbiddenLedgerIsNamed(t *testing.T) {
	t.Parallel()
	allow := func(group, resource string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
	}
	ns := cluster.Shared(t).Namespace(t)
	account := ns.ServiceAccount("replica",
		allow("coordination.k8s.io", "leases", "get", "list", "watch", "create", "update"), allow("", "configmaps", "get", "list", "watch"))
	r := rig.New(t, rig.Kubernetes(t, ns, "lease", account), rig.Lease)
	wantRefusal(t, r, "forbidden", "create", "configmaps")
	ns.Grant("replica", allow("", "configmaps", "create", "update"))
	wantRecovery(t, r)
}

func TestUnwritableDirectoryIsNamed(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "state")
	must(t, os.WriteFile(dir, []byte("mine"), 0o644)) // a mode would not stop root
	r := rig.New(t, rig.File(t, dir), rig.Lease)
	wantRefusal(t, r, dir, "not a directory")
	if text, _ := os.ReadFile(dir); string(text) != "mine" {
		t.Errorf("the file in its place now holds %q", text)
	}
	must(t, os.Remove(dir))
	wantRecovery(t, r)
}

func TestDamagedLedgerIsNamedAndLeftAlone(t *testing.T) {
	onFileAndConfigMap(t, func(t *testing.T, site rig.Site) {
		r := stopped(t, site)
		whole := string(ledgerOf(t, site).Value)
		put := func(text string) {
			_, err := backend.Unwrap(site.Backend).Ledger.Swap(t.Context(), ledgerOf(t, site).Version, []byte(text))
			must(t, err)
		}
		stored := func() []byte {
			if site.Dir == "" {
				return ledgerOf(t, site).Value
			}
			data, err := os.ReadFile(filepath.Join(site.Dir, rig.Role, "ledger.json"))
			must(t, err)
			return data
		}
		damages := []struct{ text, cause string }{
			{strings.Replace(whole, `"format":3`, `"format":99`, 1), "format 99"},
			{"{}", "names no format"},
		}
		for _, d := range damages {
			put(d.text)
			before := stored()
			wantRefusal(t, r, "ledger is unreadable", d.cause).Terminate()
			if after := stored(); !bytes.Equal(after, before) {
				t.Errorf("the ledger went from\n%s\nto\n%s", before, after)
			}
		}

		// The election goes on if only the body is damaged, so the term around them changes.
		damaged := strings.Replace(whole, `"recent":`, `"packed":`, 1)
		put(damaged)
		wantRefusal(t, r, "ledger is unreadable", "cannot unmarshal").Terminate()
		if _, jobs, found := strings.Cut(damaged, `"body":`); !found || !strings.Contains(string(stored()), jobs) {
			t.Errorf("the ledger went from\n%s\nto\n%s", damaged, stored())
		}

		put(whole[:len(whole)/2])
		before := stored()
		wantRefusal(t, r, "ledger", "JSON")
		if after := stored(); !bytes.Equal(after, before) {
			t.Errorf("the ledger went from\n%s\nto\n%s", before, after)
		}
		if site.Dir == "" {
			put(whole)
		} else {
			must(t, os.WriteFile(filepath.Join(site.Dir, rig.Role, "ledger.json"), []byte(`{"stamp":"","value":`+whole+"}"), 0o644))
		}
		wantRecovery(t, r)
	})
}
