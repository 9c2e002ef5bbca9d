package enginesim

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	seeds     = flag.Uint64("seeds", 0, "how many seeds to play; the default is 3,000, or 200 with -short")
	firstSeed = flag.Uint64("first", 1, "the first seed to play")
	seed      = flag.Uint64("seed", 1, "the one seed that TestReplay plays, with its whole trace")
)

const (
	// seedsToReachAll is how many seeds must come to every feature, fault and outcome.
	seedsToReachAll = 3000
	// maxFailures is how many seeds a run reports, and linesShown how much of the trace of each.
	maxFailures = 3
	linesShown  = 60
)

func numberOfSeeds() uint64 {
	switch {
	case *seeds > 0:
		return *seeds
	case testing.Short():
		return 200
	}
	return seedsToReachAll
}

// playAll plays n seeds on all cores, and returns what they have reached. judge returns a failure, or "".
// The failures that it reports are those of the lowest seeds, however the cores have shared the work.
func playAll(t *testing.T, n uint64, judge func(seed uint64, reached map[string]bool) string) map[string]bool {
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	var (
		workers  sync.WaitGroup
		taken    atomic.Uint64
		failed   atomic.Int64
		mu       sync.Mutex
		reached  = map[string]bool{}
		failures = map[uint64]string{}
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			ownReached, ownFailures := map[string]bool{}, map[uint64]string{}
			for failed.Load() < maxFailures {
				i := taken.Add(1) - 1
				if i >= n {
					break
				}
				if failure := judge(*firstSeed+i, ownReached); failure != "" {
					ownFailures[*firstSeed+i] = failure
					failed.Add(1)
				}
			}
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(reached, ownReached)
			maps.Copy(failures, ownFailures)
		})
	}
	workers.Wait()
	for _, seed := range slices.Sorted(maps.Keys(failures))[:min(len(failures), maxFailures)] {
		lines := play(seed, map[string]bool{}, true).lines
		t.Errorf("seed %d: %s\nThe trace ends:\n%s\nTo replay it:\n\tgo test ./scheduler/internal/enginesim -run Replay -seed %d",
			seed, failures[seed], strings.Join(lines[max(len(lines)-linesShown, 0):], "\n"), seed)
	}
	return reached
}

func TestEnginesKeepThePromises(t *testing.T) {
	n := numberOfSeeds()
	reached := playAll(t, n, func(seed uint64, reached map[string]bool) string { return play(seed, reached, false).failure })
	if n < seedsToReachAll || t.Failed() {
		return
	}
	for _, what := range toReach() {
		if !reached[what] {
			t.Errorf("%d seeds never reach %q", n, what)
		}
		delete(reached, what)
	}
	for what := range reached {
		t.Errorf("%q is reached, and is missing from the list", what)
	}
}

// These seeds come to what few others do. A change to the dice of seeds with a window calls for new ones.
func TestRareSeedsKeepThePromises(t *testing.T) {
	for seed, what := range map[uint64]string{
		59558: "a job could leave the window before the drop of its name is written",
		15294: "a job succeeds while a new follower waits for its fetch",
	} {
		if failure := play(seed, map[string]bool{}, false).failure; failure != "" {
			t.Errorf("seed %d, in which %s: %s", seed, what, failure)
		}
	}
}

// A range over a map, or any other chance in the engine, would make two plays differ.
func TestASeedAlwaysGivesTheSameTrace(t *testing.T) {
	playAll(t, min(numberOfSeeds()/5, 10_000), func(seed uint64, reached map[string]bool) string {
		// One seed in ten also shows that keeping the lines, as a replay does, changes nothing.
		first, second := play(seed, reached, false), play(seed, reached, seed%10 == 0)
		if first.hash != second.hash {
			return fmt.Sprintf("two plays have the trace hashes %08x and %08x", first.hash, second.hash)
		}
		return ""
	})
}

func TestReplay(t *testing.T) {
	result := play(*seed, map[string]bool{}, true)
	t.Logf("seed %d has the trace hash %08x:\n%s", *seed, result.hash, strings.Join(result.lines, "\n"))
	if result.failure != "" {
		t.Error(result.failure)
	}
}

func toReach() []string {
	return slices.Concat(
		slices.Collect(maps.Values(reachedSkips)), slices.Collect(maps.Values(reachedWaits)), slices.Collect(maps.Values(reachedCatchUps)),
		slices.Collect(maps.Values(reachedOverlaps)), slices.Collect(maps.Values(reachedOutcomes)), slices.Collect(maps.Values(reachedRequests)),
		[]string{
			"fault: a clock is set back", "fault: a clock is set forward", "fault: a crash", "fault: a freeze", "fault: a lost term",
			"fault: a run hangs", "fault: a run ignores its cancellation", "fault: a shutdown", "fault: a slow request", "fault: a step-down",
			"fault: a write fails having landed", "fault: a write fails without landing", "fault: a write is seen and then lost",
			"fault: a write is stale", "fault: a write of an earlier term is refused", "fault: an outage", "fault: clocks differ",
			"fault: the ledger is lost", "fault: the ledger is unreadable", "fault: the other role cannot be read",
			"fault: the write budget holds back a write", "fault: two replicas take themselves for the leader",
			"feature: a large seed",
			"outcome: a claim is given back", "outcome: a claim is too late after a break", "outcome: a job moves to another role",
			"outcome: a recovery is told of", "outcome: a request is consumed", "outcome: a request is refused",
			"outcome: a request waits for room in a write", "outcome: a result comes too late to count", "outcome: a run is given up",
			"outcome: a run is replaced", "outcome: a run is stopped before its job is called", "outcome: a run is stuck",
			"outcome: a run outlasts its term", "outcome: a stored job waits for its task or its calendar",
			"outcome: a term begins with results of an earlier one", "outcome: a term begins with runs of an earlier one",
			"outcome: a trigger's key is known", "outcome: a write leaves changes for the next", "outcome: an entry is dropped",
			"outcome: an operator cancels a run", "outcome: notifications are merged", "outcome: remote work is detached",
			"rollout: a deploy", "rollout: a reload", "rollout: adds a job", "rollout: edits a job", "rollout: edits tasks, groups and calendars", "rollout: goes back",
			"rollout: removes a job", "rollout: changes what a job comes after", "rollout: moves a chain", "rollout: renames a job",
			"accepted: a pause of a task", "outcome: a new job goes on from one that has left", "outcome: a run is replaced between its attempts",
			"owed: a delete cancels a run that waits", "owed: a follow-up needs an ID of its own", "owed: a one-off is kept",
			"owed: a run keeps a payload that is replaced", "owed: a run starts after a delete that lets it", "owed: a run starts that a pause has held",
			"owed: a run succeeds at a retry", "owed: a run that waits moves with its job", "owed: a stretch of ticks is kept",
			"owed: a tick falls due before an edit of its schedule", "owed: a tick is kept", "owed: an operator brings a retry forward",
			"owed: failed work is discarded", "owed: failed work moves with its job", "owed: failed work succeeds",
			"start: of a retry, in another process",
			"start: adopts remote work", "start: again after an interruption", "start: from a checkpoint", "start: of a backfill's second tick",
			"start: of a fixed delay", "start: of a follow-up", "start: of a notification", "start: of a one-off", "start: of a stored job",
			"start: of a trigger", "start: on every replica", "start: with jitter", "start: within bounds",
			"wait: at the cap on a job's runs", "wait: behind a backfill", "wait: with no change to the entry",
			"start: of a notification that a task's jobs share", "start: of a retry", allTogether,
			"window: a job leaves", "window: a job is fetched by name", "window: a job is fetched by its wake", "window: a job is fetched for a sweep",
			"window: a job is fetched for a review", "window: a lane is paused", "window: an orphan is found", "window: an orphan is found in a paused lane",
			"window: a write lands during a fetch", "window: a fetch fails", "window: an earlier term fetches", "window: a resting entry is held again",
			"window: the ledger is counted anew", "rollout: disables or enables a task",
		},
	)
}
