package scheduler_test

import (
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// These tests are about damage that meets a move, a backfill, a pause, a put or a crash.

// keepRow returns a function that puts a job's row back as it is now.
func (w *world) keepRow(job string) (restore func()) {
	_, rows, err := backend.Unwrap(w.Backend()).Rows.Load(w.Context(), resting.Selection{Held: true})
	w.must(err)
	return func() { w.setRow(job, rows.Held[job]) }
}

func TestJobThatHadMovedRepeatsNoTickWhenItsDamagedEntryIsForgotten(t *testing.T) {
	withEachBase(t, func(w *world) {
		other, job := w.otherRole(), w.job("* * * * *", 0)
		job.Role, job.CatchUp = "other", scheduler.CatchUpAll
		stop := w.startInRoles("a", job, w.Connect(), other.Connect())
		w.until("1m30s")
		stop()
		job.Role = ""
		stop = w.startInRoles("b", job, w.Connect(), other.Connect())
		w.until("3m30s")
		stop()
		w.damageEntry("job")
		stop = w.startInRoles("c", job, w.Connect(), other.Connect())
		defer stop()
		w.until("3m40s")
		w.must(w.Forget(w.Context(), "job"))
		w.until("4m")
		w.want("1m0s on a", "2m0s on b", "3m0s on b", "4m0s on c")
	})
}

func TestJobThatMovesBackFromADamagedEntryRepeatsNoTick(t *testing.T) {
	inWorld(t, func(w *world) {
		other, job := w.otherRole(), w.job("* * * * *", 0)
		job.CatchUp = scheduler.CatchUpAll
		stop := w.startInRoles("a", job, w.Connect(), other.Connect())
		w.until("1m30s")
		stop()
		job.Role = "other"
		stop = w.startInRoles("b", job, w.Connect(), other.Connect())
		w.until("3m30s")
		stop()
		other.damageEntry("job")
		job.Role = ""
		stop = w.startInRoles("c", job, w.Connect(), other.Connect())
		defer stop()
		w.until("3m40s")
		w.must(other.Forget(w.Context(), "job"))
		w.until("4m")
		w.want("1m0s on a", "2m0s on b", "3m0s on b", "4m0s on c")
	})
}

func TestBackfillInAnOutdatedEntryRepeatsNoTick(t *testing.T) {
	withRows(t, func(w *world) {
		job := w.job("0 * * * *", 10*time.Second)
		a := w.start("a", job)
		w.backfill("job", "-3h", "-1h")
		w.until("5s")
		restore := w.keepRow("job")
		w.until("1m")
		a.stop()
		restore()
		w.until("2m0.0005s") // a real clock is between two milliseconds
		w.start("b", job)
		w.until("3m")
		w.wantRunsAt(-time.Hour, 1)
	})
}

func TestCrashRightAfterAMendingPutsNothingInDoubt(t *testing.T) {
	withRows(t, func(w *world) {
		w.startCustomers(3).stop()
		w.setRow(customer(1), nil)
		w.until("10s")
		w.start("b").crash()
		w.until("1m10s")
		w.start("c")
		w.wantRunsAt(time.Minute, 2)
	})
}

func TestPauseOfAllJobsHoldsAfterTheRolesEntryWasLost(t *testing.T) {
	withRows(t, func(w *world) {
		a := w.startCustomers(3)
		_, err := w.PauseAll(w.Context(), scheduler.PauseOptions{})
		w.must(err)
		w.must(w.Resume(w.Context(), customer(1)))
		a.stop()
		w.setRow("", nil)
		w.start("b")
		w.until("10s")
		_, err = w.PauseAll(w.Context(), scheduler.PauseOptions{})
		w.must(err)
		w.until("1m10s")
		w.want()
	})
}

func TestOneOffThatIsPutAgainOverItsOutdatedEntryDoesNotRunTwice(t *testing.T) {
	withRows(t, func(w *world) {
		a := w.startCustomers(0)
		w.must(w.Put(w.Context(), w.oneOff(time.Hour, "pay")))
		restore := w.keepRow("job")
		broughtForward := w.oneOff(time.Minute, "pay")
		w.must(w.Put(w.Context(), broughtForward))
		w.until("2m")
		a.stop()
		restore()
		w.start("b")
		w.until("3m")
		w.must(w.Put(w.Context(), broughtForward))
		w.until("2h")
		w.want("1m0s on a")
		if status := w.status(); len(status.Failed) != 1 || status.Last.Reason != "may-have-run" {
			w.Errorf("the one-off is %+v", status)
		}
	})
}

func TestCustomScheduleThatFailsDuringAMendingRepeatsNoTick(t *testing.T) {
	withRows(t, func(w *world) {
		job := w.job("@hourly", 0)
		job.CatchUp = scheduler.CatchUpAll
		job.Schedule = schedule.Custom("hourly", hourlyButFor{func(time.Time) bool {
			return time.Now().After(w.at("3h20m")) && time.Now().Before(w.at("3h40m"))
		}})
		a := w.start("a", job)
		w.until("30m")
		restore := w.keepRow("job")
		w.until("3h10m")
		a.stop()
		restore()
		w.until("3h30m")
		w.start("b", job)
		w.until("4h")
		w.want("1h0m0s on a", "2h0m0s on a", "3h0m0s on a", "4h0m0s on b")
	})
}
