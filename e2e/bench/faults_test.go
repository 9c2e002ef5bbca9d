package bench

import (
	"math/rand/v2"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/proxy"
)

const (
	lease  = 15 * time.Second
	outage = 20 * time.Second
	// aftermath covers the 10 s in which a client-go leader that has woken believes that it leads.
	aftermath = 13 * time.Second
)

// victim is a fleet whose leader is behind a proxy.
type victim struct {
	*fleet
	leader *daemon.Process
	proxy  *proxy.Proxy
}

type damage struct {
	next, sinceRenewal         sample[time.Duration]
	lost, interrupted, doubled sample[int]
	// kept counts the leaders that were not replaced. Their trials are not in the samples.
	kept int
}

// BenchmarkFaults gives each trial a fleet of its own, since they mostly wait.
func BenchmarkFaults(b *testing.B) {
	table("Fault on the leader", "System", "Next leader", "Ticks lost", "Interrupted before their start", "Ticks run twice", "Not replaced")
	var crash damage
	for _, c := range []struct {
		name    string
		inflict func(victim)
	}{
		{"SIGTERM", func(v victim) { v.leader.Signal(b, syscall.SIGTERM) }},
		{"SIGKILL, no proof", func(v victim) { v.leader.Kill() }},
		{"SIGSTOP for 20 s", func(v victim) {
			v.leader.Signal(b, syscall.SIGSTOP)
			time.Sleep(outage)
			v.leader.Signal(b, syscall.SIGCONT)
			time.Sleep(aftermath)
		}},
		{"cut off for 20 s", func(v victim) { v.proxy.Swallow(); time.Sleep(outage); v.proxy.Heal() }},
	} {
		for _, system := range []string{"configmap", clientGo} {
			d := inflictOnMany(b, system, c.inflict)
			if system != clientGo {
				if system = "leadcron"; c.name == "SIGKILL, no proof" {
					crash = d
				}
			}
			row(c.name, system, d.next.String(), d.lost.String(), d.interrupted.String(), d.doubled.String(), strconv.Itoa(d.kept))
		}
	}
	table("After SIGKILL, from the last renewal to the next OnGranted", "Past the lease")
	row(crash.sinceRenewal.String(), show(crash.sinceRenewal.median()-lease))
}

func inflictOnMany(b *testing.B, system string, inflict func(victim)) (d damage) {
	victims := make([]victim, max(1, *trials/3))
	for i := range victims {
		f := newFleet(b, cluster.Shared(b), system, eachSecond)
		v := victim{fleet: f, proxy: proxy.Start(b, f.Addr())}
		v.leader = f.add(v.proxy.Addr())
		v.leader.Await(b, `"msg":"ran"`)
		f.add(f.Addr())
		f.add(f.Addr())
		victims[i] = v
	}
	var (
		wg sync.WaitGroup
		mu sync.Mutex
	)
	for _, v := range victims {
		wg.Go(func() {
			defer v.kill()
			time.Sleep(rand.N(4 * time.Second))
			at := time.Now()
			inflict(v)
			// client-go's followers poll, so a frozen leader can wake and renew before they act.
			if next, _ := v.findGrant(at); system == clientGo && next == nil && time.Since(at) > outage+aftermath {
				mu.Lock()
				defer mu.Unlock()
				d.kept++
				return
			}
			lock, err := v.Client.CoordinationV1().Leases(v.Name).Get(b.Context(), "leaders-bench", metav1.GetOptions{})
			if err != nil {
				b.Error(err)
				return
			}
			_, granted := v.grantAfter(at)
			time.Sleep(4 * time.Second) // for the backlog
			lost, interrupted, doubled := v.ticks()

			mu.Lock()
			defer mu.Unlock()
			d.next, d.sinceRenewal = append(d.next, granted.Sub(at)), append(d.sinceRenewal, granted.Sub(lock.Spec.RenewTime.Time))
			d.lost, d.interrupted, d.doubled = append(d.lost, lost), append(d.interrupted, interrupted), append(d.doubled, doubled)
		})
	}
	wg.Wait()
	return d
}
