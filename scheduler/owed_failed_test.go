package scheduler_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// invoices returns an at-least-once job named "job" that calls the service each minute.
func (s *service) invoices() scheduler.Job {
	return scheduler.Job{Name: "job", Schedule: schedule.MustParse("* * * * *"), Func: s.serve, Delivery: scheduler.AtLeastOnce}
}

func (w *world) wantRetried(where scheduler.Where, runs int) {
	w.Helper()
	if n, err := w.Retry(w.Context(), where); err != nil || n != runs {
		w.Errorf("%d runs were retried, want %d; the error is %v", n, runs, err)
	}
}

func TestAtLeastOnceRunsEveryTickInOrderThroughAPauseAnOutageAndCrashes(t *testing.T) {
	withEachBase(t, func(w *world) {
		s := &service{takes: 15 * time.Second}
		a := w.start("a", s.invoices())
		w.until("1m30s")
		w.must(w.Pause(w.Context(), "job"))
		w.until("4m30s")
		w.must(w.Resume(w.Context(), "job"))
		w.until("5m1s")
		for range 6 { // more than the default of max-reruns
			a.crash()
			a = w.start("a", s.invoices())
			time.Sleep(time.Second)
		}
		a.stop()
		w.until("25h0m10s")
		s.takes = 0
		w.start("b", s.invoices())
		w.until("25h3m30s")

		const ticks = 25*60 + 3
		s.wantSucceeded(w, ticks)
		w.wantCounts(counts{"succeeded": ticks})
		var before time.Time
		for tick := w.at("1m"); tick.Before(time.Now()); tick = tick.Add(time.Minute) {
			calls := s.calls["job@"+tick.UTC().Format(time.RFC3339)]
			if len(calls) == 0 || calls[0].at.Before(before) {
				w.Fatalf("the tick %v has not run, or began before the one ahead of it", tick)
			}
			before = calls[len(calls)-1].at
		}
	})
}

func TestFailedTicksAreKeptAsOneStretchAndRetriedWithTheirIDs(t *testing.T) {
	withEachBase(t, func(w *world) {
		s := &service{downUntil: w.at("5m30s")}
		w.start("a", s.invoices())
		w.until("6m30s")
		failed := w.status().Failed
		if len(failed) != 1 || failed[0].Count != 5 || failed[0].Error != "the service is down" {
			w.Fatalf("the failed work is %+v", failed)
		}
		const third = "job@2000-01-01T00:03:00Z"
		w.wantRetried(scheduler.Where{Job: "job", Run: third}, 1)
		w.until("6m40s")
		if calls := s.calls[third]; len(calls) != 2 || calls[1].Attempt != 2 || len(w.status().Failed) != 2 {
			w.Fatalf("the calls were %+v, and the failed work is %+v", calls, w.status().Failed)
		}
		w.wantRetried(scheduler.Where{Job: "job"}, 4)
		w.until("6m50s")
		s.wantSucceeded(w, 6)
		w.wantCounts(counts{"failed": 5, "succeeded": 1})
		if failed := w.status().Failed; failed != nil {
			w.Errorf("the failed work is %+v", failed)
		}
	})
}

func TestFailedWorkKeepsItsPayloadThroughAnEdit(t *testing.T) {
	inWorld(t, func(w *world) {
		s := &service{downUntil: w.at("1m30s")}
		task := s.task()
		task.Delivery = scheduler.AtLeastOnce
		w.tasks = []scheduler.Task{task}
		w.start("a")
		w.must(w.Put(w.Context(), everyMinute("job", "old plan")))
		w.until("1m40s")
		w.must(w.Put(w.Context(), everyMinute("job", "new plan")))
		w.wantRetried(scheduler.Where{Task: "task"}, 1)
		w.until("2m10s")
		first, second := s.calls["job@2000-01-01T00:01:00Z"], s.calls["job@2000-01-01T00:02:00Z"]
		if len(first) != 2 || first[1].Payload != "old plan" || second[0].Payload != "new plan" {
			w.Errorf("the calls were %+v", s.calls)
		}
	})
}

func TestOneOffThatWaitsADayForItsGroupIsKept(t *testing.T) {
	inWorld(t, func(w *world) {
		task, hog := w.task(), (&service{takes: time.Hour}).invoices()
		task.Group, task.CatchUpWindow = "provider", 10*time.Minute
		hog.Name, hog.Group, hog.Schedule = "hog", "provider", schedule.At(w.at("30s"))
		w.tasks, w.groups = []scheduler.Task{task}, map[string]int{"provider": 1}
		w.start("a", hog)
		w.must(w.Put(w.Context(), w.oneOff(time.Minute, "42")))
		w.until("1h1m")
		if failed := w.status().Failed; len(failed) != 1 || failed[0].Error != "catch-up-window" {
			w.Fatalf("the failed work is %+v", failed)
		}
		w.wantRetried(scheduler.Where{Job: "job"}, 1)
		w.until("1h2m")
		if len(w.runs) != 1 || w.runs[0].ID != "job@2000-01-01T00:01:00Z" || w.runs[0].Attempt != 1 {
			w.Errorf("the runs were %+v", w.runs)
		}
	})
}

func TestJobWithAllTheFailedWorkThatItCanKeepWaitsAndSaysSo(t *testing.T) {
	inWorld(t, func(w *world) {
		job, mended := (&service{}).invoices(), w.at("10m")
		job.Schedule = schedule.MustParse("* * * * * *")
		job.Func = func(_ context.Context, run scheduler.Run) error {
			if run.Tick.Second()%2 == 0 && time.Now().Before(mended) { // no two failures make a stretch
				return errors.New("no")
			}
			return nil
		}
		w.start("a", job)
		w.until("10m0.5s")
		if status := w.status(); len(status.Failed) != 250 || !strings.Contains(status.Blocked, "failed work") {
			w.Fatalf("%d items have failed, and the job is blocked since %q", len(status.Failed), status.Blocked)
		}
		w.wantRetried(scheduler.Where{Job: "job"}, 250)
		w.until("11m0.5s")
		w.wantCounts(counts{"failed": 250, "succeeded": 410})
		if status := w.status(); status.Blocked != "" || status.Failed != nil {
			w.Errorf("the job is %+v", status)
		}
	})
}

func TestRetryDelaysLastDaysAndRetryAfterTakesThePlaceOfOne(t *testing.T) {
	inWorld(t, func(w *world) {
		var attempts []time.Duration
		job := w.job("1 0 1 * *", 0)
		job.RetryDelays = []time.Duration{time.Hour, day, time.Minute}
		job.Func = func(_ context.Context, run scheduler.Run) error {
			attempts = append(attempts, time.Since(w.began).Truncate(time.Hour))
			if run.Attempt == 3 {
				return scheduler.RetryAfter(3*day, errors.New("the card is blocked"))
			}
			return errors.New("declined")
		}
		for _, hour := range []string{"0h", "1h", "24h", "25h", "96h", "97h", "200h"} {
			w.until(hour)
			a := w.start("a", job)
			time.Sleep(10 * time.Minute)
			a.stop()
		}
		if want := []time.Duration{0, time.Hour, 25 * time.Hour, 97 * time.Hour}; !slices.Equal(attempts, want) {
			w.Errorf("the attempts were in the hours %v, want %v", attempts, want)
		}
		w.wantCounts(counts{"failed": 1})
	})
}

func TestRemovedJobKeepsItsFailedWorkBeyondThirtyDays(t *testing.T) {
	inWorld(t, func(w *world) {
		s := &service{downUntil: w.at("1h")}
		a := w.start("a", s.invoices())
		w.until("1m30s")
		a.stop()
		for _, hour := range []string{"1h", "800h"} {
			w.until(hour)
			b := w.start("b", w.export())
			time.Sleep(2 * time.Minute)
			b.stop()
		}
		if status := w.status(); !status.Unknown || len(status.Failed) != 1 {
			w.Errorf("the job is %+v", status)
		}
	})
}
