//go:build linux

package rollout_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/e2e/internal/rig"
	"github.com/leadcron/leadcron/internal/ledger"
)

// withOldRole has the rights that the first release's manifests gave.
func withOldRole(t *testing.T) (_ rig.Site, grant func()) {
	ns := cluster.Shared(t).Namespace(t)
	use, create := []string{"get", "list", "watch", "update"}, []string{"create"}
	leases, core, configMaps := []string{"coordination.k8s.io"}, []string{""}, []string{"configmaps"}
	site := rig.Kubernetes(t, ns, "lease", ns.ServiceAccount("replica",
		rbacv1.PolicyRule{APIGroups: leases, Resources: []string{"leases"}, ResourceNames: []string{"leaders-world"}, Verbs: use},
		rbacv1.PolicyRule{APIGroups: leases, Resources: []string{"leases"}, Verbs: create},
		rbacv1.PolicyRule{APIGroups: core, Resources: configMaps, ResourceNames: []string{"leaders-world-ledger", "leaders-world-history"}, Verbs: use},
		rbacv1.PolicyRule{APIGroups: core, Resources: configMaps, Verbs: create},
		rbacv1.PolicyRule{APIGroups: core, Resources: []string{"pods"}, Verbs: []string{"get", "list", "watch"}},
	))
	return site, func() { ns.Grant("replica", rbacv1.PolicyRule{APIGroups: core, Resources: configMaps, Verbs: use}) }
}

// withOldGrants has the rights that the first release's manual asked for.
func withOldGrants(t *testing.T) (_ rig.Site, grant func()) {
	server := pgserver.Start(t)
	server.Exec(t, `
		CREATE TABLE leadcron_records (role text NOT NULL, record text NOT NULL, version text NOT NULL, value text NOT NULL, PRIMARY KEY (role, record));
		CREATE USER replica PASSWORD 'secret';
		GRANT SELECT, INSERT, UPDATE ON leadcron_records TO replica`)
	site := rig.PostgresAt(t, "postgres://replica:secret@"+server.Addr()+"/postgres?sslmode=disable")
	return site, func() { server.Exec(t, `GRANT CREATE ON SCHEMA public TO replica`) }
}

func get(t *testing.T, p *daemon.Process, path string) (status int, body string) {
	t.Helper()
	response, err := http.Get("http://" + p.Await(t, `"listening"`).Str("address") + path)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(text)
}

func TestReplicaWithTheFirstReleasesRightsMigratesNothingUntilTheyAreGranted(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		site  func(*testing.T) (rig.Site, func())
		right string
	}{
		"Kubernetes": {withOldRole, "leaders-world-mailbox"},
		"PostgreSQL": {withOldGrants, "leadcron_entries"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const jobs = "jobs:\n  tick: {fixed-rate: 1s, command: 'true'}\n"
			site, grant := c.site(t)
			old := site.DaemonOf(t, rig.Release{Binary: daemon.FirstRelease(t)}, "old", jobs)
			old.Await(t, "run succeeded")
			current := site.Daemon(t, "new", jobs)
			wantReadiness := func(status int, metric string) {
				t.Helper()
				ready, _ := get(t, current, "/readyz")
				alive, _ := get(t, current, "/healthz")
				_, metrics := get(t, current, "/metrics")
				if ready != status || alive != http.StatusOK || !strings.Contains(metrics, `leadcron_missing_right{role="world"} `+metric) {
					t.Errorf("/readyz gives %d and /healthz %d; want %d, and the metric %s in:\n%s", ready, alive, status, metric, metrics)
				}
			}

			current.Await(t, `"ERROR"`, "campaign", c.right)
			wantReadiness(http.StatusServiceUnavailable, "1")
			if _, status := get(t, current, "/api/v1/status"); !strings.Contains(status, c.right) {
				t.Errorf("the status is %s", status)
			}
			old.Stop(t)
			time.Sleep(time.Second) // two retry periods
			if role := statusOf(t, site).Roles[0]; role.Leader != "" || role.Term != 1 || role.LedgerFormat != 1 {
				t.Fatalf("without the right, the role is %+v", role)
			}

			grant()
			current.Await(t, "run succeeded")
			wantReadiness(http.StatusOK, "0")
			if role := statusOf(t, site).Roles[0]; role.LedgerFormat != ledger.Format {
				t.Errorf("with the right, the role is %+v", role)
			}
		})
	}
}
