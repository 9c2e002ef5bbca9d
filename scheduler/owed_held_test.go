package scheduler_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// These are about work that is owed and cannot start, which must not get in the way of other work.

func TestTicksOfAStoredJobThatIsSetAsideDoNotHoldUpTheConfiguredOne(t *testing.T) {
	inWorld(t, func(w *world) {
		s := &service{takes: 150 * time.Second}
		task := s.task()
		task.Delivery = scheduler.AtLeastOnce
		w.tasks = []scheduler.Task{task}
		a := w.start("a")
		w.must(w.Put(w.Context(), everyMinute("job", "")))
		w.until("2m30s") // one tick runs, and one waits
		configured := w.job("*/5 * * * *", 0)
		configured.Delivery = scheduler.AtLeastOnce
		w.must(a.Set(configured))
		w.until("11m")

		w.want("5m0s on a", "10m0s on a")
		if status := w.status(); status.Overdue || status.Next == nil || !status.Next.Equal(w.at("15m")) || status.Waiting != 1 {
			w.Errorf("the status is %+v, want the configured job's next tick, and the stored one's still waiting", status)
		}
	})
}

func TestFollowUpThatADisabledJobKeepsDoesNotHoldUpABackfill(t *testing.T) {
	inWorld(t, func(w *world) {
		follower := w.jobAfterExport(time.Hour)
		a := w.start("a", w.export(), follower)
		w.until("2m30s") // one follow-up runs, and one waits
		follower.Disabled = true
		w.must(a.Set(follower))
		w.backfill("export", "-3m", "-1m")
		w.until("5m")

		if waiting := w.status().Waiting; waiting != 1 {
			w.Errorf("%d follow-ups wait, want 1", waiting)
		}
		if b := w.statusOf("export").Backfill; b == nil || !b.Ended || b.Done != 3 {
			w.Errorf("the backfill is %+v, want it to have run its 3 ticks", b)
		}
	})
}

func TestFailedWorkThatAnotherTaskRetriesHasNoCheckpoint(t *testing.T) {
	inWorld(t, func(w *world) {
		first := scheduler.Task{Name: "task", Delivery: scheduler.AtLeastOnce, OnInterrupt: scheduler.OnInterruptResume}
		first.Func = func(ctx context.Context, _ scheduler.Run) error {
			return errors.Join(scheduler.SaveCheckpoint(ctx, []byte("half")), errors.New("it failed"))
		}
		second := first
		second.Name, second.Func = "other", func(ctx context.Context, run scheduler.Run) error {
			if w.note(run); scheduler.Checkpoint(ctx) != nil {
				w.Errorf("%s was given the other task's checkpoint %q", run.ID, scheduler.Checkpoint(ctx))
			}
			return nil
		}
		w.tasks = []scheduler.Task{first, second}
		w.start("a")
		spec := everyMinute("job", "")
		w.must(w.Put(w.Context(), spec))
		w.until("1m10s")
		spec.Task = second.Name
		w.must(w.Put(w.Context(), spec))
		_, err := w.Retry(w.Context(), scheduler.Where{Job: "job"})
		w.must(err)
		w.until("1m30s")
		if len(w.runs) != 1 || !w.runs[0].Tick.Equal(w.at("1m")) {
			w.Errorf("the second task has run %v, want the failed tick", w.runs)
		}
	})
}
