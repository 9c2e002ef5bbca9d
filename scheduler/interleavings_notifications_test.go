package scheduler_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func TestNotificationThatIsCutOffRunsAgainThoughTheNextWasWithdrawn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.tasks = []scheduler.Task{{Name: "alert", Func: w.job("-", time.Minute).Func}, {Name: "clear", Func: w.export().Func}}
		// The second failure is held back, and the success withdraws it.
		job := scheduler.Job{
			Name: "export", Schedule: schedule.MustParse("0,2,4 1 0 * * *"), OnFailure: "alert", OnRecovery: "clear",
			Func: func(_ context.Context, run scheduler.Run) error {
				if run.Tick.Second() < 4 {
					return errors.New("disk full")
				}
				return nil
			},
		}
		a := w.start("a", job)
		w.start("b", job)
		w.until("1m30s")
		a.crash()
		w.until("10m")
		if len(w.runs) != 2 || w.runs[1].ID != w.runs[0].ID || w.runs[1].Payload != w.runs[0].Payload {
			t.Errorf("the notification started as %+v, want twice alike", w.runs)
		}
	})
}

func TestNotificationKeepsItsPlaceInAGroupWhenFailuresAreMerged(t *testing.T) {
	inWorld(t, func(w *world) {
		inbox := w.newInbox(nil)
		w.groups, w.tasks[0].Group = map[string]int{"one": 1}, "one"
		jobs := []scheduler.Job{{
			Name: "export", Schedule: schedule.MustParse("5/10 * * * * *"), OnFailure: "tell",
			Func: func(context.Context, scheduler.Run) error { return errors.New("disk full") },
		}}
		// These keep the group busy. Only the first is due before the first failure.
		for i, expression := range []string{"1 * * * * *", "11 * * * * *", "21 * * * * *"} {
			busy := w.job(expression, 30*time.Second)
			busy.Name, busy.Group = strconv.Itoa(i), "one"
			jobs = append(jobs, busy)
		}
		w.start("a", jobs...)
		w.until("5m")
		if slices.Index(inbox.lines, "31s failure 3") != 0 {
			t.Errorf("told %q, want first at 31s", inbox.lines)
		}
	})
}
