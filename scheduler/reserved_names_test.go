package scheduler_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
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
		if status := w.status(); !strings.Contains(status.ScheduleError, "a stored job") {
			t.Errorf("the status does not say that a job is set aside: %+v", status)
		}
		a.Remove("job")
		w.until("3m")
		if len(w.runs) != 1 || w.runs[0].Payload != "owed" {
			t.Errorf("the runs were %+v", w.runs)
		}
	})
}

func TestNotificationTakesItsNameFromAJobThatIsNoLongerConfigured(t *testing.T) {
	inWorld(t, func(w *world) {
		// An earlier release let a job have such a name.
		earlier := w.job("-", 0)
		earlier.Name = "on-xxxxxxx.export"
		a := w.start("a", earlier)
		w.until("10s")
		a.stop()
		record := backend.Unwrap(w.Backend()).Ledger
		head, err := record.Load(w.Context())
		w.must(err)
		_, err = record.Swap(w.Context(), head.Version, bytes.ReplaceAll(head.Value, []byte("on-xxxxxxx."), []byte("on-failure.")))
		w.must(err)

		inbox, job := w.newInbox(nil), w.export(1)
		job.OnFailure = "tell"
		w.start("b", job)
		w.until("2m")
		inbox.want("1m0s failure 1")
	})
}
