package scheduler_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
)

const costlyDrain = "give its job a role of its own"

// longAndFrequent returns a job that is always in the middle of a long run, and one that is due each second.
func (w *world) longAndFrequent() []scheduler.Job {
	long, frequent := w.job("* * * * * *", time.Hour), w.job("* * * * * *", 0)
	long.Name, frequent.Name = "long", "frequent"
	return []scheduler.Job{long, frequent}
}

func (w *world) leaderAndTerm() string {
	w.Helper()
	role, err := w.Role(w.Context())
	w.must(err)
	return fmt.Sprint(role.Leader, " in term ", role.Term)
}

func TestRoleMovesOnceInARollout(t *testing.T) {
	for leaderGoes := range 5 {
		t.Run(fmt.Sprint("the leader is replaced after ", leaderGoes, " others"), func(t *testing.T) {
			inWorld(t, func(w *world) {
				var old []*replica
				for i := range 5 {
					old = append(old, w.start(fmt.Sprint("old-", i), w.longAndFrequent()...))
				}
				w.until("1m")
				// A new replica is further from the backend, and would lose every race.
				w.fate = func() faulty.Fate { return faulty.Fate{There: 10 * time.Millisecond} }
				for i, r := range slices.Insert(slices.Clone(old[1:]), leaderGoes, old[0]) {
					w.start(fmt.Sprint("new-", i), w.longAndFrequent()...)
					time.Sleep(3 * time.Second)
					r.stop()
					time.Sleep(3 * time.Second)
				}
				if got, want := w.leaderAndTerm(), fmt.Sprint("new-", leaderGoes, " in term 2"); got != want {
					w.Errorf("the leader is %s, want %s", got, want)
				}
			})
		})
	}
}

func TestSuccessorThatIsGoneCostsNoTick(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("* * * * * *", 0)
		job.CatchUp = scheduler.CatchUpNone
		a := w.start("a", job)
		w.start("b", job)
		w.start("gone", job).stop()
		w.until("1.9s")
		a.stop()
		w.until("3s")
		w.want("1s on a", "2s on b at 2.15s", "3s on b")
	})
}

func TestNobodyWaitsForAReplicaThatJoinedLongAgo(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a")
		w.start("b")
		w.start("gone").stop()
		w.until("1h")
		a.stop()
		if got := w.leaderAndTerm(); got != "b in term 2" {
			w.Errorf("the leader is %s, want b at once", got)
		}
	})
}

func TestDrainThatCostsTicksNamesItsRun(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a", w.longAndFrequent()...)
		w.until("1m")
		a.stop()
		w.log.Want(w, 1, costlyDrain, "run=long@2000-01-01T00:00:01Z", "waited=10s", "jobs_held_up=1")
	})
}

func TestDrainThatHoldsUpNoOtherJobIsQuiet(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a", w.longAndFrequent()[0], w.job("@hourly", 0))
		w.until("1m")
		a.stop()
		w.log.Want(w, 0, costlyDrain)
	})
}
