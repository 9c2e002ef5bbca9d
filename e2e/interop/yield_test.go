//go:build interop

package interop_test

import (
	"fmt"
	"io"
	"slices"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

const (
	yields = 100
	// warmUps are not counted, so that Java has compiled its code.
	warmUps = 20
	// quiet is how long the machine gets to fall quiet.
	quiet = 500 * time.Millisecond
)

// contender is a replica of either implementation.
type contender struct {
	askToYield func()
	lastGrant  func() time.Time
}

// BenchmarkYield has two replicas on Spring's ConfigMap hand the role to and fro. It times
// each from the request to the other replica's report of its grant.
func BenchmarkYield(b *testing.B) {
	fmt.Println("\n| Yield | Median | Range | Yields that came back to the same replica |\n|---|---|---|---|")
	for _, system := range []struct {
		name  string
		start func(_ *testing.B, _ *cluster.Namespace, account *rest.Config, pod string) (_ contender, stop func())
	}{{"leadcron", startReplica}, {"Spring Cloud Kubernetes", startSpring}} {
		ns := cluster.Shared(b).Namespace(b)
		ns.CreatePod("a")
		ns.CreatePod("b")
		account := newAccount(ns)
		first, stopFirst := system.start(b, ns, account, "a")
		cluster.Eventually(b, "a leader", func() bool { return !first.lastGrant().IsZero() })
		second, stopSecond := system.start(b, ns, account, "b")
		times, cameBack := timeYields(b, first, second)
		stopFirst()
		stopSecond()
		slices.Sort(times)
		fmt.Printf("| %s | %v | %v–%v | %d |\n", system.name, times[len(times)/2], times[0], times[len(times)-1], cameBack)
	}
}

func timeYields(b *testing.B, leader, follower contender) (times []time.Duration, cameBack int) {
	for done := 0; len(times) < yields; done++ {
		if cameBack > 2*yields {
			b.Fatalf("%d yields came back to the same replica, and only %d moved", cameBack, len(times))
		}
		time.Sleep(quiet)
		asked := time.Now()
		leader.askToYield()
		time.Sleep(quiet) // looking for the grant takes a core
		cluster.Eventually(b, "a grant", func() bool { return leader.lastGrant().After(asked) || follower.lastGrant().After(asked) })
		moved := follower.lastGrant().After(leader.lastGrant())
		if moved {
			leader, follower = follower, leader
		}
		switch {
		case done < warmUps:
		case moved:
			times = append(times, leader.lastGrant().Sub(asked).Round(100*time.Microsecond))
		default:
			cameBack++
		}
	}
	return times, cameBack
}

func startSpring(b *testing.B, ns *cluster.Namespace, account *rest.Config, pod string) (contender, func()) {
	p := startPeer(b, ns, account, pod, "role=world")
	askToYield := func() {
		_, err := io.WriteString(p.input, "yield\n")
		must(b, err)
	}
	return contender{askToYield, p.lastGrant}, p.kill
}

// startReplica shortens yield-backoff, so that a replica is a candidate again by the next trial.
func startReplica(b *testing.B, ns *cluster.Namespace, account *rest.Config, pod string) (contender, func()) {
	p := daemon.Command{Name: pod, Path: daemon.Build(b, "e2e/bench/replica"), Args: []string{
		"-identity", pod, "-kubeconfig", ns.Kubeconfig(account), "-backend", "configmap", "-schedule", "@yearly", "-yield-backoff", "700ms",
	}}.Start(b)
	lastGrant := func() (at time.Time) {
		for _, line := range p.Find("OnGranted") {
			at = line.Time
		}
		return at
	}
	return contender{func() { p.Signal(b, syscall.SIGUSR1) }, lastGrant}, p.Kill
}
