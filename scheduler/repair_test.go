package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func (w *world) at(clock string) time.Time {
	d, err := time.ParseDuration(clock)
	w.must(err)
	return w.began.Add(d)
}

func (w *world) backfill(job, from, to string) scheduler.BackfillStatus {
	w.Helper()
	b, err := w.Backfill(w.Context(), job, w.at(from), w.at(to))
	w.must(err)
	return b
}

func (w *world) wantRefusal(err error, cause string) {
	w.Helper()
	if !errors.Is(err, scheduler.ErrRefused) && !errors.Is(err, scheduler.ErrBadRequest) || !strings.Contains(err.Error(), cause) {
		w.Errorf("got %v, want a refusal with %q", err, cause)
	}
}

// ticksRun returns the ticks of the runs that have started, with a mark on triggered ones.
func (w *world) ticksRun() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var ticks []string
	for _, run := range w.runs {
		ticks = append(ticks, fmt.Sprint(run.Tick.Sub(w.began), map[bool]string{true: "*"}[run.Triggered]))
	}
	return strings.Join(ticks, " ")
}

func (w *world) wantTicks(want string) {
	w.Helper()
	if got := w.ticksRun(); got != want {
		w.Errorf("the ticks were %s, want %s", got, want)
	}
}

func TestTriggerRunsAPassedTickWithAnIDOfItsOwn(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.start("a", w.job("@hourly", 0))
		w.until("90m")
		options := scheduler.TriggerOptions{Tick: w.at("1h"), Key: "k"}
		id, err := w.TriggerWith(w.Context(), "job", options)
		w.must(err)
		again, err := w.TriggerWith(w.Context(), "job", options)
		w.must(err)
		result, err := w.Control.Wait(w.Context(), id)
		w.must(err)
		w.wantTicks("1h0m0s 1h0m0s*")
		if again != id || id != w.runs[1].ID || id == w.runs[0].ID || !result.Tick.Equal(options.Tick) {
			t.Errorf("the IDs are %s and %s, the runs %v, and the result %+v", id, again, w.runs, result)
		}
		w.wantCounts(counts{"succeeded": 1})

		for tick, cause := range map[string]string{"30m": "the first after that is 2000-01-01T01:00:00Z", "2h": "has yet to come"} {
			_, err = w.TriggerWith(w.Context(), "job", scheduler.TriggerOptions{Tick: w.at(tick)})
			w.wantRefusal(err, cause)
		}
	})
}

func TestBackfillRunsEachTickInOrderThroughADeployAndLeavesTheMark(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.SmallLedger = 1
		job := w.job("@daily", 5*time.Second)
		a := w.start("a", job)
		w.start("b", job)
		w.until("1h")
		mark := w.status().Mark
		b := w.backfill("job", "-96h", "100h")
		w.until("1h0m7s")
		if going := w.status().Backfill; b.Total != 5 || going.Done != 1 || going.Ended {
			t.Errorf("it began as %+v, and is %+v", b, going)
		}
		_, err := w.Backfill(w.Context(), "job", w.at("-96h"), w.at("0s"))
		w.wantRefusal(err, b.ID)
		a.stop()
		w.until("2h")
		w.wantTicks("-96h0m0s* -72h0m0s* -48h0m0s* -24h0m0s* 0s*")
		b.Done, b.Ended = 5, true
		if status := w.status(); *status.Backfill != b || !status.Mark.Equal(mark) || len(status.Counts) > 0 || w.runs[4].Identity != "b" {
			t.Errorf("the status is %+v with %+v", status, status.Backfill)
		}
		w.until("26h")
		if ended := w.status().Backfill; ended != nil {
			t.Errorf("after a day there is %+v", ended)
		}
	})
}

func TestLiveTicksStayOnTimeBesideABackfill(t *testing.T) {
	for _, overlap := range []scheduler.Overlap{scheduler.OverlapSkip, scheduler.OverlapQueue, scheduler.OverlapReplace, scheduler.OverlapAllow} {
		inWorld(t, func(w *world) {
			job := w.job("* * * * *", 13*time.Second)
			job.Overlap = overlap
			w.start("a", job)
			w.backfill("job", "-20m", "-1m")
			w.until("10m30s")
			onTime := slices.DeleteFunc(slices.Clone(w.starts), func(start string) bool { return strings.Contains(start, " at ") })
			if b := w.status().Backfill; len(onTime) != 10 || b.Done != 20 || b.Failed > 0 {
				t.Errorf("%s: %+v started as %q", overlap, b, w.starts)
			}
		})
	}
}

func TestBackfillThatNeverFitsDelaysALiveTickButLosesNone(t *testing.T) {
	for _, overlap := range []scheduler.Overlap{scheduler.OverlapSkip, scheduler.OverlapReplace} {
		inWorld(t, func(w *world) {
			job := w.job("* * * * *", 35*time.Second)
			job.Overlap = overlap
			w.start("a", job)
			w.backfill("job", "-3m", "-1m")
			w.until("10m50s")
			w.wantCounts(counts{"succeeded": 10})
			if b := w.status().Backfill; b.Done != 3 || b.Failed > 0 {
				t.Errorf("%s: %+v started as %q", overlap, b, w.starts)
			}
		})
	}
}

func TestBackfillObeysGroupCalendarAndPauseAndIsFollowed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.groups = map[string]int{"one": 1}
		holiday, err := schedule.ParseDates("1999-12-30")
		w.must(err)
		export, other := w.export(), w.job("1 0 1 1 *", time.Hour)
		export.Schedule, export.Group, export.Except = schedule.MustParse("@daily"), "one", []*schedule.Calendar{holiday}
		other.Name, other.Group = "other", "one"
		w.start("a", export, other, w.jobAfterExport(time.Minute))
		w.until("2m")
		if b := w.backfill("export", "-72h", "-1h"); b.Total != 2 {
			t.Errorf("it is %+v", b)
		}
		w.until("1h")
		w.must(w.Pause(w.Context(), "export"))
		w.until("2h")
		w.wantTicks("1m0s")
		w.must(w.Resume(w.Context(), "export"))
		w.until("3h")
		w.wantTicks("1m0s -72h0m0s* -24h0m0s*")
	})
}

func TestLongBackfillWaitsForASlowFollower(t *testing.T) {
	inWorld(t, func(w *world) {
		export := w.export()
		export.Schedule = schedule.MustParse("@daily")
		w.start("a", export, w.jobAfterExport(10*time.Second))
		w.backfill("export", "-7200h", "-1h")
		w.until("2h")
		if len(w.runs) != 300 {
			t.Errorf("%d runs have followed", len(w.runs))
		}
	})
}

func TestBackfillOfAFixedRateKeepsItsPhaseAndWaitsForALeader(t *testing.T) {
	inWorld(t, func(w *world) {
		w.until("7m")
		job := w.job("@fixed-rate 1h", 0)
		a := w.start("a", job)
		w.until("10m")
		a.stop()
		w.backfill("job", "-2h", "0s")
		w.start("b", job)
		w.until("20m")
		w.wantTicks("7m0s -1h53m0s* -53m0s*")
	})
}

func TestBackfillThatWasAcceptedWithNoLeaderShowsWhyNothingRan(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@hourly", 0)
		job.NotBefore = time.Now() // which only a leader knows
		a := w.start("a", job)
		w.until("10m")
		a.stop()
		w.backfill("job", "-3h", "-1h")
		w.start("b", job)
		w.until("20m")
		if b := w.status().Backfill; b == nil || !b.Ended || b.Total != 0 || !strings.Contains(b.Stopped, "has had no tick") {
			t.Errorf("it is %+v", b)
		}
	})
}

func TestBackfillKeepsItsTicksWhenTheScheduleChanges(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a", w.job("@daily", time.Minute))
		w.backfill("job", "-96h", "-1h")
		w.until("30s")
		w.must(a.Set(w.job("0 5 * * *", time.Minute)))
		w.until("1h")
		if b := w.status().Backfill; !b.Ended || b.Done != 4 || !w.runs[3].Tick.Equal(w.at("-24h")) {
			t.Errorf("it is %+v", b)
		}
	})
}

func TestBackfillRefusesWhatMakesNoSense(t *testing.T) {
	inWorld(t, func(w *world) {
		delayed := w.job("@fixed-delay 1h", 0)
		delayed.Name = "delayed"
		w.start("a", w.export(), w.jobAfterExport(0), delayed)
		for _, tt := range []struct{ job, from, to, cause string }{
			{"export", "-8760h", "0s", "over 10000 ticks"},
			{"export", "-1h", "-2h", "ends before it begins"},
			{"export", "1h", "2h", "has had no tick"},
			{"export", "-300000h", "0s", "1970"},
			{"job", "-1h", "0s", `backfill that job`},
			{"delayed", "-1h", "0s", "no regular ticks"},
		} {
			_, err := w.Backfill(w.Context(), tt.job, w.at(tt.from), w.at(tt.to))
			w.wantRefusal(err, tt.cause)
		}
	})
}

func TestCancelledRunIsNotRetriedAndNotifiesNobody(t *testing.T) {
	withEachBase(t, func(w *world) {
		inbox := w.newInbox(nil)
		job, other := w.job("1 * * * *", day), w.job("1 0 * * *", 2*time.Hour)
		job.Retries, job.OnInterrupt, job.OnFailure = 3, scheduler.OnInterruptRerun, "tell"
		other.Name = "other"
		w.start("a", job, other)
		w.until("10m")
		found, err := w.Cancel(w.Context(), "job", "")
		w.must(err)
		w.until("30m")
		w.wantCounts(counts{"cancelled": 1})
		inbox.want()
		if found.Runs != 1 || len(w.runs) != 2 || len(w.statusOf("other").Running) != 1 {
			t.Errorf("it found %+v, and the runs were %v", found, w.runs)
		}
		_, err = w.Cancel(w.Context(), "job", "")
		w.wantRefusal(err, "no run, trigger or backfill")
		_, err = w.Cancel(w.Context(), "job", w.statusOf("other").Running[0].ID)
		w.wantRefusal(err, "not the ID of a run of")
	})
}

func TestCancelByIDLeavesTheRest(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@daily", time.Hour)
		job.Overlap = scheduler.OverlapQueue
		w.start("a", job)
		b := w.backfill("job", "-96h", "-1h")
		w.until("1s") // so that the trigger waits for the backfill's first run
		waiting, err := w.Trigger(w.Context(), "job")
		w.must(err)
		cancel := func(id string) {
			_, err := w.Cancel(w.Context(), "job", id)
			w.must(err)
			time.Sleep(time.Minute)
		}
		cancel(waiting)
		if result, err := w.Control.Wait(w.Context(), waiting); err != nil || result.Outcome != scheduler.Cancelled {
			t.Errorf("the trigger has %+v, %v", result, err)
		}
		cancel(w.status().Running[0].ID)
		cancel(b.ID)
		w.until("5h")
		w.wantTicks("-96h0m0s* -72h0m0s*")
		if b := w.status().Backfill; !b.Ended || b.Done != 2 || b.Failed != 2 || b.Stopped == "" {
			t.Errorf("it is %+v", b)
		}
	})
}

func TestCancelEndsARetrysWaitAndADrain(t *testing.T) {
	inWorld(t, func(w *world) {
		failing, hanging := w.job("1 0 * * *", 0), w.job("1 0 * * *", day)
		failing.Retries, failing.RetryBackoff = 1, 5*time.Minute
		failing.Func = func(context.Context, scheduler.Run) error { return errors.New("disk full") }
		hanging.Name, hanging.OnInterrupt = "hanging", scheduler.OnInterruptRerun
		a := w.start("a", failing, hanging)
		w.start("b", failing, hanging)
		w.until("2m")
		_, err := w.Cancel(w.Context(), "job", "")
		w.must(err)
		w.until("3m")
		w.wantCounts(counts{"cancelled": 1})

		a.cancel()
		w.until("3m1s")
		_, err = w.Cancel(w.Context(), "hanging", "")
		w.must(err)
		w.until("3m2s")
		if role, _ := w.Role(w.Context()); role.Leader != "b" || w.statusOf("hanging").Counts[scheduler.Cancelled] != 1 {
			t.Errorf("%s leads, and the job is %+v", role.Leader, w.statusOf("hanging"))
		}
	})
}

func TestPauseEndsByItselfAlsoUnderTheNextLeader(t *testing.T) {
	withEachBase(t, func(w *world) {
		job := w.job("@hourly", 0)
		a := w.start("a", job)
		w.start("b", job)
		w.must(w.PauseWith(w.Context(), "job", scheduler.PauseOptions{Until: w.at("3h"), Reason: "upgrade"}))
		w.until("90m")
		a.crash()
		if status := w.status(); !status.PausedUntil.Equal(w.at("3h")) || status.PauseReason != "upgrade" {
			t.Errorf("the status is %+v", status)
		}
		w.until("4h30m")
		w.want("3h0m0s on b", "4h0m0s on b")
		w.wantCounts(counts{"succeeded": 2, "paused": 2})
		w.wantRefusal(w.PauseWith(w.Context(), "job", scheduler.PauseOptions{Until: w.at("1h")}), "has passed")
		w.wantRefusal(w.PauseWith(w.Context(), "job", scheduler.PauseOptions{Reason: strings.Repeat("x", 201)}), "200 bytes")
	})
}

func TestPauseOfAllLeavesAnEarlierPauseAsItIs(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		a := w.start("a", w.job("@hourly", 0))
		w.putAll(dueTogether(300), a.control)
		w.must(w.Pause(w.Context(), "job"))
		paused, err := w.PauseAll(w.Context(), scheduler.PauseOptions{Until: w.at("7h")})
		w.must(err)
		w.until("8h")
		resumed, err := w.ResumeAll(w.Context())
		w.must(err)
		w.want()
		if paused != 300 || resumed != 1 {
			t.Errorf("it paused %d and resumed %d", paused, resumed)
		}
	})
}
