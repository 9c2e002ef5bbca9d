package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

// A system is clientGo, or the name of a leadcron backend.
const clientGo = "client-go"

const eachSecond = "* * * * * *"

// fleet is one system's processes in a namespace of their own. Each has a Pod record.
type fleet struct {
	*cluster.Namespace
	b       testing.TB
	command func(identity, kubeconfig string) daemon.Command
	all     []*daemon.Process
}

func newFleet(b testing.TB, c *cluster.Cluster, system, expression string) *fleet {
	pkg, args := "e2e/bench/replica", []string{"-backend", system, "-schedule", expression}
	if system == clientGo {
		pkg, args = "e2e/bench/peer", args[2:]
	}
	path := daemon.Build(b, pkg)
	return &fleet{Namespace: c.Namespace(b), b: b, command: func(identity, kubeconfig string) daemon.Command {
		return daemon.Command{Name: identity, Path: path, Args: append([]string{"-identity", identity, "-kubeconfig", kubeconfig}, args...)}
	}}
}

// add starts a replica that reaches the API server at address, and waits until it knows the leader.
func (f *fleet) add(address string) *daemon.Process {
	identity := fmt.Sprint("replica-", len(f.all))
	f.CreatePod(identity)
	p := f.command(identity, f.Kubeconfig(cluster.Through(f.Admin(), address))).Start(f.b)
	f.all = append(f.all, p)
	p.Await(f.b, "OnNewLeader")
	return p
}

// grantAfter waits for the first grant after a time.
func (f *fleet) grantAfter(since time.Time) (leader *daemon.Process, at time.Time) {
	daemon.Eventually(f.b, "a grant", func() bool {
		leader, at = f.findGrant(since)
		return leader != nil
	})
	return leader, at
}

// findGrant is like grantAfter, but returns nil if there is no such grant yet.
func (f *fleet) findGrant(since time.Time) (leader *daemon.Process, at time.Time) {
	for _, p := range f.all {
		for _, line := range p.Find("OnGranted") {
			if line.Time.After(since) && (leader == nil || line.Time.Before(at)) {
				leader, at = p, line.Time
			}
		}
	}
	return leader, at
}

// ticks looks at the seconds from the first run to the last. One with no run is
// lost, unless it was reported as interrupted. doubled counts the runs too many.
func (f *fleet) ticks() (lost, interrupted, doubled int) {
	ran, reported := f.logged("ran"), f.logged("run interrupted")
	distinct := slices.Compact(slices.Clone(ran))
	for tick := ran[0]; tick < ran[len(ran)-1]; tick++ {
		switch {
		case slices.Contains(ran, tick):
		case slices.Contains(reported, tick):
			interrupted++
		default:
			lost++
		}
	}
	return lost, interrupted, len(ran) - len(distinct)
}

// logged returns the ticks of the lines with a message, as sorted seconds.
func (f *fleet) logged(message string) (ticks []int64) {
	for _, p := range f.all {
		for _, line := range p.Find(fmt.Sprintf(`"msg":%q`, message)) {
			ticks = append(ticks, line.Instant("tick").Unix())
		}
	}
	slices.Sort(ticks)
	return ticks
}

func (f *fleet) kill() {
	for _, p := range f.all {
		p.Kill()
	}
}
