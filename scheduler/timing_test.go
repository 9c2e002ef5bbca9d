package scheduler_test

import (
	"testing"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func TestChangedScheduleDoesNotCatchUp(t *testing.T) {
	inWorld(t, func(w *world) {
		w.until("16h32m")
		a := w.start("a", w.job("33 16 * * *", 0))
		w.until("16h34m8s")
		changed := w.job("34 16 * * *", 0)
		w.must(a.Set(changed))
		w.until("16h40m")
		a.stop()
		w.until("40h33m")
		w.start("a", changed)
		w.until("40h35m")
		w.want("16h33m0s on a", "40h34m0s on a")
	})
}

func TestLongRateKeepsItsPhaseThroughDailyRestarts(t *testing.T) {
	inWorld(t, func(w *world) {
		for range 15 {
			w.start("a", w.job("@fixed-rate 7d", 0)).stop()
			time.Sleep(day)
		}
		w.want("0s on a", "168h0m0s on a", "336h0m0s on a")
	})
}

func TestReplicasStartedAtDifferentTimesShareOnePhase(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@every 10s", 0)
		a := w.start("a", job)
		w.until("3s")
		w.start("b", job)
		w.until("17s")
		a.stop()
		w.until("31s")
		w.want("10s on a", "20s on b", "30s on b")
	})
}

func TestFixedDelayCountsFromTheLastEndOnAnyReplica(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("-", 7*time.Second)
		job.Schedule = schedule.FixedDelay(time.Minute).WithInitialDelay(5 * time.Second)
		a := w.start("a", job)
		w.start("b", job)
		w.until("6s")
		a.stop()
		w.until("2m20s")
		w.want("5s on a", "1m12s on b", "2m19s on b")
	})
}

func TestFixedDelayGoesOnAfterACrashInMidRun(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@fixed-delay 1m", 30*time.Second)
		a := w.start("a", job)
		w.start("b", job)
		w.until("10s")
		a.crash()
		w.until("1m20s")
		w.want("0s on a", "1m10s on b")
	})
}

func TestDisabledJobGoesOnFromWhenItIsEnabled(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@fixed-rate 1m", 0)
		a := w.start("a", job)
		job.Disabled = true
		w.must(a.Set(job))
		w.until("3m30s")
		job.Disabled = false
		w.must(a.Set(job))
		w.until("4m2s")
		w.want("0s on a", "4m0s on a")
		w.wantCounts(counts{"succeeded": 2, "disabled": 3})
	})
}

func TestRemovedJobFinishesItsRunAndIsForgottenAfter30Days(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a", w.job("@fixed-rate 1m", 10*time.Second))
		a.Remove("job", "never there")
		w.until("3m")
		a.stop()
		w.want("0s on a")
		w.wantCounts(counts{"succeeded": 1})

		time.Sleep(31 * day)
		w.start("b").stop()
		if status, err := w.Status(w.Context()); err != nil || len(status.Jobs) > 0 {
			w.Errorf("the ledger has %v, %v", status.Jobs, err)
		}
	})
}

func TestChangeOfACustomScheduleCatchesUpOnTheTicksThatItHadMissed(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("-", 0)
		job.Schedule = schedule.Custom("v1", cron.Every(time.Minute))
		a := w.start("a", job)
		w.until("10s")
		a.SetCut(true)
		w.until("1h10s")
		job.Schedule = schedule.Custom("v2", cron.Every(time.Hour))
		w.must(a.Set(job))
		a.SetCut(false)
		w.until("1h55s")
		w.wantCounts(counts{"missed": 59, "succeeded": 1})
	})
}

func TestNewFixedRateJobGetsItsFirstTickInARollout(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@fixed-rate 24h", 0)
		job.CatchUp = scheduler.CatchUpNone
		other := w.job("@daily", 0)
		other.Name = "other"
		a := w.start("a", other)
		w.until("1m")
		w.start("b", other, job)
		w.until("1m5s")
		a.stop()
		w.until("1h")
		if len(w.runs) != 1 {
			w.Errorf("started %q, skipped %v", w.starts, w.status().Skips)
		}
	})
}
