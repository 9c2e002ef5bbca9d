package scheduler_test

import (
	"context"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// minutely returns a job whose live runs and triggered runs take different times.
func (w *world) minutely(live, triggered time.Duration) scheduler.Job {
	job, other := w.job("* * * * *", live), w.job("* * * * *", triggered)
	runLive := job.Func
	job.Func = func(ctx context.Context, run scheduler.Run) error {
		if run.Triggered {
			return other.Func(ctx, run)
		}
		return runLive(ctx, run)
	}
	return job
}

func TestTickThatABackfillHasDelayedCostsNoLaterTick(t *testing.T) {
	for _, overlap := range []scheduler.Overlap{scheduler.OverlapSkip, scheduler.OverlapReplace} {
		for _, takes := range []struct{ live, backfill time.Duration }{{45 * time.Second, 45 * time.Second}, {5 * time.Second, 200 * time.Second}} {
			inWorld(t, func(w *world) {
				job := w.minutely(takes.live, takes.backfill)
				job.Overlap = overlap
				w.start("a", job)
				w.backfill("job", "-3m", "-1m")
				w.until("20m50s")
				w.wantCounts(counts{"succeeded": 20})
				if b := w.status().Backfill; b.Done != 3 || b.Failed > 0 {
					t.Errorf("%s: %+v started as %q", overlap, b, w.starts)
				}
			})
		}
	}
}

func TestTicksThatABackfillHasDelayedOutlastAHandover(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.minutely(10*time.Second, 200*time.Second)
		job.CatchUp = scheduler.CatchUpNone
		a := w.start("a", job)
		w.start("b", job)
		w.backfill("job", "-1m", "-1m")
		w.until("205s")
		a.stop()
		w.until("5m30s")
		w.wantCounts(counts{"succeeded": 5})
	})
}

func TestOverlapStillDealsWithAHungRunThatABackfillHasDelayed(t *testing.T) {
	for overlap, want := range map[scheduler.Overlap]counts{scheduler.OverlapSkip: {"overlap": 4}, scheduler.OverlapReplace: {"cancelled": 4}} {
		inWorld(t, func(w *world) {
			job := w.minutely(day, 80*time.Second)
			job.Overlap = overlap
			w.start("a", job)
			w.backfill("job", "-1m", "-1m")
			w.until("5m30s")
			w.wantCounts(want)
		})
	}
}

// hourlyButFor is a custom schedule that fails while it is asked about one time.
type hourlyButFor struct{ fails func(after time.Time) bool }

func (s hourlyButFor) Next(after time.Time) time.Time {
	if s.fails(after) {
		panic("no answer")
	}
	return after.Truncate(time.Hour).Add(time.Hour)
}

func TestBackfillWhoseScheduleFailsDoesNotPassForComplete(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@hourly", time.Minute)
		job.Schedule = schedule.Custom("hourly", hourlyButFor{func(after time.Time) bool {
			return after.Equal(w.at("-4h")) && time.Since(w.began) > time.Minute
		}})
		w.start("a", job)
		w.until("30s")
		w.backfill("job", "-5h", "-1h")
		w.until("30m")
		if status := w.status(); status.Backfill.Total != 5 || status.Backfill.Done != 1 || status.Backfill.Ended || status.ScheduleError == "" {
			t.Errorf("it is %+v, and the schedule's error is %q", status.Backfill, status.ScheduleError)
		}
	})
}

// slowTask is w.task with runs that take the given time.
func (w *world) slowTask(takes time.Duration) scheduler.Task {
	task := w.task()
	task.Func = w.job("-", takes).Func
	return task
}

func TestBackfillDoesNotPassToAnotherJobOfItsName(t *testing.T) {
	stored := scheduler.Spec{Name: "job", Task: "task", Schedule: schedule.MustParse("@daily")}
	for _, storedFirst := range []bool{true, false} {
		inWorld(t, func(w *world) {
			w.tasks = []scheduler.Task{w.slowTask(time.Minute)}
			a, configured := w.start("a"), w.job("@daily", time.Minute)
			if storedFirst {
				w.must(w.Put(w.Context(), stored))
			} else {
				w.must(a.Set(configured))
			}
			w.until("1s")
			w.backfill("job", "-96h", "-1h")
			if storedFirst {
				w.must(a.Set(configured))
			} else {
				a.Remove("job")
				w.must(w.Put(w.Context(), stored))
			}
			w.until("1h")
			w.wantTicks("-96h0m0s*")
		})
	}
}

func TestRunOfADeletedJobCanBeCancelled(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.tasks = []scheduler.Task{w.slowTask(day)}
		w.start("a")
		w.must(w.Put(w.Context(), w.oneOff(time.Minute, "")))
		w.until("2m")
		w.must(w.Delete(w.Context(), "job"))
		_, err := w.Cancel(w.Context(), "job", w.status().Running[0].ID)
		w.must(err)
		w.until("3m")
		if status, err := w.Status(w.Context()); err != nil || len(status.Jobs) > 0 {
			t.Errorf("the jobs are %+v, %v", status.Jobs, err)
		}
	})
}

func TestCancelledRunNotifiesNobodyHoweverItEnds(t *testing.T) {
	t.Run("its leader is cut off", func(t *testing.T) {
		inWorld(t, func(w *world) {
			inbox, job := w.newInbox(nil), w.job("1 0 * * *", day)
			job.OnFailure = "tell"
			a := w.start("a", job)
			w.until("2m")
			a.SetCut(true)
			_, err := w.Cancel(w.Context(), "job", "")
			w.must(err)
			w.until("3m")
			a.SetCut(false)
			w.until("10m")
			inbox.want()
		})
	})
	t.Run("it has outlasted its timeout", func(t *testing.T) {
		inWorld(t, func(w *world) {
			inbox, job := w.newInbox(nil), w.job("1 0 * * *", 0)
			job.OnFailure, job.Timeout = "tell", time.Second
			job.Func = func(ctx context.Context, _ scheduler.Run) error {
				retry.Sleep(w.Context(), 5*time.Minute)
				return ctx.Err()
			}
			w.start("a", job)
			w.until("2m")
			_, err := w.Cancel(w.Context(), "job", "")
			w.must(err)
			w.until("10m")
			inbox.want()
		})
	})
}

func TestPauseOfAllCoversAJobWhosePauseHasRunOutWithNoLeader(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@hourly", 0)
		a := w.start("a", job)
		w.must(w.PauseWith(w.Context(), "job", scheduler.PauseOptions{Until: w.at("10m")}))
		a.stop()
		w.until("20m")
		_, err := w.PauseAll(w.Context(), scheduler.PauseOptions{})
		w.must(err)
		w.start("b", job)
		w.until("3h")
		w.want()
	})
}
