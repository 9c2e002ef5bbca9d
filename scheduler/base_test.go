package scheduler_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
)

// These tests are about a ledger that has outgrown its head.

// meter adds up what replicas write.
type meter struct {
	mu     sync.Mutex
	writes []faulty.Request
}

// meter applies to the replicas that start from now on.
func (w *world) meter() *meter {
	m := new(meter)
	w.onRequest = func(r faulty.Request) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if r.Bytes > 0 && r.Err == nil {
			m.writes = append(m.writes, r)
		}
	}
	return m
}

// bytesIn returns what was sent in a time that begins at from.
func (m *meter) bytesIn(from time.Time, length time.Duration) (total int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.writes {
		if age := r.Sent.Sub(from); age >= 0 && age < length {
			total += r.Bytes
		}
	}
	return total
}

// beside returns "job", which is due each second, and n jobs that are not due at all.
func (w *world) beside(n int) []scheduler.Job {
	return append(w.manyJobs(n, "0 0 1 6 *"), w.job("* * * * * *", 0))
}

func (w *world) role() scheduler.RoleStatus {
	w.Helper()
	status, err := w.Status(w.Context())
	w.must(err)
	return status.Roles[0]
}

const withBase, headOnly = true, false

func (w *world) wantLedger(hasBase bool, jobs int) {
	w.Helper()
	status, err := w.Status(w.Context())
	w.must(err)
	l, _, err := ledger.Load(w.Context(), backend.Unwrap(w.Backend()))
	w.must(err)
	if l.Format != ledger.Format || l.HasBase != hasBase || len(status.Jobs) != jobs {
		w.Fatalf("the ledger has format %d, %d jobs and a base: %t; want %d jobs and %t", l.Format, len(status.Jobs), l.HasBase, jobs, hasBase)
	}
}

// wantEachSecond checks that "job" has run every tick so far, once.
func (w *world) wantEachSecond() {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	var ticks []time.Duration
	for _, run := range w.runs {
		if run.Job == "job" && !run.Triggered {
			ticks = append(ticks, run.Tick.Sub(w.began))
		}
	}
	slices.Sort(ticks)
	for i, tick := range ticks {
		if tick != time.Duration(i+1)*time.Second {
			w.Fatalf("start %d is of the tick at %v", i+1, tick)
		}
	}
	if due := int(time.Since(w.began) / time.Second); len(ticks) < due-2 {
		w.Fatalf("%d of %d ticks ran", len(ticks), due)
	}
}

func TestIdleJobsCostNoWrites(t *testing.T) {
	for _, idle := range []int{200, 2000} {
		withEachBase(t, func(w *world) {
			written := w.meter()
			w.start("a", w.beside(idle)...)
			w.until("3m")
			w.wantLedger(withBase, idle+1)
			w.wantEachSecond()
			if rate := written.bytesIn(w.began.Add(2*time.Minute), time.Minute) / 60; rate > 8<<10 {
				w.Errorf("beside %d idle jobs, one costs %d bytes a second", idle, rate)
			}
		})
	}
}

func TestAThousandSpreadJobsStayWithinTheBudgetInEachMinuteAndStartInTime(t *testing.T) {
	const budget = 100 << 10
	inWorld(t, func(w *world) {
		w.WriteBudget, w.replicaLog = budget, slog.New(slog.DiscardHandler)
		written, jobs := w.meter(), w.manyJobs(1000, "@fixed-rate 1m")
		var latest time.Duration
		for i := range jobs {
			jobs[i].Schedule = jobs[i].Schedule.WithInitialDelay(10*time.Second + time.Duration(i)*60*time.Millisecond)
			jobs[i].Func = func(_ context.Context, run scheduler.Run) error {
				w.note(run)
				w.mu.Lock()
				defer w.mu.Unlock()
				latest = max(latest, time.Since(run.Tick))
				return nil
			}
		}
		w.start("a", jobs...)
		w.until("2m10s")
		for second := range 70 {
			if total := written.bytesIn(w.began.Add(time.Duration(second)*time.Second), time.Minute); total > 60*budget {
				w.Errorf("the minute from second %d has %d bytes", second, total)
			}
		}
		if latest > time.Second || len(w.runs) < 1985 {
			w.Errorf("%d of 2000 ticks ran, up to %v late", len(w.runs), latest)
		}
	})
}

func TestHandoversKeepEveryEntryOfALargeLedger(t *testing.T) {
	withEachBase(t, func(w *world) {
		jobs := w.beside(300)
		jobs[300].CatchUp = scheduler.CatchUpAll
		a := w.start("a", jobs...)
		w.until("10.5s")
		w.must(w.Pause(w.Context(), jobs[7].Name))
		b := w.start("b", jobs...)
		w.until("60.5s")
		a.stop()
		w.start("c", jobs...)
		w.until("90.5s")
		b.crash()
		w.until("2m")
		w.wantLedger(withBase, 301)
		w.wantEachSecond()
		status, err := w.Status(w.Context())
		w.must(err)
		paused, err := status.Page(scheduler.StatusQuery{State: "paused"})
		w.must(err)
		if len(paused.Jobs) != 1 || paused.Jobs[0].Name != jobs[7].Name {
			w.Errorf("these are paused: %v", paused.Jobs)
		}
	})
}

// With no leader, an operator writes the job's entry into the head. The next leader has no
// change of its own for an idle job, and must move that entry all the same.
func TestPauseWithNoLeaderReachesTheBase(t *testing.T) {
	withEachBase(t, func(w *world) {
		jobs := w.beside(300)
		idle := jobs[7].Name
		a := w.start("a", jobs...)
		w.until("30.5s")
		a.stop()
		w.must(w.Pause(w.Context(), idle))
		w.start("b", jobs...)
		w.until("90.5s")
		w.wantLedger(withBase, len(jobs))
		status, err := w.JobStatus(w.Context(), idle)
		w.must(err)
		if !status.Paused {
			w.Errorf("the pause of %s is lost", idle)
		}
	})
}

// damageShard overwrites the first shard.
func (w *world) damageShard(i int) {
	shard := backend.Unwrap(w.Backend()).Shards[i]
	old, err := shard.Load(w.Context())
	w.must(err)
	_, err = shard.Swap(w.Context(), old.Version, []byte("{}"))
	w.must(err)
}

func TestLeaderWritesADamagedShardAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start("a", w.beside(150)...)
		w.until("1m")
		w.damageShard(0)
		w.until("5m10s")
		w.wantLedger(withBase, 151)
		w.wantEachSecond()
		w.log.Want(w, 1, "base is damaged")
	})
}

func TestRestoredLedgerWithABaseEndsTheTermAndStaysWhole(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.start("a", w.beside(150)...)
		w.until("10.5s")
		restore := w.BackUpLedger()
		w.until("2m0.5s")
		restore()
		w.until("3m")
		w.wantLedger(withBase, 151)
		if term := w.role().Term; term != 2 {
			w.Errorf("the term is %d", term)
		}
	})
}

func TestForgottenJobsStayForgotten(t *testing.T) {
	withEachBase(t, func(w *world) {
		jobs := w.beside(1300)
		a := w.start("a", jobs...)
		w.until("10.5s")
		if err := w.Forget(w.Context(), jobs[0].Name); !errors.Is(err, scheduler.ErrRefused) {
			w.Errorf("forgetting a job that is set: %v", err)
		}
		for _, job := range jobs[:1100] {
			a.Remove(job.Name)
		}
		w.must(w.Forget(w.Context(), jobs[0].Name))
		w.wantLedger(withBase, 1300)
		if n, err := w.ForgetUnknown(w.Context()); n != 1099 || err != nil {
			w.Errorf("forgot %d, %v", n, err)
		}
		a.crash()
		w.start("b", jobs[1100:]...)
		w.until("1m")
		w.wantLedger(withBase, 201)
	})
}

func TestRemovedJobExpiresWithinOneTerm(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start("a", w.job("-", 0)).stop()
		w.start("b").stop() // which finds the job removed
		w.until("719h50m")
		w.start("c")
		w.until("719h59m")
		w.wantLedger(headOnly, 1)
		w.until("720h2m")
		w.wantLedger(headOnly, 0)
	})
}

func TestTriggersOfARemovedJobBlockNoOther(t *testing.T) {
	inWorld(t, func(w *world) {
		removed := w.job("-", time.Hour)
		removed.Name, removed.Overlap = "removed", scheduler.OverlapQueue
		a := w.start("a", removed, w.job("-", 0))
		for i := range 101 { // one runs, and the rest wait
			_, err := w.Trigger(w.Context(), "removed")
			if err != nil {
				w.Fatalf("trigger %d: %v", i, err)
			}
		}
		a.Remove("removed")
		w.until("1m")
		_, err := w.Trigger(w.Context(), "job")
		w.must(err)
	})
}
