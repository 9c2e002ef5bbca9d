package bench

import (
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

// settle is how long the machine gets to fall quiet before a measurement.
const settle = 200 * time.Millisecond

// peerTrialsFactor gives client-go more trials. It polls, so its times spread over seconds, and
// the median of 30 can double from one run to the next.
const peerTrialsFactor = 7

// fault acts on a fleet's leader, and returns the time to count from.
type fault func(f *fleet, leader *daemon.Process) time.Time

func signal(s syscall.Signal) fault {
	return func(f *fleet, leader *daemon.Process) time.Time {
		at := time.Now()
		leader.Signal(f.b, s)
		return at
	}
}

func provenDeath(f *fleet, leader *daemon.Process) time.Time {
	report, _ := deathReport(f.b, f.Namespace, leader.Name)
	leader.Kill()
	time.Sleep(settle)
	at := time.Now()
	report()
	return at
}

// handovers inflicts a fault again and again on three replicas with a job each
// second, at random phases. It calls between after each.
func handovers(b *testing.B, system string, inflict fault, between func()) (took sample[time.Duration]) {
	f := newFleet(b, cluster.Shared(b), system, eachSecond)
	defer f.kill()
	for range 3 {
		f.add(f.Addr())
	}
	leader, _ := f.grantAfter(time.Time{})
	phase, count := time.Second, *trials
	if system == clientGo {
		phase = 4400 * time.Millisecond // its longest pause between two polls
		count *= peerTrialsFactor
	}
	for range count {
		time.Sleep(settle + rand.N(phase))
		at := inflict(f, leader)
		time.Sleep(settle) // looking for the grant takes a core
		next, granted := f.grantAfter(at)
		took = append(took, granted.Sub(at))
		leader.Kill()
		between()
		leader = next
		f.add(f.Addr())
	}
	return took
}

func BenchmarkHandover(b *testing.B) {
	bare := newFloor(b, cluster.Shared(b))
	peer := handovers(b, clientGo, signal(syscall.SIGTERM), func() {})
	table("To the next OnGranted", "leadcron", "Floor", "leadcron / floor", "client-go", "client-go / leadcron")
	for _, backend := range []string{"lease", "configmap"} {
		for _, c := range []struct {
			name    string
			inflict fault
			floor   func(string) time.Duration
			peer    sample[time.Duration]
		}{
			{"SIGTERM", signal(syscall.SIGTERM), bare.handover, peer},
			{"yield", signal(syscall.SIGUSR1), bare.handover, peer},
			{"proof of death", provenDeath, bare.death, nil},
		} {
			var least sample[time.Duration]
			took := handovers(b, backend, c.inflict, func() { least = append(least, c.floor(backend)) })
			cells := []string{c.name + ", `" + backend + "`", took.String(), least.String(), ratio(took.median(), least.median()), "", ""}
			if c.peer != nil {
				cells[4], cells[5] = c.peer.String(), ratio(c.peer.median(), took.median())
			}
			row(cells...)
		}
	}
}
