//go:build linux

// Package rollout_test runs this release beside the first one, on the real backends.
package rollout_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/e2e/internal/rig"
	"github.com/leadcron/leadcron/scheduler"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4") // the tests mostly wait; the command line overrides this
	code := cluster.Run(m)
	daemon.RemoveBinaries()
	os.Exit(code)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func idleJobs(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "  idle-%05d: {schedule: '-', command: 'true'}\n", i)
	}
	return text.String()
}

// withOldRole has the rights that the first release's manifests gave.
func withOldRole(t *testing.T, kind string) rig.Site {
	ns := cluster.Shared(t).Namespace(t)
	for _, pod := range []string{"a", "b", "c"} {
		ns.CreatePod(pod)
	}
	use, create := []string{"get", "list", "watch", "update"}, []string{"create"}
	leases, core := []string{"coordination.k8s.io"}, []string{""}
	return rig.Kubernetes(t, ns, kind, ns.ServiceAccount("replica",
		rbacv1.PolicyRule{APIGroups: leases, Resources: []string{"leases"}, ResourceNames: []string{"leaders-world"}, Verbs: use},
		rbacv1.PolicyRule{APIGroups: leases, Resources: []string{"leases"}, Verbs: create},
		rbacv1.PolicyRule{APIGroups: core, Resources: []string{"configmaps"}, ResourceNames: []string{"leaders", "leaders-world-ledger", "leaders-world-history"}, Verbs: use},
		rbacv1.PolicyRule{APIGroups: core, Resources: []string{"configmaps"}, Verbs: create},
		rbacv1.PolicyRule{APIGroups: core, Resources: []string{"pods"}, Verbs: []string{"get", "list", "watch"}},
	))
}

// withOldGrants has the rights that the first release's manual asked for.
func withOldGrants(t *testing.T) rig.Site {
	server := pgserver.Start(t)
	server.Exec(t, `
		CREATE TABLE leadcron_records (role text NOT NULL, record text NOT NULL, version text NOT NULL, value text NOT NULL, PRIMARY KEY (role, record));
		CREATE USER replica PASSWORD 'secret';
		GRANT SELECT, INSERT, UPDATE ON leadcron_records TO replica`)
	return rig.PostgresAt(t, "postgres://replica:secret@"+server.Addr()+"/postgres?sslmode=disable")
}

func TestRollingUpdateAndBackLosesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		site func(*testing.T) rig.Site
		// With over 100 jobs, only a missing right keeps the ledger in format 1.
		idle         int
		missingRight string
	}{
		"file":                     {func(t *testing.T) rig.Site { return rig.File(t, t.TempDir()) }, 3, ""},
		"postgres":                 {func(t *testing.T) rig.Site { return rig.Postgres(t, pgserver.Start(t)) }, 3, ""},
		"postgres with old grants": {withOldGrants, 120, "permission denied"},
		"lease with old Role":      {func(t *testing.T) rig.Site { return withOldRole(t, "lease") }, 120, "leaders-world-"},
		"configmap with old Role":  {func(t *testing.T) rig.Site { return withOldRole(t, "configmap") }, 3, "leaders-world-mailbox"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			old, current := rig.Release{Binary: daemon.FirstRelease(t), Jobs: idleJobs(c.idle)}, rig.Release{Jobs: idleJobs(c.idle)}
			r := rig.New(t, c.site(t), rig.Lease)
			rollOut := func(release rig.Release) {
				for _, replica := range r.Replicas {
					if replica.Process != nil {
						replica.Terminate()
					}
					replica.Use(release)
					replica.Start()
					r.AwaitRuns(time.Now())
					r.NoteLedger()
				}
			}

			// Each release's command line steers the other's leader.
			rollOut(old)
			r.Operate(t, current, "pause", "idle-00000")
			r.Operate(t, old, "trigger", "idle-00002", "--wait")
			rollOut(current)
			r.Operate(t, old, "pause", "idle-00001")
			r.Operate(t, current, "trigger", "idle-00002", "--wait")
			role := r.NoteLedger().Roles[0]
			if role.LedgerFormat != 1 || !strings.Contains(role.MissingRight, c.missingRight) || (role.MissingRight == "") != (c.missingRight == "") {
				t.Errorf("the role is %+v; want format 1, and %q in the missing right", role, c.missingRight)
			}
			rollOut(old)
			r.Operate(t, current, "trigger", "idle-00002", "--wait")

			for _, job := range decode[scheduler.Status](t, r.Operate(t, old, "status", "-o", "json")).Jobs {
				if want := job.Name == "idle-00000" || job.Name == "idle-00001"; job.Paused != want {
					t.Errorf("%s is paused: %t", job.Name, job.Paused)
				}
			}
			for _, release := range []rig.Release{old, current} {
				if runs := decode[[]scheduler.Result](t, r.Operate(t, release, "history", "idle-00002", "-o", "json")); len(runs) != 3 {
					t.Errorf("the history has %+v; want a run of each stage", runs)
				}
			}
			if totals := r.Judge(); totals.Unstarted > 0 {
				t.Errorf("%d ticks never started", totals.Unstarted)
			}
		})
	}
}

func decode[T any](t *testing.T, output []byte) (value T) {
	t.Helper()
	must(t, json.Unmarshal(output, &value))
	return value
}

// fullJobs returns n jobs with the longest names. Some run once, and fail at length.
func fullJobs(n int) string {
	lines := []string{"jobs:\n  each-second: {fixed-rate: 1s, command: 'true'}\n"}
	for i := range n - 1 {
		job := "{schedule: '0 0 29 2 *', time-zone: Europe/Berlin, command: 'true'}"
		if i < 20 {
			job = "{fixed-rate: 1000h, command: 'seq 500; exit 1'}"
		}
		lines = append(lines, fmt.Sprintf("  job-%059d: %s\n", i, job))
	}
	return strings.Join(lines, "")
}

func TestFullLedgerGetsABase(t *testing.T) {
	onKubernetes := func(kind string) func(*testing.T) rig.Site {
		return func(t *testing.T) rig.Site {
			ns := cluster.Shared(t).Namespace(t)
			return rig.Kubernetes(t, ns, kind, ns.Admin())
		}
	}
	for name, c := range map[string]struct {
		site func(*testing.T) rig.Site
		// limit is the first release's.
		limit int
	}{
		"file":      {func(t *testing.T) rig.Site { return rig.File(t, t.TempDir()) }, 10_000},
		"postgres":  {func(t *testing.T) rig.Site { return rig.Postgres(t, pgserver.Start(t)) }, 10_000},
		"lease":     {onKubernetes("lease"), 1000},
		"configmap": {onKubernetes("configmap"), 1000},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site, jobs := c.site(t), fullJobs(c.limit)
			old, current := rig.Release{Binary: daemon.FirstRelease(t)}, rig.Release{}
			// idleJobs leaves out the one that runs each second, and the fields that the first release does not print.
			idleJobs := func(release rig.Release) []scheduler.JobStatus {
				status := decode[scheduler.Status](t, site.Operate(t, release, "status", "-o", "json"))
				for i := range status.Jobs {
					status.Jobs[i].Role, status.Jobs[i].Zone = "", ""
					if last := status.Jobs[i].Last; last != nil {
						last.Final = false
					}
				}
				return slices.DeleteFunc(status.Jobs, func(j scheduler.JobStatus) bool { return j.Name == "each-second" })
			}
			awaitFormat := func(format int) {
				daemon.Eventually(t, fmt.Sprint("format ", format), func() bool {
					time.Sleep(500 * time.Millisecond)
					return decode[scheduler.Status](t, site.Operate(t, current, "status", "-n", "1", "-o", "json")).Roles[0].LedgerFormat == format
				})
			}

			first := site.DaemonOf(t, old, "first", jobs)
			first.AwaitNth(t, 20, "run failed")
			first.Stop(t)
			site.Operate(t, old, "pause", fmt.Sprintf("job-%059d", 30))
			want := idleJobs(old)
			wantSame := func(release rig.Release, when string) {
				t.Helper()
				if got := idleJobs(release); len(got) != c.limit-1 || !reflect.DeepEqual(got, want) {
					t.Fatalf("%s, the ledger's %d idle jobs are not the %d that it had", when, len(got), len(want))
				}
			}
			wantSame(current, "as the first release left it")

			second := site.DaemonOf(t, current, "second", jobs)
			awaitFormat(2)
			wantSame(current, "with a base")

			// The old replica is alone for a while, and yet leaves the role to the next new one.
			straggler := site.DaemonOf(t, old, "straggler", jobs)
			straggler.Await(t, "listening")
			second.Stop(t)
			straggler.Await(t, "a later release wrote it in format 2")
			third := site.DaemonOf(t, current, "third", jobs)
			third.Await(t, "run succeeded")
			if lines := slices.Concat(straggler.Find("leadership granted"), straggler.Find("run succeeded")); len(lines) > 0 {
				t.Errorf("the old replica logged %v", lines)
			}
		})
	}
}
