package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
)

// These tests are about requests that no leader answers in time.

func (w *world) total(state string) int {
	w.Helper()
	status, err := w.Status(w.Context())
	w.must(err)
	page, err := status.Page(scheduler.StatusQuery{Limit: 1})
	w.must(err)
	return page.Totals[state]
}

// mailboxOnly is a Control that may read everything, and write only the mailbox.
func (w *world) mailboxOnly() *scheduler.Control {
	p := w.Connect()
	p.SetMailboxOnly(true)
	return scheduler.NewControl(p.GuestBackend())
}

func TestRoleThatMayWriteOnlyTheMailboxPausesAJob(t *testing.T) {
	for name, c := range map[string]struct {
		trouble     func(w *world, a *replica)
		least, most time.Duration
	}{
		"beside a leader":    {func(*world, *replica) {}, 0, 100 * time.Millisecond},
		"with no leader":     {func(_ *world, a *replica) { a.stop() }, 0, 0},
		"with a crashed one": {func(_ *world, a *replica) { a.crash() }, 15 * time.Second, 18 * time.Second},
		"with a frozen one":  {func(_ *world, a *replica) { a.SetFrozen(true) }, 15 * time.Second, 18 * time.Second},
		"with one that thaws": {func(_ *world, a *replica) {
			a.SetFrozen(true)
			time.AfterFunc(5*time.Second, func() { a.SetFrozen(false) })
		}, 5 * time.Second, 6 * time.Second},
		"with one that is deaf": {func(_ *world, a *replica) { a.SetDeaf(true); time.AfterFunc(time.Minute, a.cancel) }, time.Minute, 61 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			withEachBase(t, func(w *world) {
				job := w.job("@fixed-rate 1s", 0)
				a := w.start("a", job)
				w.until("10.5s")
				c.trouble(w, a)
				began := time.Now()
				w.must(w.mailboxOnly().Pause(w.Context(), "job"))
				if took := time.Since(began); took < c.least || took > c.most {
					w.Errorf("the pause took %v, want %v to %v", took, c.least, c.most)
				}
				runs := w.started()
				if !w.status().Paused {
					w.Error("the status does not show the pause")
				}
				a.SetFrozen(false)
				w.start("b", job)
				w.until("5m")
				if !w.status().Paused || w.started() != runs {
					w.Errorf("%d ticks started after the pause had returned", w.started()-runs)
				}
			})
		})
	}
}

func TestLeaderThatMissesALetterReadsTheMailboxAndNotAllEntries(t *testing.T) {
	withEachBase(t, func(w *world) {
		var baseReads atomic.Int64
		w.onRequest = func(r faulty.Request) {
			if r.Part == faulty.Base && r.Bytes == 0 {
				baseReads.Add(1)
			}
		}
		idle := w.manyJobs(300, "0 0 1 6 *")
		a := w.start("a", append(idle, w.job("@fixed-rate 1s", 0))...)
		w.until("1m0.2s")
		a.SetDeaf(true)
		readsBefore := baseReads.Load()
		w.must(w.Pause(w.Context(), idle[0].Name))
		w.until("1m10.2s")
		if reads := baseReads.Load() - readsBefore; reads > 0 || w.started() != 71 {
			w.Errorf("another job's pause made the leader read its base %d times, and %d of 71 ticks ran", reads, w.started())
		}

		w.must(w.Pause(w.Context(), "job"))
		runs := w.started()
		w.until("2m")
		if w.started() != runs {
			w.Errorf("%d ticks started after the pause had returned", w.started()-runs)
		}
	})
}

func TestSendersAnswerHoldsForTheNextLeader(t *testing.T) {
	for name, end := range map[string]func(*replica){"after a release": (*replica).stop, "after a crash": (*replica).crash} {
		t.Run(name, func(t *testing.T) {
			withEachBase(t, func(w *world) {
				old, added := w.job("0 0 1 6 *", 0), w.job("0 0 1 6 *", 0)
				added.Name = "added"
				w.tasks = []scheduler.Task{w.task()}
				a := w.start("a", old)
				w.until("1s")
				end(a)

				if _, err := w.Trigger(w.Context(), "added"); !errors.Is(err, scheduler.ErrUnknownJob) || errors.Is(err, scheduler.ErrUnsure) {
					w.Errorf("a trigger of an unknown job gave %v", err)
				}
				w.must(w.Put(w.Context(), everyMinute("stored", "")))
				id, err := w.TriggerWith(w.Context(), "job", scheduler.TriggerOptions{Key: "key"})
				w.must(err)
				if again, err := w.operator(0).TriggerWith(w.Context(), "job", scheduler.TriggerOptions{Key: "key"}); again != id {
					w.Errorf("the same key gave %q and then %q, %v", id, again, err)
				}

				// This leader has the job that was unknown, and lacks the task and the job that were known.
				w.tasks = nil
				b := w.start("b", added)
				w.until("5m")
				w.want()
				if !w.statusOf("stored").TaskMissing || w.status().Waiting != 1 {
					w.Errorf("the put and the trigger do not wait: %+v, %+v", w.statusOf("stored"), w.status())
				}
				w.must(b.Set(old))
				_, err = w.Control.Wait(w.Context(), id)
				w.must(err)
			})
		})
	}
}

func TestRequestThatItsSenderHasRefusedIsTakenOutOfAWriteOnItsWay(t *testing.T) {
	withEachBase(t, func(w *world) {
		a := w.start("a")
		w.until("10s")
		a.SetLedgerDelay(3200 * time.Millisecond) // a write lands just after the sender has lost patience
		w.must(a.Set(w.job("-", 0)))
		if _, err := w.Trigger(w.Context(), "job"); !errors.Is(err, scheduler.ErrUnknownJob) {
			w.Fatalf("the trigger gave %v", err)
		}
		a.SetLedgerDelay(0)
		w.until("1m")
		w.want()
	})
}

func TestAcceptedRequestThatTheLeaderMustRefuseIsLoggedAndShownByWait(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.start("a", w.job("0 0 1 6 *", 0)).stop()
		id, err := w.Trigger(w.Context(), "job")
		w.must(err)
		w.DeleteLedger()
		w.start("b")
		if _, err := w.Control.Wait(w.Context(), id); !errors.Is(err, scheduler.ErrRefused) {
			w.Errorf("Wait = %v", err)
		}
		w.log.Want(w, 1, "a request is refused that its sender has accepted", "request=trigger", "job=job")
	})
}

func TestLeaderLogsThatADamagedMailboxHasLostItsRequests(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@daily", 0)
		w.start("a", job).stop()
		_, err := backend.Unwrap(w.Backend()).Mailbox.Swap(w.Context(), backend.Missing, []byte(`{"letters":[`))
		w.must(err)
		w.must(w.Pause(w.Context(), "job"))
		w.start("b", job)
		w.until("1m")
		w.log.Want(w, 1, "level=ERROR", "the mailbox was damaged")
		if !w.status().Paused {
			w.Error("a pause that came after the damage is lost")
		}
	})
}

func TestBackfillHasTheTicksThatItsSenderWasToldOf(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("* * * * *", 0)
		a := w.start("a", job)
		w.must(w.Pause(w.Context(), "job"))
		a.crash()
		w.until("2m59s") // a tick passes while the sender waits for an answer
		told, err := w.Backfill(w.Context(), "job", w.began.Add(time.Minute), w.began.Add(time.Hour))
		w.must(err)
		w.until("10m")
		w.start("b", job)
		w.until("11m")
		if got := w.status().Backfill; got == nil || got.Total != 2 || told.Total != 2 {
			w.Errorf("the sender was told %+v, and the leader has %+v", told, got)
		}
	})
}

func TestRequestsHoldAfterDaysWithNoLeader(t *testing.T) {
	withEachBase(t, func(w *world) {
		resumed, paused := w.job("@daily", 0), w.job("@daily", 0)
		paused.Name = "paused"
		a := w.start("a", resumed, paused)
		w.must(w.Pause(w.Context(), "job"))
		a.crash()
		w.must(w.Resume(w.Context(), "job"))
		w.must(w.Pause(w.Context(), "paused"))
		w.until("73h")
		w.start("b", resumed, paused)
		w.until("74h")
		w.want("72h0m0s on b at 73h0m0s")
		if w.status().Paused || !w.statusOf("paused").Paused {
			w.Error("the wrong job is paused")
		}
	})
}

func TestJobCanBePutAndPausedBeforeTheFirstTerm(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		control := w.mailboxOnly()
		if err := control.Put(w.Context(), everyMinute("job", "")); !errors.Is(err, scheduler.ErrUnknownTask) {
			w.Errorf("a put of a task that nobody knows gave %v", err)
		}
		if err := control.Pause(w.Context(), "job"); !errors.Is(err, scheduler.ErrUnknownJob) {
			w.Errorf("a pause of an unknown job gave %v", err)
		}
		w.must(control.WithTasks(func(string) bool { return true }).Put(w.Context(), everyMinute("job", "")))
		w.must(control.Pause(w.Context(), "job"))
		w.wantStored("job")
		w.start("a")
		w.until("5m")
		w.want()
		if !w.status().Paused {
			w.Error("the job is not paused")
		}
	})
}

func TestWaitingPutsShutOutNoOperator(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		job := w.job("* * * * *", 0)
		w.start("a", job).stop()
		var callers sync.WaitGroup
		for i := range backend.MaxLetters {
			callers.Go(func() {
				spec := w.oneOff(day, "")
				spec.Name = fmt.Sprint("put-", i)
				if err := w.Put(w.Context(), spec); err != nil {
					w.Error(err)
				}
			})
		}
		callers.Wait()
		if err := w.Put(w.Context(), everyMinute("more", "")); !errors.Is(err, scheduler.ErrFull) {
			w.Errorf("a put into a full mailbox gave %v", err)
		}
		w.must(w.Pause(w.Context(), "job"))
		w.until("2m")
		w.start("b", job)
		w.until("5m")
		w.want()
		if stored := w.total("stored"); stored != backend.MaxLetters {
			w.Errorf("%d jobs are stored", stored)
		}
	})
}

func TestTenThousandJobsArePausedAndResumedWithNoLeader(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.WriteBudget = 1 << 20 // a budget makes records as small as on Kubernetes
		jobs := w.manyJobs(10_000, "0 1 * * *")
		a := w.start("a", jobs...)
		w.until("1m")
		a.stop()
		wantAll := func(changed int, err error) {
			w.Helper()
			if changed != len(jobs) || err != nil {
				w.Fatalf("%d jobs were changed: %v", changed, err)
			}
		}
		wantAll(w.PauseAll(w.Context(), scheduler.PauseOptions{}))
		wantAll(w.ResumeAll(w.Context()))
		wantAll(w.PauseAll(w.Context(), scheduler.PauseOptions{Reason: "incident"}))
		w.must(w.Resume(w.Context(), jobs[0].Name))
		w.until("1h1m")
		w.start("b", jobs...)
		w.until("1h5m")
		if paused := w.total("paused"); paused != len(jobs)-1 || w.started() != 1 {
			w.Errorf("%d jobs are paused, and %d ran", paused, w.started())
		}
	})
}

// lateRecord reads a minute after it is asked.
type lateRecord struct{ backend.Record[[]byte] }

func (r lateRecord) Load(ctx context.Context) (backend.Snapshot[[]byte], error) {
	time.Sleep(time.Minute)
	return r.Record.Load(ctx)
}

func TestReaderMissesNoRequestThatALeaderTakesDuringTheRead(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@daily", 0)
		w.start("a", job).stop()
		w.must(w.Pause(w.Context(), "job"))
		b := w.Connect().GuestBackend()
		store := backend.Unwrap(b)
		store.Mailbox = lateRecord{store.Mailbox}
		var reader sync.WaitGroup
		reader.Go(func() {
			if status, err := scheduler.NewControl(b).JobStatus(w.Context(), "job"); !status.Paused {
				w.Errorf("the pause does not show: %v", err)
			}
		})
		w.until("1s")
		w.start("b", job)
		reader.Wait()
	})
}
