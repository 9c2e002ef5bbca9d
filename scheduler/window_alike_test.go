package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file requires the same of jobs that rest as of jobs that are held.

func heldAndResting(t *testing.T, test func(w *world)) {
	for name, held := range map[string]int{"held": 100000, "resting": 10} {
		t.Run(name, func(t *testing.T) {
			withRows(t, func(w *world) {
				w.Window, w.Held, w.replicaLog = 40, held, slog.New(slog.DiscardHandler)
				test(w)
			})
		})
	}
}

func (w *world) named(name string) scheduler.Task { t := w.task(); t.Name = name; return t }

func (w *world) wantTotalsOfAllJobs() {
	w.Helper()
	all, err := w.Status(w.Context())
	w.must(err)
	want, err := all.Page(scheduler.StatusQuery{})
	w.must(err)
	got, err := w.StatusPage(w.Context(), scheduler.StatusQuery{})
	w.must(err)
	zero := func(_ string, n int) bool { return n == 0 }
	maps.DeleteFunc(got.Totals, zero)
	maps.DeleteFunc(want.Totals, zero)
	if !maps.Equal(got.Totals, want.Totals) {
		w.Errorf("at %v: totals %v, job by job %v", time.Since(w.began), got.Totals, want.Totals)
	}
}

func TestEndedPauseOutlastsManyLaterOnesWhileItsJobsAreUnread(t *testing.T) {
	heldAndResting(t, func(w *world) {
		w.tasks = []scheduler.Task{w.named("a"), w.named("b")}
		w.start("a")
		w.putOfTask("a", 30, schedule.MustParse("5 0 * * *"))
		w.until("1m")
		_, err := w.PauseAll(w.Context(), scheduler.PauseOptions{Until: w.began.Add(10 * time.Minute)})
		w.must(err)
		w.until("8m")
		_, err = w.PauseWhere(w.Context(), scheduler.Where{Task: "a"}, scheduler.PauseOptions{})
		w.must(err)
		w.until("11m")
		for range 32 {
			_, err = w.PauseWhere(w.Context(), scheduler.Where{Task: "b"}, scheduler.PauseOptions{Until: time.Now().Add(5 * time.Second)})
			w.must(err)
			time.Sleep(10 * time.Second)
		}
		w.until("20m")
		_, err = w.ResumeAll(w.Context())
		w.must(err)
		w.until("22m")
		w.wantRunsAt(5*time.Minute, 0)
	})
}

func TestJobsWithFailedWorkAreCountedAsOverdue(t *testing.T) {
	heldAndResting(t, func(w *world) {
		w.tasks = []scheduler.Task{{Name: "a", Delivery: scheduler.AtLeastOnce, Func: func(context.Context, scheduler.Run) error { return scheduler.Permanent(errors.New("no")) }}}
		a := w.start("a")
		w.putOfTask("a", 30, schedule.MustParse("*/5 * * * *"))
		w.until("7m")
		w.wantTotalsOfAllJobs()
		a.stop()
		w.until("14m")
		w.wantTotalsOfAllJobs()
	})
}

func TestJobThatGoesFromRunToRunIsNotOverdue(t *testing.T) {
	for _, how := range []string{"backfill", "overlap"} {
		t.Run(how, func(t *testing.T) {
			heldAndResting(t, func(w *world) {
				task := scheduler.Task{Name: "a", Func: w.job("* * * * *", 3*time.Second).Func}
				if how == "overlap" {
					task.Overlap = scheduler.OverlapAllow
				}
				w.tasks = []scheduler.Task{task}
				w.start("a")
				w.putOfTask("a", 30, schedule.MustParse("0 12 * * *"))
				w.until("1m")
				if how == "overlap" {
					w.must(w.Put(w.Context(), scheduler.Spec{Name: "busy", Task: "a", Schedule: schedule.MustParse("*/2 * * * * *")}))
				} else {
					_, err := w.Backfill(w.Context(), "a-of-customer-00003", w.began.Add(-300*day), w.began)
					w.must(err)
				}
				w.until("3m1s")
				w.wantTotalsOfAllJobs()
				w.until("9m1s")
				w.wantTotalsOfAllJobs()
			})
		})
	}
}

func TestPausesOfManyTasksThatEndTogetherAllHoldTheirTicks(t *testing.T) {
	heldAndResting(t, func(w *world) {
		for i := range 33 {
			w.tasks = append(w.tasks, scheduler.Task{Name: fmt.Sprint("t", i), MaxConcurrent: 1, Func: w.job("* * * * *", 5*time.Second).Func})
		}
		w.start("a")
		w.putOfTask("t0", 30, schedule.MustParse("5 0 * * *"))
		specs := make([]scheduler.Spec, 100)
		for i := range specs {
			specs[i] = scheduler.Spec{Name: fmt.Sprint("one-off-", i), Task: "t0", Schedule: schedule.At(w.began.Add(4 * time.Minute))}
		}
		w.putAll(specs, w.Control)
		w.until("1m")
		for _, task := range w.tasks {
			_, err := w.PauseWhere(w.Context(), scheduler.Where{Task: task.Name}, scheduler.PauseOptions{})
			w.must(err)
		}
		w.until("10m10s")
		_, err := w.ResumeAll(w.Context())
		w.must(err)
		w.until("25m")
		w.wantRunsAt(5*time.Minute, 0)
	})
}
