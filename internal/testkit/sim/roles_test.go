package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/check"
	"github.com/leadcron/leadcron/scheduler"
)

func TestSimulationOfSeveralRolesKeepsThePromisesAndEndsBalanced(t *testing.T) {
	var mu sync.Mutex
	reached := map[string]int{}
	t.Cleanup(func() { reviewServices(t, reached) })
	for seed := range fewerSeeds() {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			var s *service
			synctest.Test(t, func(*testing.T) { s = simulateService(seed) })
			for _, w := range s.roles {
				problems := w.complaints
				for _, v := range check.Check(withoutMover(w.history)) {
					problems = append(problems, v.String())
				}
				if len(problems) > 0 {
					t.Errorf("seed %d, role %s:\n%s\n\n%v", seed, w.server.Backend().Role(), strings.Join(problems, "\n"), w.history)
				}
			}
			if problems := s.checkMover(); len(problems) > 0 {
				t.Errorf("seed %d:\n%s", seed, strings.Join(problems, "\n"))
			}
			mu.Lock()
			defer mu.Unlock()
			reached["seeds"]++
			for _, w := range s.roles {
				for what, n := range w.counts {
					reached[what] += n
				}
			}
		})
	}
}

func reviewServices(t *testing.T, reached map[string]int) {
	for _, what := range slices.Sorted(maps.Keys(reached)) {
		t.Logf("%8d %s", reached[what], what)
	}
	if reached["seeds"] < 25 {
		return
	}
	for _, what := range []string{"moves for balance", "changes of the mover's role", "retries in the mover's next role", "fault: crash", "fault: freeze", "fault: rollout", "fault: yield"} {
		if reached[what] == 0 {
			t.Errorf("no seed reached %q", what)
		}
	}
}

// withoutMover leaves out the job that changes its role, since the checker follows one ledger.
func withoutMover(h check.History) check.History {
	h.Events = slices.DeleteFunc(slices.Clone(h.Events), func(e check.Event) bool {
		return e.Run.Job == mover || e.Result != nil && e.Result.Job == mover
	})
	for i, e := range h.Events {
		if e.Status != nil {
			status := *e.Status
			status.Jobs = slices.DeleteFunc(slices.Clone(status.Jobs), func(j scheduler.JobStatus) bool { return j.Name == mover })
			h.Events[i].Status = &status
		}
	}
	return h
}

// checkMover holds that job to P1, P2 and P9 across all roles.
func (s *service) checkMover() (problems []string) {
	type start struct {
		check.Event
		role string
	}
	var starts []start
	succeeded, leftToForeigner := map[string]bool{}, false
	for _, w := range s.roles {
		for _, e := range w.history.Events {
			if e.Kind == check.Started && e.Run.Job == mover {
				starts = append(starts, start{e, w.server.Backend().Role()})
			}
			if e.Kind == check.Ended && e.Run.Job == mover && !e.Failed {
				succeeded[e.Run.ID] = true
			}
			leftToForeigner = leftToForeigner || e.Kind == check.Foreign
		}
	}
	if len(starts) == 0 {
		return []string{"the mover never ran"}
	}
	slices.SortStableFunc(starts, func(a, b start) int { return cmp.Or(a.Run.Tick.Compare(b.Run.Tick), a.At.Compare(b.At)) })
	for i, next := range starts[1:] {
		previous := starts[i]
		if next.role != previous.role {
			s.roles[0].count("changes of the mover's role")
		}
		if next.role != previous.role && next.Run.Attempt > 1 {
			s.roles[0].count("retries in the mover's next role")
		}
		// A harsh fault may interrupt a tick before its start, or lose its result.
		mayRepeat := s.losesNothing && (!s.gentle || next.Run.Attempt == previous.Run.Attempt+1)
		mayLeaveOut := !s.gentle && (!s.losesNothing || leftToForeigner)
		switch gap := next.Run.Tick.Sub(previous.Run.Tick); {
		case gap > 0 && s.losesNothing && !succeeded[previous.Run.ID]:
			problems = append(problems, fmt.Sprintf("P9 across roles: %v in %s never succeeded", previous.Event, previous.role))
		case gap == 0 && mayRepeat:
		case gap == 0:
			problems = append(problems, fmt.Sprintf("P1 across roles: %v in %s, and %v in %s", previous.Event, previous.role, next.Event, next.role))
		case gap != moverPeriod && !mayLeaveOut:
			problems = append(problems, fmt.Sprintf("P2 across roles: %v in %s, and next %v in %s", previous.Event, previous.role, next.Event, next.role))
		}
	}
	if last := starts[len(starts)-1]; last.role != *s.moverRole.Load() || s.ended.Sub(last.Run.Tick) > moverPeriod+time.Second {
		problems = append(problems, fmt.Sprintf("the mover belongs in %s, and its last start is %v in %s", *s.moverRole.Load(), last.Event, last.role))
	}
	return problems
}
