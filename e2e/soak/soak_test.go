//go:build linux

// Package soak_test inflicts faults on real daemons and real servers, and has
// the checker of the promises judge what happened. By default each kind of
// fault strikes at least once, on some site, but for those of a replicated etcd.
// For a long run, with those too:
//
//	go test -count=1 -v -timeout 90m ./soak -faults 500
package soak_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/e2e/internal/rig"
)

var (
	faultCount = flag.Int("faults", 0, "how many faults to inflict, shared evenly among the sites (default: each kind at least once)")
	timeLimit  = flag.Duration("for", 0, "begin no fault after this long (default: no limit)")
	seed       = flag.Uint64("seed", 1, "fixes the order and the lengths of the faults, though not what they interrupt")
)

func TestMain(m *testing.M) {
	code := cluster.Run(m)
	daemon.RemoveBinaries()
	os.Exit(code)
}

type site struct {
	name string
	open func(*testing.T) (rig.Site, []fault)
}

var quickSites = []site{
	{"configmap", onKubernetes("configmap")},
	{"lease", onKubernetes("lease")},
	{"postgres", func(t *testing.T) (rig.Site, []fault) {
		return rig.Postgres(t, pgserver.Start(t)), slices.Concat(signals, networkFaults, serverFaults)
	}},
	{"file", func(t *testing.T) (rig.Site, []fault) {
		return rig.File(t, t.TempDir()), slices.Concat(signals, midWriteFaults)
	}},
	// A write to a tmpfs is too quick to be interrupted, so the full disk is a site of its own.
	{"small-disk", func(t *testing.T) (rig.Site, []fault) {
		disk, err := rig.NewDisk(t)
		if err != nil {
			t.Log("the disk will not be full: ", err)
			return rig.File(t, t.TempDir()), signals
		}
		return rig.File(t, disk.Dir), append([]fault{fullDisk(disk)}, signals...)
	}},
}

// replicatedEtcd is too heavy for the default run. Most of its faults strike etcd.
var replicatedEtcd = site{"three-member-etcd", func(t *testing.T) (rig.Site, []fault) {
	c := cluster.StartWith(t, cluster.Options{EtcdMembers: 3})
	ns := c.Namespace(t)
	return rig.Kubernetes(t, ns, "lease", ns.Admin()), slices.Concat(signals, etcdFaults(c), etcdFaults(c))
}}

// Each site has a server of its own to freeze.
func onKubernetes(kind string) func(*testing.T) (rig.Site, []fault) {
	return func(t *testing.T) (rig.Site, []fault) {
		ns := cluster.Start(t).Namespace(t)
		return rig.Kubernetes(t, ns, kind, ns.Admin()), slices.Concat(signals, networkFaults, serverFaults)
	}
}

func TestPromisesHoldUnderRealFaults(t *testing.T) {
	sites := slices.Clone(quickSites)
	if *faultCount > 0 {
		sites = append(sites, replicatedEtcd)
	}
	var (
		wg      sync.WaitGroup
		tallies = make([]tally, len(sites))
	)
	for i, s := range sites {
		// The sites mostly wait, so they run side by side whatever -parallel says.
		wg.Go(func() {
			t.Run(s.name, func(t *testing.T) {
				site, kinds := s.open(t)
				n := (*faultCount + i) / len(sites)
				if *faultCount == 0 {
					if site.Server != nil {
						kinds = everyOther(kinds, i)
					}
					n = len(kinds)
				}
				features := startWithFeatures(t, site)
				storm := storm{Rig: features.Rig, t: t, kinds: kinds, dice: rand.New(rand.NewPCG(*seed, uint64(i)))}
				tallies[i].faults = storm.rage(n)
				tallies[i].Totals = storm.Judge()
				features.judge()
				t.Log(tallies[i])
			})
		})
	}
	wg.Wait()
	sum := tally{faults: map[string]int{}}
	for _, part := range tallies {
		sum.Terms, sum.Runs, sum.Unstarted = sum.Terms+part.Terms, sum.Runs+part.Runs, sum.Unstarted+part.Unstarted
		for name, n := range part.faults {
			sum.faults[name] += n
		}
	}
	t.Logf("seed %d: %v", *seed, sum)
}

// everyOther shares out the kinds, so that two neighbouring sites have all between them.
func everyOther(kinds []fault, site int) (half []fault) {
	for i := site % 2; i < len(kinds); i += 2 {
		half = append(half, kinds[i])
	}
	return half
}

type tally struct {
	rig.Totals
	faults map[string]int
}

func (t tally) String() string {
	total, detail := 0, ""
	for _, name := range slices.Sorted(maps.Keys(t.faults)) {
		total += t.faults[name]
		detail += fmt.Sprintf("\n%5d %s", t.faults[name], name)
	}
	return fmt.Sprintf("%d faults, %d terms, %d runs; %d ticks of the cron job were interrupted before they started%s", total, t.Terms, t.Runs, t.Unstarted, detail)
}

// storm deals faults to one rig.
type storm struct {
	*rig.Rig
	t     *testing.T
	dice  *rand.Rand
	kinds []fault
	deck  []fault
	// victim is whom the latest fault struck.
	victim *rig.Replica
}

// rage inflicts n faults, and counts them by kind. Each strikes the leader or
// its server. Where one ends a term, the next may strike the successor while the
// first still lasts.
func (s *storm) rage(n int) map[string]int {
	counts, began := map[string]int{}, time.Now()
	inflict := func(victim *rig.Replica) (heal func()) {
		f := s.next()
		s.deck, s.victim, n = s.deck[1:], victim, n-1
		counts[f.name]++
		s.Note(fmt.Sprintf("%s, while %s leads", f.name, victim.Name))
		undo := f.inflict(s, victim)
		return func() { undo(); s.Note("end of " + f.name) }
	}
	for n > 0 && (*timeLimit == 0 || time.Since(began) < *timeLimit) {
		s.pause(time.Second) // at any phase of the ticks, and of the catching up
		kind := s.next()
		heal := inflict(s.Leader())
		switch {
		case s.dice.IntN(3) == 0:
			s.pause(rig.Lease) // the term may or may not survive
		case !kind.deposes:
			time.Sleep(rig.Lease + rig.Slack)
		default:
			successor, since := s.Leader(s.victim), time.Now()
			if n > 0 && (*faultCount == 0 || s.dice.IntN(2) == 0) {
				s.pause(time.Second)
				healSecond := inflict(successor)
				s.pause(rig.Lease)
				healSecond()
			}
			time.Sleep(rig.Slack*3/2 - time.Since(since))
		}
		heal()
		s.NoteLedger()
	}
	return counts
}

// next returns the top of a deck that has each kind once.
func (s *storm) next() fault {
	if len(s.deck) == 0 {
		s.deck = slices.Clone(s.kinds)
		s.dice.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
	}
	return s.deck[0]
}

func (s *storm) upTo(limit time.Duration) time.Duration {
	return time.Duration(s.dice.Int64N(int64(limit)))
}

func (s *storm) pause(limit time.Duration) { time.Sleep(s.upTo(limit)) }
