package scheduler_test

import (
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler"
)

func TestOnlyTheLeaderRunsEachTick(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("* * * * *", 0)
		w.until("1s")
		w.start("a", job)
		w.start("b", job)
		w.until("2m1s")
		w.want("1m0s on a", "2m0s on a")
		want := scheduler.Run{Job: "job", Tick: w.began.Add(time.Minute).UTC(), ID: "job@2000-01-01T00:01:00Z", Attempt: 1, Term: 1, Identity: "a"}
		if w.runs[0] != want {
			w.Errorf("got %+v, want %+v", w.runs[0], want)
		}
	})
}

func TestTickBetweenTwoLeadersRunsOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("0 10 * * *", 0)
		w.until("9h59m")
		a := w.start("a", job)
		w.until("9h59m57s")
		a.stop()
		w.until("10h0m1s")
		w.start("b", job)
		w.start("a", job)
		w.until("10h5m")
		w.want("10h0m0s on b at 10h0m1s")
	})
}

func TestReplicaThatNeverLedRunsNothingAtShutdown(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start("a")
		b := w.start("b", w.job("@fixed-rate 1s", 0))
		w.until("5s")
		b.stop()
		w.want()
	})
}

func TestShutdownDrainsARunBeforeTheNextLeaderStartsOne(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@fixed-rate 5s", 8*time.Second)
		job.Overlap = scheduler.OverlapAllow
		a := w.start("a", job)
		w.start("b", job)
		w.until("1s")
		a.stop()
		w.want("0s on a", "5s on b at 8s")
		w.wantCounts(counts{"succeeded": 1})
	})
}

func TestCatchUp(t *testing.T) {
	for policy, want := range map[scheduler.CatchUp]struct {
		starts []string
		counts counts
	}{
		scheduler.CatchUpLatest: {[]string{"3m0s on b at 3m30s", "4m0s on b"}, counts{"succeeded": 3, "missed": 2}},
		scheduler.CatchUpNone:   {[]string{"4m0s on b"}, counts{"succeeded": 2, "missed": 3}},
		scheduler.CatchUpAll: { // the tick at 4m joins the backlog
			[]string{"1m0s on b at 3m30s", "2m0s on b at 3m41s", "3m0s on b at 3m52s", "4m0s on b at 4m3s"}, counts{"succeeded": 5},
		},
	} {
		t.Run(string(policy), func(t *testing.T) {
			inWorld(t, func(w *world) {
				job := w.job("@fixed-rate 1m", 11*time.Second)
				job.CatchUp = policy
				a := w.start("a", job)
				w.until("30s")
				a.stop()
				w.until("3m30s")
				w.start("b", job)
				w.until("4m30s")
				w.want(append([]string{"0s on a"}, want.starts...)...)
				w.wantCounts(want.counts)
			})
		})
	}
}

func TestYearOfMissedSecondsIsSkippedInOneStep(t *testing.T) {
	for _, expression := range []string{"* * * * * *", "@fixed-rate 1s"} {
		inWorld(t, func(w *world) {
			job := w.job(expression, 0)
			job.CatchUp, job.CatchUpWindow = scheduler.CatchUpAll, 2*time.Second
			w.until("0.5s")
			a := w.start("a", job)
			w.until("1.75s")
			a.stop()
			before := len(w.runs)
			time.Sleep(365 * day)
			w.start("b", job).stop()
			w.wantCounts(counts{"succeeded": int64(before) + 2, "catch-up-window": 365*86400 - 2})
			w.log.Want(w, 1, "tick skipped", "reason=catch-up-window", "count=31535998")
		})
	}
}

func TestRunCutOffByACrash(t *testing.T) {
	for policy, want := range map[scheduler.OnInterrupt][]string{
		scheduler.OnInterruptSkip:  {"0s on a"},
		scheduler.OnInterruptRerun: {"0s on a", "0s on b at 1s", "0s on c at 2s", "0s on d at 3s"},
	} {
		t.Run(string(policy), func(t *testing.T) {
			inWorld(t, func(w *world) {
				job := w.job("@fixed-rate 1h", time.Minute)
				job.OnInterrupt = policy
				for identity := range strings.FieldsSeq("a b c d e f") {
					r := w.start(identity, job)
					time.Sleep(time.Second)
					r.crash()
				}
				w.want(want...)
				w.wantCounts(counts{"interrupted": 1})
				if last := w.runs[len(w.runs)-1]; last.ID != w.runs[0].ID {
					w.Errorf("a rerun has the ID %s", last.ID)
				}
			})
		})
	}
}

func TestNothingStartsWithoutAConfirmedClaim(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a", w.job("@fixed-rate 1m", 0))
		w.until("59s")
		a.SetCut(true)
		w.until("1m30s")
		w.want("0s on a")
		a.SetCut(false)
		w.until("1m59s")
		if len(w.runs) != 2 || w.runs[1].Tick.Sub(w.began) != time.Minute || w.runs[1].Term != 2 {
			w.Errorf("started %q, want the missed tick in a new term", w.starts)
		}
	})
}

func TestMachineThatSleptAcrossATickConfirmsLeadershipFirst(t *testing.T) {
	inWorld(t, func(w *world) {
		w.until("1s")
		a := w.start("a", w.job("0 6 * * *", 0))
		w.until("10s")
		a.SetSkew(7 * time.Hour) // the monotonic clock stood still
		w.until("15s")
		if len(w.runs) != 1 || w.runs[0].Tick.Hour() != 6 || w.runs[0].Term != 2 {
			w.Errorf("got %+v, want the tick at 6:00 in a new term", w.runs)
		}
	})
}

func TestClockThatJumpsAheadAndBackRunsNoTickTwiceUntilRewound(t *testing.T) {
	inWorld(t, func(w *world) {
		w.until("15h0m1s")
		a := w.start("a", w.job("* * * * *", 0))
		w.until("15h0m2s")
		a.SetSkew(2 * time.Hour)
		w.until("15h0m30s")
		a.SetSkew(0)
		w.until("15h5m30s")
		if len(w.runs) != 1 || w.runs[0].Tick.Hour() != 17 || !w.status().MarkInFuture {
			w.Fatalf("started %q, with the status %+v", w.starts, w.status())
		}
		if len(w.log.Find("ERROR", "lies in the future", "resume --rewind")) == 0 {
			w.Error("the mark is not reported")
		}
		w.must(w.Rewind(w.Context(), "job"))
		w.until("15h6m30s")
		w.want(w.starts[0], "15h6m0s on a")
	})
}

func TestDamagedJobEntryRunsNothingAndIsKept(t *testing.T) {
	inWorld(t, func(w *world) {
		const entry = `"job":{"schedule":"@fixed-rate 1s","mark":"yesterday"}`
		record := backend.Unwrap(w.Backend()).Ledger
		_, err := record.Swap(w.Context(), backend.Missing, []byte(`{"format":1,"term":1,"released":true,"body":{"jobs":{`+entry+`}}}`))
		w.must(err)
		w.start("a", w.job("@fixed-rate 1s", 0))
		w.until("1m")
		w.want()
		w.log.Want(w, 1, "ERROR", "entry is damaged", "yesterday")
		if now, _ := record.Load(w.Context()); !strings.Contains(string(now.Value), entry) {
			w.Errorf("the ledger became %s", now.Value)
		}
	})
}

func TestRolloutKeepsAJobThatTheLeaderDoesNotKnow(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@fixed-rate 5m", 0)
		a := w.start("a", job)
		old := w.start("old")
		w.until("1s")
		a.stop()
		w.start("b", job)
		w.until("5m30s")
		w.log.Want(w, 1, "no leader knows this job")
		old.stop()
		w.want("0s on a", "5m0s on b at 5m30s")
	})
}
