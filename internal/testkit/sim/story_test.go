package sim

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/check"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// A story is a small fleet that uses one feature, and has a judge of its own. It is
// played with one fault at each step of its leader, and under seeded storms of faults.
type story struct {
	name string
	// lasts is how long the work of one tick takes with no fault.
	lasts time.Duration
	// begin is called before any replica starts.
	begin func(*stage) plot
}

// plot is what a story knows during one playing.
type plot interface {
	// equip gives a new process its jobs.
	equip(*replica)
	// judge complains of each promise that was broken, once all is calm.
	judge()
}

var stories = []story{
	{"kubernetes", 2*jobTakes + 3*time.Second, newKubernetesPlot},
	{"checkpoints", 2 * time.Second, newCheckpointPlot},
}

const (
	// tickPeriod is the time to a story's first tick, and between its ticks.
	tickPeriod = 10 * time.Second
	stormTicks = 4
	// manyReruns is more than a storm has terms.
	manyReruns = 100
)

// stage is the world of one playing.
type stage struct {
	*world
	ticks []time.Time
	// settling is the time from the end of the faults to the judgement.
	settling time.Duration
}

// newStage must be called first in a bubble.
func newStage(seed uint64, hasRows bool, ticks int) *stage {
	w := &world{
		plan: newDice(seed, 1), luck: newDice(seed, 2), server: faulty.NewServer("sim"), counts: map[string]int{},
		fleet: make([]atomic.Pointer[replica], 2), grace: time.Second, provable: true,
		history: check.History{Setup: &check.Setup{}},
	}
	if hasRows {
		w.server = faulty.NewServerWithRows("sim")
	}
	w.server.SmallLedger = 1
	w.over, w.finish = context.WithCancel(context.Background())
	w.publish(nil)
	s := &stage{world: w, settling: recovery}
	for i := range ticks {
		s.ticks = append(s.ticks, time.Now().Add(time.Duration(i+1)*tickPeriod).UTC())
	}
	return s
}

// play starts the fleet, has harm done to it, and returns the complaints with the history.
func (s *stage) play(of story, harm func()) (report string) {
	plot := of.begin(s)
	s.equip = plot.equip
	for i := range s.fleet {
		s.keep(i, string(rune('a'+i)))
	}
	time.Sleep(tickPeriod - time.Millisecond)
	s.stormy.Store(true)
	harm()
	s.calmDown()
	time.Sleep(s.settling)
	synctest.Wait()
	plot.judge()
	s.end()
	if len(s.complaints) == 0 {
		return ""
	}
	return fmt.Sprintf("%s\n\n%v", strings.Join(s.complaints, "\n"), s.history)
}

// job returns a job that has the given ticks, and catches up on them.
func (s *stage) job(name string, ticks ...time.Time) scheduler.Job {
	var seconds []string
	for _, tick := range ticks {
		seconds = append(seconds, strconv.Itoa(tick.Second()))
	}
	return scheduler.Job{
		Name: name, Schedule: schedule.MustParse("TZ=UTC " + strings.Join(seconds, ",") + " 0 0 1 1 *"),
		CatchUp: scheduler.CatchUpAll, Overlap: scheduler.OverlapQueue, MaxReruns: manyReruns,
	}
}

func (s *stage) status() scheduler.Status {
	status, err := scheduler.NewControl(s.server.AsWritten()).Status(context.Background())
	s.must(err)
	return status
}

// outcomes returns the ledger's counts of a job.
func (s *stage) outcomes(job string) map[scheduler.Outcome]int64 {
	for _, status := range s.status().Jobs {
		if status.Name == job {
			return status.Counts
		}
	}
	return nil
}

// does makes a change that the world outside can see, unless the process is dead.
// It is a step, and the change has the world's lock.
func (r *replica) does(what string, change func()) {
	if !r.IOStep() {
		return
	}
	r.say("%s: %s", r.name, what)
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// mishap is a fault that a sweep puts at each step.
type mishap struct {
	name string
	// ioOnly leaves out the steps that no one else can tell from the next request or effect.
	ioOnly bool
	strike func(*replica)
}

var mishaps = []mishap{
	{"killed", true, func(r *replica) { r.crash("", true) }},
	{"frozen", false, func(r *replica) { r.freeze(maxOutage) }},
	{"stopped", true, (*replica).stop},
	{"refused", true, func(r *replica) { r.SetLedgerRefused(true) }},
	{"late", true, func(r *replica) { // what it sends from now on lands when its successor has finished
		late := func(*dice) faulty.Fate { return faulty.Fate{There: recovery} }
		r.network.Store(&weather{until: time.Now().Add(lease), share: 1, fates: []func(*dice) faulty.Fate{late}})
	}},
}

// sweep plays a story with a mishap at each of the leader's steps, from its tick until
// the result is recorded. It returns how many steps there were.
func sweep(t *testing.T, of story, m mishap, hasRows bool) (steps int) {
	t.Helper()
	stride := 1
	if testing.Short() {
		stride = 13
	}
	for step := 1; ; step += stride {
		var struck atomic.Bool
		var report string
		synctest.Test(t, func(*testing.T) {
			s := newStage(0, hasRows, 1)
			report = s.play(of, func() {
				r := s.target(true)
				at := &trap{ioOnly: m.ioOnly, spring: func() {
					struck.Store(true)
					m.strike(r)
				}}
				at.steps.Store(int64(step))
				r.trap.Store(at)
				time.Sleep(of.lasts)
				r.trap.Store(nil)
				time.Sleep(lease)
			})
		})
		if report != "" {
			t.Fatalf("at step %d:\n%s", step, report)
		}
		if !struck.Load() {
			return step - 1
		}
	}
}

func TestStoriesHoldWithAFaultAtEveryStep(t *testing.T) {
	for _, of := range stories {
		for _, m := range mishaps {
			for base, hasRows := range map[string]bool{"shards": false, "rows": true} {
				t.Run(of.name+"/"+m.name+"/"+base, func(t *testing.T) {
					t.Parallel()
					steps := sweep(t, of, m, hasRows)
					t.Logf("%d steps", steps)
					if steps < 10 {
						t.Errorf("the leader took only %d steps", steps)
					}
				})
			}
		}
	}
}

// storyFaults leave the lock, the ledger and the jobs as they are.
var storyFaults = slices.DeleteFunc(slices.Concat(harsh, gentle), func(f fault) bool {
	return !slices.Contains([]string{
		"crash", "freeze", "partition", "backend outage", "bad network", "bad network for all", "clock jump", "ledger refused",
		"slow ledger", "ledger visible, then lost", "not ready", "shutdown", "yield", "yield by request",
	}, f.name)
})

func TestStoriesHoldThroughStorms(t *testing.T) {
	for _, of := range stories {
		for seed := range fewerSeeds() {
			t.Run(fmt.Sprint(of.name, "/", seed), func(t *testing.T) {
				t.Parallel()
				var report string
				synctest.Test(t, func(*testing.T) {
					s := newStage(seed, seed%2 == 1, stormTicks)
					s.settling = 3 * time.Minute // requests that met an outage have timed out, and were made again
					d := s.plan
					s.latency, s.provable = pick(d, 0, 2*time.Millisecond, 30*time.Millisecond), d.chance(0.5)
					s.server.SmallLedger, s.grace = pick(d, 0, 1), pick(d, -1, time.Second, 8*time.Second)
					report = s.play(of, func() {
						s.stormEnd = time.Now().Add(storm)
						kinds := []fault{pick(d, storyFaults...), pick(d, storyFaults...), pick(d, storyFaults...)}
						s.strikeUntilTheEnd(kinds, pick(d, time.Second, 4*time.Second))
					})
				})
				if report != "" {
					t.Error(report)
				}
			})
		}
	}
}
