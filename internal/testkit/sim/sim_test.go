package sim

import (
	"flag"
	"maps"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/leadcron/leadcron/internal/testkit/check"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
)

var (
	seeds = flag.Uint64("seeds", 100, "how many seeds to simulate")
	soak  = flag.Bool("soak", false, "run at full size: 50,000 seeds, 1,000 terms and 1,000,000 runs")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // the heap is tiny, so the default collects all the time
	goleak.VerifyTestMain(m)
}

func seedCount() uint64 {
	switch {
	case *soak:
		return max(*seeds, 50_000)
	case testing.Short():
		return min(*seeds, 20)
	}
	return *seeds
}

// fewerSeeds is the number for a story, or for fleets with several roles, where a seed costs more.
func fewerSeeds() uint64 {
	if *soak {
		return 2500
	}
	return seedCount() / 4
}

func TestSimulationKeepsThePromises(t *testing.T) {
	seen := tally{counts: map[string]int{}}
	t.Cleanup(func() { seen.review(t) })
	for seed := range seedCount() {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			var w *world
			synctest.Test(t, func(*testing.T) { w = simulate(seed) })
			seen.add(w)
			problems := w.complaints
			for _, v := range check.Check(w.history) {
				problems = append(problems, v.String())
			}
			if len(problems) > 0 {
				t.Errorf("seed %d:\n%s\n\n%v", seed, strings.Join(problems, "\n"), w.history)
			}
		})
	}
}

// tally counts what the seeds have reached, since a quiet simulation proves nothing.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (c *tally) add(w *world) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts["seeds"]++
	for what, n := range w.counts {
		if c.counts[what] += n; strings.HasPrefix(what, "fault: ") {
			c.counts["faults"] += n
		}
	}
	started, hadBase := map[string]bool{}, false
	for _, e := range w.history.Events {
		hadBase = hadBase || e.Kind == check.Requested && e.Request.Part == faulty.Base
		for _, what := range featuresIn(&e) {
			c.counts[what]++
		}
		switch {
		case e.Kind == check.Reported:
			c.counts[strings.TrimSpace(string(e.Result.Outcome)+" "+e.Result.Reason)]++
		case e.Kind == check.Revoked && e.Subscriber == "prompt":
			c.counts[map[bool]string{true: "planned ends", false: "lost terms"}[e.Planned]]++
			if e.Unable {
				c.counts["step-downs for the ledger"]++
			}
		case e.Kind == check.Requested && e.Request.Part == faulty.Base && e.Request.Bytes > 0:
			c.counts["copies to the base"]++
		case e.Kind == check.Ledger:
			if slices.ContainsFunc(e.Status.Jobs, func(j scheduler.JobStatus) bool { return j.Overdue }) {
				c.counts["readings with an overdue job"]++
			}
			if slices.ContainsFunc(e.Status.Jobs, func(j scheduler.JobStatus) bool { return j.Stuck }) {
				c.counts["readings with a stuck job"]++
			}
		case e.Kind == check.Started && e.Run.Term == 0:
			c.counts["runs on every replica"]++
		case e.Kind == check.Started && e.Run.Attempt == 1:
			if started[e.Run.ID] {
				c.counts["reruns"]++
			}
			started[e.Run.ID] = true
			c.counts["runs"]++
		case e.Kind == check.Granted && e.Subscriber == "prompt":
			c.counts["terms"]++
		}
	}
	if hadBase {
		c.counts["seeds with a base"]++
	}
}

func (c *tally) review(t *testing.T) {
	for _, what := range slices.Sorted(maps.Keys(c.counts)) {
		t.Logf("%8d %s", c.counts[what], what)
	}
	if c.counts["seeds"] < 100 {
		return
	}
	wanted := []string{
		"succeeded", "failed", "timed-out", "cancelled", "interrupted", "reruns", "triggers answered", "planned ends", "lost terms",
		"skipped missed", "skipped catch-up-window", "skipped overlap", "skipped paused",
		"skipped foreign-leader", "runs on every replica", "hung runs", "writes rolled back", "step-downs for the ledger",
		"readings with an overdue job", "readings with a stuck job",
		"copies to the base", "crashes during a copy to the base", "summaries that omit jobs",
	}
	if c.counts["seeds with a base"] <= c.counts["seeds"]/2 {
		t.Error("no more than half of the seeds moved entries to a base")
	}
	wanted = append(wanted, features...)
	for _, f := range faults {
		wanted = append(wanted, "fault: "+f.name)
	}
	for _, what := range wanted {
		if c.counts[what] == 0 {
			t.Errorf("no seed reached %q", what)
		}
	}
}
