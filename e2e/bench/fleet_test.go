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
		for _, p := range f.all {
			for _, line := range p.Find("OnGranted") {
				if line.Time.After(since) && (leader == nil || line.Time.Before(at)) {
					leader, at = p, line.Time
				}
			}
		}
		return leader != nil
	})
	return leader, at
}

// ticks counts the seconds from the first run to the last that had none, and the runs too many.
func (f *fleet) ticks() (lost, doubled int) {
	var ran []int
	for _, p := range f.all {
		for _, line := range p.Find(`"msg":"ran"`) {
			ran = append(ran, int(line.Instant("tick").Unix()))
		}
	}
	slices.Sort(ran)
	distinct := slices.Compact(slices.Clone(ran))
	return ran[len(ran)-1] - ran[0] + 1 - len(distinct), len(ran) - len(distinct)
}

func (f *fleet) kill() {
	for _, p := range f.all {
		p.Kill()
	}
}
