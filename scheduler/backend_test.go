package scheduler_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
)

// These tests are about a backend that is slow, refuses writes, or loses them.

func TestTickRunsOnceWhenAnUnacknowledgedClaimIsLostInAFailover(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("* * * * *", 0)
		a := w.start("a", job)
		w.start("b", job)
		w.until("59s")
		w.StallLedger(true)
		w.until("1m8s")
		a.crash()
		w.RollBackLedger()
		w.StallLedger(false)
		w.until("1m59s")
		if len(w.runs) != 1 || w.runs[0].Identity != "b" {
			w.Errorf("started %q, want one start on b", w.starts)
		}
	})
}

func TestLeaderThatCannotWriteTheLedgerStepsDownForAHealthyOne(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("* * * * *", 0)
		a, b := w.start("a", job), w.start("b", job)
		w.until("30s")
		a.SetLedgerRefused(true)
		w.until("1m10s")
		if a.candidate.IsLeader() {
			w.Error("a leads, though it has not been able to write for renew-deadline")
		}
		w.until("1h")
		if !b.candidate.IsLeader() || b.candidate.Context().Term() != 2 {
			w.Errorf("b leads: %t, in term %d", b.candidate.IsLeader(), b.candidate.Context().Term())
		}
		w.wantCounts(counts{"succeeded": 59})
		w.log.Want(w, 1, "leadership revoked", "the ledger could not be written")
	})
}

func TestReplicaThatCannotFenceTheLedgerLeavesTheLockToAHealthyOne(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("* * * * *", 0)
		a := w.start("a", job)
		w.until("30s")
		a.SetLedgerRefused(true)
		w.until("5m")
		b := w.start("b", job)
		w.until("6m")
		if !b.candidate.IsLeader() {
			w.Error("b does not lead")
		}
	})
}

func TestCatchUpIsAppliedAgainToAClaimThatAnOutageHeldUp(t *testing.T) {
	for _, c := range []struct {
		catchUp scheduler.CatchUp
		window  time.Duration
		want    counts
	}{
		{scheduler.CatchUpNone, 2 * time.Second, counts{"catch-up-window": 1}},
		{scheduler.CatchUpNone, 0, counts{"missed": 1}},
		{scheduler.CatchUpAll, 2 * time.Second, counts{"catch-up-window": 1}},
		{scheduler.CatchUpAll, 0, counts{"succeeded": 1}},
		{scheduler.CatchUpLatest, 0, counts{"succeeded": 1}},
	} {
		// The first outage ends within the term. In the others the claim is lost, or lands unanswered.
		for _, outage := range []string{"5s refused", "59m refused", "59m stalled"} {
			t.Run(fmt.Sprint(c.catchUp, c.window, outage), func(t *testing.T) {
				inWorld(t, func(w *world) {
					job := w.job("@hourly", 0)
					job.CatchUp, job.CatchUpWindow = c.catchUp, c.window
					a := w.start("a", job)
					length, kind, _ := strings.Cut(outage, " ")
					w.until("59m59s")
					a.SetLedgerRefused(kind == "refused")
					w.StallLedger(kind == "stalled")
					w.until("1h" + length)
					a.SetLedgerRefused(false)
					w.StallLedger(false)
					w.until("1h59m59s")
					w.wantCounts(c.want)
					if int64(len(w.runs)) != c.want["succeeded"] {
						w.Errorf("started %q", w.starts)
					}
				})
			})
		}
	}
}

func TestSlowBackendThatWorksCostsNoTick(t *testing.T) {
	for _, roundTrip := range []time.Duration{100 * time.Millisecond, 500 * time.Millisecond, 900 * time.Millisecond} {
		inWorld(t, func(w *world) {
			jobs := w.manyJobs(5, "@fixed-rate 1s")
			for i := range jobs {
				jobs[i].CatchUp = scheduler.CatchUpNone
				jobs[i].Schedule = jobs[i].Schedule.WithInitialDelay(time.Duration(i+1) * 190 * time.Millisecond)
			}
			w.start("a", jobs...).SetLedgerDelay(roundTrip)
			w.until("2m")
			if skipped := w.log.Find("tick skipped"); len(skipped) > 0 || len(w.runs) < 5*118 {
				w.Errorf("at a round trip of %v, %d ticks ran, and these were skipped: %q", roundTrip, len(w.runs), skipped)
			}
		})
	}
}

func TestWritesStayWithinTheBudgetAndCostNoTick(t *testing.T) {
	const budget, minutes = 4 << 10, 10
	for name, change := range map[string]func(*scheduler.Job){
		"ticks spread out": func(j *scheduler.Job) { j.Jitter, j.CatchUp = time.Minute, scheduler.CatchUpNone },
		"a backlog":        func(j *scheduler.Job) { j.CatchUp = scheduler.CatchUpAll },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.WriteBudget = budget
				jobs := w.manyJobs(200, "* * * * *")
				for i := range jobs {
					change(&jobs[i])
				}
				w.start("a", jobs...).stop()
				if jobs[0].CatchUp == scheduler.CatchUpAll {
					w.until("2h")
				}
				var (
					mu      sync.Mutex
					written int
				)
				w.onRequest = func(r faulty.Request) {
					mu.Lock()
					defer mu.Unlock()
					written += r.Bytes
				}
				w.start("b", jobs...)
				time.Sleep(minutes * time.Minute)
				mu.Lock()
				defer mu.Unlock()
				if perSecond := written / (minutes * 60); perSecond > budget || perSecond == 0 {
					w.Errorf("%d bytes a second were written, with a budget of %d", perSecond, budget)
				}
				w.log.Want(w, 0, "tick skipped", "reason=missed")
				w.mu.Lock()
				defer w.mu.Unlock()
				if due := int(time.Since(w.began) / time.Minute); len(w.runs) < 200*(due-2) {
					w.Errorf("only %d ticks ran", len(w.runs))
				}
			})
		})
	}
}

func TestJobSetDuringAFailoverCatchesUpFromThen(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.start("a"), w.start("b")
		w.until("50s")
		a.SetCut(true)
		w.until("59s")
		w.must(b.Set(w.job("1 0 * * *", 0)))
		w.until("2m")
		if len(w.runs) != 1 || !w.runs[0].Tick.Equal(w.began.Add(time.Minute)) {
			w.Errorf("started %q, want the tick of 1m", w.starts)
		}
	})
}

func TestNewLedgerDoesNotCatchUpOnWhatTheLostOneKnew(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("* * * * *", 0)
		job.CatchUp = scheduler.CatchUpAll
		a := w.start("a", job)
		w.start("b", job)
		w.until("2m10s")
		a.SetCut(true)
		w.DeleteLedger()
		w.until("3m1s")
		w.want("1m0s on a", "2m0s on a", "3m0s on b")
	})
}

func TestTermThatIsPastItsDeadlineWhenAWriteGivesUpIsLost(t *testing.T) {
	inWorld(t, func(w *world) {
		w.until("300ms") // so that no renewal falls on the write's deadline
		a := w.start("a", w.job("* * * * *", 0))
		w.until("30s")
		w.StallLedger(true)
		w.until("1m9.999s")
		a.SetSkew(time.Minute) // as after a suspend
		w.until("1m10s")
		w.log.Want(w, 1, "leadership revoked", "leadership was lost")
		w.StallLedger(false)
	})
}

func TestTickThatAnOutageHeldUpIsMissedThoughAnotherQueuedBehindIt(t *testing.T) {
	inWorld(t, func(w *world) {
		first, second := w.job("59 0 0 * * *", 0), w.job("0,1 1 0 * * *", 0)
		first.Name, second.CatchUp, second.Overlap = "first", scheduler.CatchUpNone, scheduler.OverlapQueue
		a := w.start("a", first, second)
		w.until("58s")
		a.SetLedgerDelay(2500 * time.Millisecond) // so that both ticks are planned in one go
		w.until("1m1s")
		a.SetLedgerDelay(0)
		a.SetLedgerRefused(true)
		w.until("1m6s")
		a.SetLedgerRefused(false)
		w.until("2m")
		w.wantCounts(counts{"missed": 2})
	})
}
