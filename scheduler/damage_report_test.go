package scheduler_test

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
)

// These tests are about what an operator sees of a damaged ledger, and can do about it.

func (w *world) wantDamage(cause string, mended bool) {
	w.Helper()
	lost := w.role().Lost
	if lost == nil || !strings.Contains(lost.Damage, cause) || lost.Mended.IsZero() == mended {
		w.Fatalf("the status has %+v, want %q and mended: %t", lost, cause, mended)
	}
}

func (w *world) wantNoDamage() {
	w.Helper()
	if lost := w.role().Lost; lost != nil {
		w.Fatalf("the status has %+v", lost)
	}
}

func TestLossIsReportedUntilItIsForgotten(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.startCustomers(150)
		w.until("30s")
		a.stop()
		w.damageShard(shardOfJob(customer(0)))
		w.wantDamage("of its base", false)
		if _, err := w.Get(w.Context(), customer(0)); err == nil || errors.Is(err, scheduler.ErrUnknownJob) {
			w.Errorf("reading a job of the damaged shard: %v", err)
		}
		w.start("b").stop()
		w.start("c")
		w.until("1h")
		w.wantDamage("of its base", true)
		w.log.Want(w, 1, "the ledger is damaged")
		if n, err := w.ForgetLost(w.Context()); n != 1 || err != nil {
			w.Errorf("forgot %d, %v", n, err)
		}
		w.wantNoDamage()
	})
}

func TestWorkInDoubtIsKeptForAnOperator(t *testing.T) {
	withEachBase(t, func(w *world) {
		a := w.startCustomers(150)
		w.must(w.Put(w.Context(), w.oneOff(45*time.Second, "pay")))
		w.until("30s")
		a.stop()
		w.until("50s")
		w.DeleteHead()
		w.start("b")
		w.until("55s")
		w.wantDamage("its head was deleted", true)
		w.wantRunsAt(45*time.Second, 0)
		if status := w.status(); len(status.Failed) != 1 || status.Last.Reason != "may-have-run" {
			w.Fatalf("the one-off is %+v", status)
		}
		_, err := w.Retry(w.Context(), scheduler.Where{Job: "job"})
		w.must(err)
		w.until("56s")
		w.wantRunsAt(45*time.Second, 1)
	})
}

func TestLeaderThatDiesWhileItMendsLeavesNoTickToRepeat(t *testing.T) {
	inWorld(t, func(w *world) {
		// A write then takes up to 1,000 entries.
		w.WriteBudget, w.replicaLog = 1<<20, slog.New(slog.DiscardHandler)
		jobs := w.manyJobs(2500, "* * * * *")
		for i := range jobs {
			jobs[i].CatchUp = scheduler.CatchUpAll
		}
		a := w.start("a", jobs...)
		w.until("30s")
		var restores []func()
		for _, shard := range backend.Unwrap(w.Backend()).Shards {
			restores = append(restores, w.keepRecord(shard))
		}
		w.until("1m30s")
		b := w.start("b", jobs...)
		b.SetReady(false)
		synctest.Wait()
		a.stop()
		for _, restore := range restores {
			restore()
		}
		w.DeleteHead()
		var writes atomic.Int32
		b.OnRequest = func(r faulty.Request) {
			if r.Part == faulty.Head && r.Bytes > 0 && writes.Add(1) == 2 { // the first is the fence
				b.Kill()
			}
		}
		b.SetReady(true)
		w.until("1m31s")
		w.wantDamage("its head was deleted", true)
		b.crash()
		w.start("c", jobs...)
		w.until("2m30s")
		w.wantRunsAt(2*time.Minute, len(jobs))
	})
}

func TestShardsThatALedgerGaveUpDoNotComeBack(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a", w.beside(150)...)
		w.until("15s")
		a.stop()
		b := w.start("b")
		_, err := w.ForgetUnknown(w.Context())
		w.must(err)
		b.stop()
		c := w.start("c")
		w.until("20s")
		w.wantLedger(headOnly, 0)
		c.stop()
		w.DeleteHead()
		w.start("d")
		w.until("1m")
		w.wantLedger(headOnly, 0)
		w.wantNoDamage()
	})
}

func TestDamagedEntryShowsAndRefusesRequestsUntilItIsForgotten(t *testing.T) {
	withEachBase(t, func(w *world) {
		job := w.job("* * * * *", 0)
		job.CatchUp = scheduler.CatchUpAll
		a := w.startCustomers(2)
		w.must(a.Set(job))
		w.until("1m30s")
		a.stop()
		w.damageEntry("job")
		w.damageEntry(customer(1))
		w.start("b", job)
		w.until("2m30s")
		w.wantNoDamage()
		w.log.Want(w, 1, "entry is damaged", "job=job")
		if status := w.status(); !slices.Contains(status.States(), "attention") || !strings.Contains(status.Damaged, "yesterday") {
			w.Errorf("the status is %+v", status)
		}
		for _, err := range []error{w.Pause(w.Context(), "job"), w.Put(w.Context(), everyMinute(customer(1), ""))} {
			if !errors.Is(err, scheduler.ErrRefused) || !strings.Contains(err.Error(), "leadcron forget") {
				w.Errorf("a request about a damaged job: %v", err)
			}
		}
		w.must(w.Forget(w.Context(), "job"))
		w.must(w.Delete(w.Context(), customer(1)))
		w.must(w.Put(w.Context(), everyMinute(customer(1), "")))
		w.until("3m")
		w.wantRunsAt(2*time.Minute, 1)
		w.wantRunsAt(3*time.Minute, 3)
		w.wantNoDamage()
	})
}

func TestDamagedEntryOfTheRoleStopsNoJob(t *testing.T) {
	withRows(t, func(w *world) {
		w.startCustomers(3).stop()
		w.setRow("", []byte("{"))
		w.start("b")
		w.until("1m")
		w.wantRunsAt(time.Minute, 3)
		w.wantDamage("", true)
	})
}

func TestNotificationDoesNotOverwriteItsDamagedEntry(t *testing.T) {
	withRows(t, func(w *world) {
		const notification = "on-success.job"
		job := w.job("* * * * *", 0)
		job.OnSuccess, w.tasks = "task", []scheduler.Task{w.task()}
		a := w.start("a", job)
		w.until("1m30s")
		a.stop()
		w.damageEntry(notification)
		w.start("b", job)
		w.until("3m30s")
		w.wantCounts(counts{"succeeded": 3})
		if !w.hasDamagedEntry(notification) {
			w.Error("the damaged entry was overwritten")
		}
	})
}
