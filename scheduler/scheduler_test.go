package scheduler_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func TestSetNamesEveryFaultAndChangesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		a, good := w.start("a"), w.job("@daily", 0)
		err := a.Set(good, good, scheduler.Job{Name: "bad", Overlap: "often", Retries: -1}, scheduler.Job{Name: "two\nlines"})
		for _, cause := range []string{`"job" is given twice`, `job "bad": Overlap "often"`, "Retries -1", "no function", "schedule", `two\nlines`} {
			if err == nil || !strings.Contains(err.Error(), cause) {
				w.Errorf("got %v, want %q", err, cause)
			}
		}
		if len(a.Jobs()) > 0 {
			w.Error("a job was set")
		}
	})
}

func (w *world) manyJobs(n int, expression string) []scheduler.Job {
	jobs := make([]scheduler.Job, n)
	for i := range jobs {
		jobs[i] = w.job(expression, 0)
		jobs[i].Name = fmt.Sprint("job", i)
	}
	return jobs
}

func TestJobsAboveTheBackendsLimitAreRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		if err := w.start("a").Set(w.manyJobs(10_001, "-")...); err == nil || !strings.Contains(err.Error(), "limit of 10000") {
			w.Errorf("got %v", err)
		}
	})
}

func TestTicksDueTogetherShareAWriteAndNoTickMeansNone(t *testing.T) {
	inWorld(t, func(w *world) {
		var writes atomic.Int64
		w.OnLedger = func() { writes.Add(1) }
		w.until("1s")
		w.start("a", w.manyJobs(200, "0-9 1 * * * *")...)
		w.until("59s")
		writes.Store(0)
		w.until("10m")
		if len(w.runs) != 2000 || writes.Load() > 20 {
			w.Errorf("%d runs took %d writes, want at most two for each of 10 seconds", len(w.runs), writes.Load())
		}
	})
}

func TestPanicInACustomScheduleOrInOnResultStopsNoOtherJob(t *testing.T) {
	inWorld(t, func(w *world) {
		s, err := scheduler.New(scheduler.Config{Identity: "a", Log: w.log.Logger, OnResult: func(scheduler.Result) { panic("boom") }})
		w.must(err)
		good, bad := w.job("@fixed-rate 1m", 0), w.job("-", 0)
		bad.Name, bad.Schedule = "bad", schedule.Custom("v1", panicky{})
		good.EveryReplica, bad.EveryReplica = true, true
		w.must(s.Set(good, bad))
		ctx, cancel := context.WithTimeout(w.Context(), 90*time.Second)
		defer cancel()
		w.must(s.Run(ctx))
		w.want("0s on a", "1m0s on a")
		w.log.Want(w, 2, "OnResult panicked")
	})
}

type panicky struct{}

func (panicky) Next(time.Time) time.Time { panic("boom") }

func TestWrappedCronJobRunsOnlyOnTheLeaderAndHoldsTheLock(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.start("a"), w.start("b")
		var ran []string
		run := func(identity string, r *replica) {
			scheduler.LeaderOnly(r.candidate)(cron.FuncJob(func() {
				ran = append(ran, identity)
				r.cancel()
				if time.Sleep(5 * time.Second); b.candidate.IsLeader() {
					w.Error("b leads while the job runs")
				}
			})).Run()
		}
		run("b", b)
		run("a", a)
		if w.until("6s"); fmt.Sprint(ran) != "[a]" || !b.candidate.IsLeader() {
			w.Errorf("ran on %v, and b leads: %t", ran, b.candidate.IsLeader())
		}
	})
}
