package scheduler_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

func TestJobResumedAfterAYearGoesOnFromNow(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@fixed-rate 1h", 0)
		job.CatchUp, job.CatchUpWindow = scheduler.CatchUpAll, 1000*day
		a := w.start("a", job)
		w.must(w.Pause(w.Context(), "job"))
		a.stop()
		w.until("8760h30m")
		w.start("b", job)
		w.until("8760h40m")
		if status := w.status(); !status.Paused || status.Next != nil || status.Overdue {
			w.Errorf("after a failover the status is %+v", status)
		}
		w.must(w.Resume(w.Context(), "job"))
		w.until("8761h1m")
		w.want("0s on a", "8761h0m0s on b")
		w.wantCounts(counts{"succeeded": 2, "paused": 8760})
	})
}

func TestTriggerWaitsForALeaderRunsOnceAndLeavesTheMark(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("0 6 * * *", 5*time.Second)
		w.start("a", job).stop()
		mark := w.status().Mark
		w.until("1m")
		id, err := w.Trigger(w.Context(), "job")
		w.must(err)
		w.until("2m")
		b := w.start("b", job)
		w.start("c", job)
		result, err := w.Control.Wait(w.Context(), id)
		w.must(err)
		b.stop()
		w.until("3m")
		w.want("1m0s on b at 2m0s")
		if run := w.runs[0]; !run.Triggered || run.ID != id || result.Outcome != scheduler.Succeeded || !w.status().Mark.Equal(mark) {
			w.Errorf("the run is %+v, its result %+v, and the mark %v", run, result, w.status().Mark)
		}
	})
}

func TestTriggerObeysOverlapButNotAPause(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start("a", w.job("@fixed-rate 1h", time.Minute))
		w.must(w.Pause(w.Context(), "job"))
		for _, want := range []scheduler.Outcome{scheduler.Skipped, scheduler.Succeeded} {
			id, err := w.Trigger(w.Context(), "job")
			if want == scheduler.Succeeded {
				w.must(err)
			} else if !errors.Is(err, scheduler.ErrSkipped) {
				w.Errorf("a trigger during a run gives %v", err)
			}
			if result, err := w.Control.Wait(w.Context(), id); err != nil || result.Outcome != want {
				w.Errorf("got %+v, %v; want %s", result, err, want)
			}
			w.until("2m")
		}
	})
}

func TestRequestsThatCannotBeMetSayWhy(t *testing.T) {
	inWorld(t, func(w *world) {
		wantError := func(got, want error) {
			w.Helper()
			if !errors.Is(got, want) {
				w.Errorf("got %v, want %v", got, want)
			}
		}
		wantError(w.Pause(w.Context(), "job"), scheduler.ErrUnknownJob)
		w.start("a", w.job("-", 0)).stop()
		wantError(w.Resume(w.Context(), "other"), scheduler.ErrUnknownJob)
		_, err := w.Yield(w.Context())
		wantError(err, scheduler.ErrNoLeader)
		for range 100 {
			_, err = w.Trigger(w.Context(), "job")
			w.must(err)
		}
		_, err = w.Trigger(w.Context(), "job")
		wantError(err, scheduler.ErrRefused)
	})
}

func TestYieldThroughTheBackendEndsOneTerm(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start("a")
		b := w.start("b")
		asked, err := w.Yield(w.Context())
		w.must(err)
		w.until("1m")
		if asked.Leader != "a" || !b.candidate.IsLeader() || b.candidate.Context().Term() != 2 {
			w.Errorf("asked %+v, and b has the term %d", asked, b.candidate.Context().Term())
		}
	})
}

func TestJobIsOverdueWhenNobodyLeads(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start("a", w.job("@fixed-rate 1m", 0)).crash()
		for clock, want := range []bool{false, true} {
			w.until(fmt.Sprint(clock+1, "m"))
			if status, err := w.Status(w.Context()); err != nil || status.Jobs[0].Overdue != want || status.Roles[0].Leader != "" {
				w.Errorf("got %+v, %v; want no leader and overdue %t", status, err, want)
			}
		}
	})
}

func TestHistorySpansTermsAndABusyJobDoesNotPushOutARareOne(t *testing.T) {
	inWorld(t, func(w *world) {
		rare, busy := w.job("@fixed-rate 3m", 0), w.job("@fixed-rate 1s", 0)
		busy.Name = "busy"
		a := w.start("a", rare, busy)
		w.start("b", rare, busy)
		w.until("1m0.5s")
		a.stop()
		w.until("5m")
		history, err := w.History(w.Context())
		w.must(err)
		var got []string
		for _, r := range history.Results {
			if r.Job == "job" {
				got = append(got, fmt.Sprint(r.Tick.Sub(w.began), " ", r.Outcome, " on ", r.Identity, " in ", r.Term))
			}
		}
		for _, term := range history.Terms {
			got = append(got, fmt.Sprint("term ", term.Term, " from ", term.Start.Sub(w.began), " ended ", !term.End.IsZero()))
		}
		want := []string{"3m0s succeeded on b in 2", "0s succeeded on a in 1", "term 2 from 1m0.5s ended false", "term 1 from 0s ended true"}
		if !slices.Equal(got, want) || len(history.Results) > 103 {
			w.Errorf("got %q among %d results, want %q", got, len(history.Results), want)
		}
	})
}

func TestRewindPauseAndResumeInARowDoNotStopTheJob(t *testing.T) {
	for _, who := range []string{"leader", "no leader"} {
		t.Run(who, func(t *testing.T) {
			inWorld(t, func(w *world) {
				job := w.job("* * * * *", 0)
				a := w.start("a", job)
				a.SetSkew(day)
				w.until("2m")
				a.SetSkew(0)
				w.until("3m30s")
				if who == "no leader" {
					a.stop()
				}
				w.must(w.Rewind(w.Context(), "job"))
				time.Sleep(10 * time.Millisecond)
				w.must(w.Pause(w.Context(), "job"))
				time.Sleep(10 * time.Millisecond)
				w.must(w.Resume(w.Context(), "job"))
				before := len(w.runs)
				w.start("b", job)
				w.until("30m")
				a.stop()
				w.until("1h")
				if s := w.status(); len(w.runs) == before {
					w.Errorf("no tick ran: next %v, paused %t, overdue %t, mark in future %t", s.Next, s.Paused, s.Overdue, s.MarkInFuture)
				}
			})
		})
	}
}

func TestResumeFromASlowClockRunsNoTickOfThePause(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("* * * * *", 0)
		job.CatchUp, job.Overlap = scheduler.CatchUpNone, scheduler.OverlapQueue
		w.start("a", job)
		w.until("30s")
		w.must(w.Pause(w.Context(), "job"))
		w.until("1h30s")
		operator := w.Connect()
		operator.SetSkew(-5 * time.Minute)
		w.must(scheduler.NewControl(operator.Backend()).Resume(w.Context(), "job"))
		w.until("1h50s")
		w.want()
	})
}
