package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

const auditPolicy = `{"apiVersion": "audit.k8s.io/v1", "kind": "Policy",
"omitStages": ["ResponseStarted", "ResponseComplete"], "rules": [{"level": "Metadata"}]}`

// BenchmarkIdle has the API server's audit log count the requests of fleets with a yearly job.
func BenchmarkIdle(b *testing.B) {
	policy, audit := filepath.Join(b.TempDir(), "policy.json"), filepath.Join(b.TempDir(), "audit.log")
	must(b, os.WriteFile(policy, []byte(auditPolicy), 0o644))
	c, err := cluster.Launch(cluster.Options{Flags: map[string]string{"audit-policy-file": policy, "audit-log-path": audit}})
	must(b, err)
	defer c.Close()

	sizes, fleets := []int{3, 10, 50}, map[string][]*fleet{}
	for _, system := range []string{"lease", "configmap", clientGo} {
		for _, size := range sizes {
			f := idleFleet(b, c, system, size)
			defer f.kill()
			fleets[system] = append(fleets[system], f)
		}
	}
	time.Sleep(5 * time.Second)
	from := time.Now()
	time.Sleep(*idle)
	requests := countRequests(b, audit, from, from.Add(*idle))

	table("Idle API requests a minute", "`lease`", "`configmap`", "client-go", "`lease` / client-go", "`configmap` / client-go")
	for i, size := range sizes {
		count := func(system string) int { return requests[fleets[system][i].Name] }
		rate := func(system string) string { return fmt.Sprintf("%.0f", float64(count(system))/idle.Minutes()) }
		row(fmt.Sprint(size, " replicas"), rate("lease"), rate("configmap"), rate(clientGo), ratio(count("lease"), count(clientGo)), ratio(count("configmap"), count(clientGo)))
	}
	ours, theirs := resident(b, fleets["lease"][1]), resident(b, fleets[clientGo][1])
	table("Resident memory, idle, KiB", "Daemon on `lease`", "client-go", "Ratio")
	row("10 replicas", ours.String(), theirs.String(), ratio(ours.median(), theirs.median()))
}

func idleFleet(b *testing.B, c *cluster.Cluster, system string, size int) *fleet {
	const yearly = "0 0 0 1 1 *"
	f := newFleet(b, c, system, yearly)
	if system == clientGo {
		for range size {
			f.add(f.Addr())
		}
		return f
	}
	config := daemon.WriteConfig(b, b.TempDir(), fmt.Sprintf("leader: {role: bench, backend: %s}\njobs: {job: {schedule: %s, command: 'true'}}", system, yearly))
	for i := range size {
		identity := fmt.Sprint("replica-", i)
		f.CreatePod(identity)
		f.all = append(f.all, daemon.Start(b, config, identity, "--kubeconfig", f.Kubeconfig(f.Admin())))
	}
	daemon.Eventually(b, "a grant", func() bool {
		for _, p := range f.all {
			if len(p.Find("leadership granted")) > 0 {
				return true
			}
		}
		return false
	})
	return f
}

// countRequests returns them by namespace.
func countRequests(b *testing.B, audit string, from, until time.Time) map[string]int {
	log, err := os.Open(audit)
	must(b, err)
	defer log.Close()
	counts := map[string]int{}
	for events := json.NewDecoder(log); events.More(); {
		var e struct {
			ObjectRef                struct{ Namespace string }
			RequestReceivedTimestamp time.Time
		}
		if events.Decode(&e) != nil {
			break // a line that is being written
		}
		if at := e.RequestReceivedTimestamp; at.After(from) && at.Before(until) {
			counts[e.ObjectRef.Namespace]++
		}
	}
	return counts
}

func resident(b *testing.B, f *fleet) (kib sample[int]) {
	for _, p := range f.all {
		out, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(p.PID())).Output()
		must(b, err)
		n, err := strconv.Atoi(strings.TrimSpace(string(out)))
		must(b, err)
		kib = append(kib, n)
	}
	return kib
}
