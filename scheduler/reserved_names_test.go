package scheduler_test

import (
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

func TestJobCannotTakeTheNameOfANotification(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("-", 0)
		job.Name = "on-failure.export"
		if err := w.start("a").Set(job); err == nil || !strings.Contains(err.Error(), "kept for notifications") {
			t.Errorf("got %v", err)
		}
	})
}

func TestPutThatWasAcceptedIsKeptIfAConfiguredJobHasItsName(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		beforeAnyLeader := w.WithTasks(func(string) bool { return true })
		w.must(beforeAnyLeader.Put(w.Context(), w.oneOff(2*time.Minute, "owed")))
		a := w.start("a", w.job("-", 0))
		w.until("1m")
		w.wantStored("job")
		a.Remove("job")
		w.until("3m")
		if len(w.runs) != 1 || w.runs[0].Payload != "owed" {
			t.Errorf("the runs were %+v", w.runs)
		}
	})
}
