package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
)

const replicasWithRoles = 3

// roleCost is what an idle fleet has open, and what it has asked of its server.
type roleCost struct {
	connections, watches int
	renewals, others     int
	resident             sample[int]
}

// BenchmarkRolesIdle compares idle fleets with 16 roles and with one. Each role has a yearly job.
func BenchmarkRolesIdle(b *testing.B) {
	table("Idle, 3 replicas", "Roles", "Connections", "Watches", "Renewals a minute", "Other requests a minute", "Resident KiB a replica")
	for _, backend := range []string{"lease", "configmap", "postgres"} {
		for _, roles := range []int{1, 16} {
			measure := costOnKubernetes
			if backend == "postgres" {
				measure = costOnPostgres
			}
			cost := measure(b, backend, roles)
			rate := func(n int) string { return fmt.Sprintf("%.0f", float64(n)/idle.Minutes()) }
			row("`"+backend+"`", fmt.Sprint(roles), fmt.Sprint(cost.connections), fmt.Sprint(cost.watches), rate(cost.renewals), rate(cost.others), cost.resident.String())
		}
	}
}

// startWithRoles returns once the roles are spread, and connections that only the start needed are closed.
func startWithRoles(b *testing.B, setting string, roles int, argsOf func(identity string) []string) *fleet {
	var further, jobs []string
	for i := range roles {
		further = append(further, fmt.Sprint("role-", i))
		jobs = append(jobs, fmt.Sprintf("job-%d: {role: role-%d, schedule: '0 0 0 1 1 *', command: 'true'}", i, i))
	}
	config := daemon.WriteConfig(b, b.TempDir(),
		fmt.Sprintf("leader: {%s, role: role-0, roles: [%s]}\njobs: {%s}", setting, strings.Join(further[1:], ", "), strings.Join(jobs, ", ")))
	f := &fleet{b: b}
	for i := range replicasWithRoles {
		identity := fmt.Sprint("replica-", i)
		f.all = append(f.all, daemon.Start(b, config, identity, argsOf(identity)...))
	}
	f.awaitBalance(roles)
	time.Sleep(20 * time.Second)
	return f
}

func (f *fleet) awaitBalance(roles int) {
	daemon.Eventually(f.b, "the roles to be spread", func() bool {
		var shares []int
		total := 0
		for _, p := range f.all {
			share := len(p.Find("leadership granted")) - len(p.Find("leadership revoked"))
			shares, total = append(shares, share), total+share
		}
		return total == roles && slices.Max(shares)-slices.Min(shares) <= 1
	})
}

// sockets counts those that the fleet's processes have open. None listens.
func (f *fleet) sockets() (n int) {
	for _, p := range f.all {
		open, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.PID()))
		must(f.b, err)
		for _, path := range open {
			if target, _ := os.Readlink(path); strings.HasPrefix(target, "socket:") {
				n++
			}
		}
	}
	return n
}

// awaitIdle returns the most sockets that were open at once, by a look each second.
func (f *fleet) awaitIdle() (sockets int) {
	for end := time.Now().Add(*idle); time.Now().Before(end); time.Sleep(min(time.Second, time.Until(end))) {
		sockets = max(sockets, f.sockets())
	}
	return sockets
}

func costOnKubernetes(b *testing.B, backend string, roles int) (cost roleCost) {
	policy, audit := filepath.Join(b.TempDir(), "policy.json"), filepath.Join(b.TempDir(), "audit.log")
	must(b, os.WriteFile(policy, []byte(`{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Metadata"}]}`), 0o644))
	c, err := cluster.Launch(cluster.Options{Flags: map[string]string{"audit-policy-file": policy, "audit-log-path": audit}})
	must(b, err)
	defer c.Close()
	ns := c.Namespace(b)
	f := startWithRoles(b, "backend: "+backend, roles, func(identity string) []string {
		ns.CreatePod(identity)
		return []string{"--kubeconfig", ns.Kubeconfig(ns.Admin())}
	})
	defer f.kill()
	from := time.Now()
	cost.connections = f.awaitIdle()
	cost.resident = resident(b, f)

	log, err := os.Open(audit)
	must(b, err)
	defer log.Close()
	for events := json.NewDecoder(log); events.More(); {
		var e struct {
			Stage, Verb              string
			ObjectRef                struct{ Namespace, Resource string }
			RequestReceivedTimestamp time.Time
		}
		if events.Decode(&e) != nil {
			break // a line that is being written
		}
		began, at := e.Stage == "RequestReceived", e.RequestReceivedTimestamp
		switch {
		case e.ObjectRef.Namespace != ns.Name:
			continue
		case e.Verb == "watch" && began:
			cost.watches++
		case e.Verb == "watch" && e.Stage == "ResponseComplete":
			cost.watches--
		}
		switch {
		case !began || at.Before(from) || at.After(from.Add(*idle)):
		case e.Verb == "update" && e.ObjectRef.Resource == "leases":
			cost.renewals++
		default:
			cost.others++
		}
	}
	return cost
}

// costOnPostgres counts as renewals their writes, and the one read by which each replica learns of each.
// A watch is a connection whose last statement is a read, since the others of an idle fleet write.
func costOnPostgres(b *testing.B, _ string, roles int) (cost roleCost) {
	server := pgserver.StartWith(b, "-c shared_preload_libraries=pg_stat_statements")
	defer server.Stop(b)
	server.Exec(b, "CREATE EXTENSION pg_stat_statements")
	conn, err := pgx.Connect(b.Context(), server.DSN())
	must(b, err)
	defer conn.Close(b.Context())
	calls := func(pattern string) (n int) {
		const query = `SELECT coalesce(sum(calls), 0)::int FROM pg_stat_statements WHERE query ~ $1 AND query !~ 'pg_stat_statements'`
		must(b, conn.QueryRow(b.Context(), query, pattern).Scan(&n))
		return n
	}
	f := startWithRoles(b, fmt.Sprintf("backend: postgres, dsn: %q", server.DSN()), roles, func(string) []string { return nil })
	defer f.kill()
	const listeners = `SELECT count(*)::int FROM pg_stat_activity WHERE query ~ '^(PREPARE \S+ AS)?\s*SELECT (version|role|DISTINCT role|coalesce\(string_agg)'`
	must(b, conn.QueryRow(b.Context(), listeners).Scan(&cost.watches))

	server.Exec(b, "SELECT pg_stat_statements_reset()")
	cost.connections = f.awaitIdle()
	cost.resident = resident(b, f)
	cost.renewals = calls(`UPDATE \S*leadcron_records`) * (1 + replicasWithRoles)
	cost.others = calls(`leadcron_[a-z]`) - cost.renewals // the tables, and not the names of prepared statements
	return cost
}

// BenchmarkRolesWork counts the runs of two CPU-bound jobs on two replicas with a core each. It needs two idle cores.
func BenchmarkRolesWork(b *testing.B) {
	server, path := pgserver.Start(b), daemon.Build(b, "e2e/bench/burner")
	span := time.Duration(*rounds) * 3 * time.Second
	runs := func(role string, further ...string) (n int) {
		f := &fleet{b: b}
		defer f.kill()
		for _, identity := range []string{"first", "second"} {
			args := []string{"-dsn", server.DSN(), "-identity", identity, "-role", role, "-further", strings.Join(further, "")}
			f.all = append(f.all, daemon.Command{Name: identity, Path: path, Args: args, Env: []string{"GOMAXPROCS=1"}}.Start(b))
			f.all[0].AwaitNth(b, 1+len(further), "leadership granted") // so the second replica has to ask
		}
		f.awaitBalance(1 + len(further))
		time.Sleep(2 * time.Second)
		from := time.Now()
		time.Sleep(span)
		for _, p := range f.all {
			for _, line := range p.Find(`"worked"`) {
				if line.Time.After(from) && line.Time.Before(from.Add(span)) {
					n++
				}
			}
		}
		return n
	}
	one, two := runs("alone"), runs("left", "right")
	table("Runs of two CPU-bound jobs", "One role", "Two roles", "Ratio")
	row(fmt.Sprint("2 replicas, ", span), fmt.Sprint(one), fmt.Sprint(two), ratio(two, one))
}
