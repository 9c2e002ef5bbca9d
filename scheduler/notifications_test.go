package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// total adds up the counts of the notifications of one event.
func (in *inbox) total(event string) (count int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, m := range in.messages {
		if m.Event == event {
			count += m.Count
		}
	}
	return count
}

// customers returns n stored jobs of the task "invoice".
func customers(n int, s schedule.Schedule) []scheduler.Spec {
	specs := make([]scheduler.Spec, n)
	for i := range specs {
		specs[i] = scheduler.Spec{Name: fmt.Sprint("customer-", i), Task: "invoice", Schedule: s}
	}
	return specs
}

// failsUntil returns an action that fails before the given time of the test.
func (w *world) failsUntil(end time.Duration) func(context.Context, scheduler.Run) error {
	return func(context.Context, scheduler.Run) error {
		if time.Since(w.began) < end {
			return errors.New("the bank is down")
		}
		return nil
	}
}

func TestStoredJobsThatFailTogetherGiveAHandfulOfNotifications(t *testing.T) {
	const jobs = 20_000
	inWorldOf(t, faulty.NewServerWithRows, func(w *world) {
		w.replicaLog = slog.New(slog.DiscardHandler)
		inbox := w.newInbox(nil)
		w.tasks = append(w.tasks, scheduler.Task{Name: "invoice", Func: w.failsUntil(20 * time.Minute), OnFailure: "tell", OnRecovery: "tell"})
		a := w.start("a")
		w.putMany(customers(jobs, schedule.MustParse("10,30 0 * * *")), a.control)
		w.until("45m")
		if failures, recovered := inbox.total("failure"), inbox.total("recovery"); len(inbox.lines) > 6 || failures != jobs || recovered != jobs {
			t.Errorf("%d notifications tell of %d failures, and of recoveries from %d", len(inbox.lines), failures, recovered)
		}
	})
}

func TestChatThatTakesOneMessageASecondGetsThoseOfTwentyJobs(t *testing.T) {
	inWorld(t, func(w *world) {
		inbox := w.newInbox(nil)
		deliver, lastTaken := w.tasks[0].Func, new(atomic.Int64)
		w.tasks[0].Retries = 5
		w.tasks[0].Func = func(ctx context.Context, run scheduler.Run) error {
			if now := time.Now().Unix(); lastTaken.Swap(now) == now {
				return errors.New("429 Too Many Requests")
			}
			return deliver(ctx, run)
		}
		jobs := w.manyJobs(20, "1 0 * * *")
		for i := range jobs {
			jobs[i].Func, jobs[i].OnFailure = w.failsUntil(day), "tell"
		}
		w.start("a", jobs...)
		w.until("30m")
		if told := inbox.total("failure"); told != len(jobs) {
			t.Errorf("the chat has heard of %d failures of %d", told, len(jobs))
		}
	})
}

func TestPauseOfAllJobsStopsNoNotification(t *testing.T) {
	for name, lasts := range map[string]time.Duration{"that has no end": 0, "that ends by itself": 5 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				inbox, job := w.newInbox(nil), w.job("2/5 * 0 * * *", 0)
				job.Func, job.OnFailure = w.failsUntil(day), "tell"
				w.start("a", job)
				w.until("30s") // four failures are held back
				var options scheduler.PauseOptions
				if lasts > 0 {
					options.Until = time.Now().Add(lasts)
				}
				_, err := w.PauseAll(w.Context(), options)
				w.must(err)
				w.until("2m")
				w.must(w.Resume(w.Context(), "job"))
				w.until("3h")
				if told, failures := inbox.total("failure"), w.status().Counts[scheduler.Failed]; int64(told) != failures {
					t.Errorf("told %q, of %d failures", inbox.lines, failures)
				}
			})
		})
	}
}

func TestFullLedgerLosesNoNotification(t *testing.T) {
	inWorld(t, func(w *world) {
		wantAllWell := w.likeKubernetes()
		inbox := w.newInbox(nil)
		deliver := w.tasks[0].Func
		// The chat is down at first, so the notifications stay in the ledger.
		w.tasks[0].Retries, w.tasks[0].RetryBackoff = 1, 10*time.Minute
		w.tasks[0].Func = func(ctx context.Context, run scheduler.Run) error {
			if run.Attempt == 1 {
				return errors.New("the chat is down")
			}
			return deliver(ctx, run)
		}
		jobs := w.manyJobs(4000, "1 0 * * *")
		for i := range jobs {
			jobs[i].OnFailure = "tell"
			jobs[i].Func = func(context.Context, scheduler.Run) error { return errors.New(strings.Repeat("\x01", 400)) }
		}
		w.start("a", append(jobs, w.job("*/10 * * * * *", 0))...)
		w.until("1h")
		if told := inbox.total("failure"); told != len(jobs) {
			t.Errorf("%d notifications tell of %d failures of %d", len(inbox.lines), told, len(jobs))
		}
		wantAllWell()
	})
}

func TestNotificationOfStoredJobsHasACountAndExamples(t *testing.T) {
	withEachBase(t, func(w *world) {
		inbox := w.newInbox(nil)
		w.tasks = append(w.tasks, scheduler.Task{Name: "invoice", OnFailure: "tell", OnRecovery: "tell", Func: func(ctx context.Context, run scheduler.Run) error {
			time.Sleep(time.Duration(run.Job[len(run.Job)-1]-'0') * 2 * time.Second)
			return w.failsUntil(20*time.Minute)(ctx, run)
		}})
		w.putAll(customers(5, schedule.MustParse("10,30 0 * * *")), w.start("a").control)
		w.until("45m")
		var texts []string
		for _, m := range inbox.messages {
			texts = append(texts, m.Text)
		}
		want := []string{
			"role: job customer-0 failed for 2000-01-01T00:10:00Z: the bank is down",
			"role: 4 runs of task invoice failed, such as customer-1, customer-2, customer-3. The latest: job customer-4 failed for 2000-01-01T00:10:00Z: the bank is down",
			"role: job customer-0 succeeded for 2000-01-01T00:30:00Z, after 1 failure",
			"role: 4 runs of task invoice succeeded after 4 failures, such as customer-1, customer-2, customer-3. The latest: job customer-4 succeeded for 2000-01-01T00:30:00Z",
		}
		if !slices.Equal(texts, want) {
			w.Fatalf("told %q, want %q", texts, want)
		}
		m := inbox.messages[1]
		if first := m.Examples[0]; m.Task != "invoice" || m.Count != 4 || first.ID != "customer-1@2000-01-01T00:10:00Z" || first.Error != "the bank is down" {
			w.Errorf("the payload is %+v", m)
		}
	})
}

func TestSuccessesOfStoredJobsAreToldOfEveryTenSecondsAtMost(t *testing.T) {
	inWorld(t, func(w *world) {
		inbox := w.newInbox(nil)
		w.tasks = append(w.tasks, scheduler.Task{Name: "invoice", Func: w.failsUntil(0), OnSuccess: "tell"})
		w.putAll(customers(3, schedule.MustParse("* 1 0 * * *")), w.start("a").control)
		w.until("3m")
		if told := inbox.total("success"); told != 180 || len(inbox.lines) > 7 {
			t.Errorf("told %q, of 180 successes", inbox.lines)
		}
	})
}

func TestOneOffThatIsSkippedIsToldOfAsAFailure(t *testing.T) {
	inWorld(t, func(w *world) {
		inbox := w.newInbox(nil)
		w.tasks = append(w.tasks, scheduler.Task{Name: "invoice", Func: w.failsUntil(0), OnFailure: "tell", CatchUp: scheduler.CatchUpNone})
		a := w.start("a")
		w.putAll(customers(1, schedule.At(w.began.Add(time.Minute))), a.control)
		a.stop()
		w.until("2m")
		w.start("b")
		w.until("3m")
		if want := "role: job customer-0 was skipped for 2000-01-01T00:01:00Z: missed"; len(inbox.messages) != 1 || inbox.messages[0].Text != want {
			t.Errorf("told %+v", inbox.messages)
		}
	})
}

func TestNotificationsThatFailForGoodAreCountedInTheNext(t *testing.T) {
	inWorld(t, func(w *world) {
		inbox, job := w.newInbox(nil), w.job("* 0 * * *", 0)
		deliver := w.tasks[0].Func
		w.tasks[0].Func = w.failsUntil(day)
		job.OnSuccess = "tell"
		a := w.start("a", job)
		w.until("40m30s")
		if failed := w.statusOf("on-success.job").Failed; len(failed) != 1 {
			t.Errorf("the failed work is %+v", failed)
		}
		w.must(a.SetTasks(scheduler.Task{Name: "tell", Func: deliver}))
		w.until("42m30s")
		inbox.want("41m0s success 41", "42m0s success 1")
	})
}

func TestNotificationThatWaitsBehindARetryTakesFurtherResults(t *testing.T) {
	inWorld(t, func(w *world) {
		inbox, job := w.newInbox(nil), w.job("* 0 * * *", 0)
		deliver := w.tasks[0].Func
		w.tasks[0].RetryDelays = []time.Duration{2 * day}
		w.tasks[0].Func = func(ctx context.Context, run scheduler.Run) error {
			if time.Since(w.began) < day {
				return errors.New("the chat is down")
			}
			return deliver(ctx, run)
		}
		job.OnSuccess, job.NotAfter = "tell", w.began.Add(time.Hour)
		w.start("a", job)
		w.until("49h")
		if len(inbox.messages) != 2 || inbox.total("success") != 59 {
			t.Errorf("told %q, of 59 successes", inbox.lines)
		}
	})
}

func TestQuietTimesBeginAgainAfterAQuietHour(t *testing.T) {
	inWorld(t, func(w *world) {
		// The notifications fail, so that their entry stays.
		inbox, job := w.newInbox(errors.New("the chat is down")), w.job("1,2,3 1 0,3 * * *", 0)
		job.Func, job.OnFailure = w.failsUntil(day), "tell"
		w.start("a", job)
		w.until("4h")
		inbox.want("1m1s failure 1", "1m11s failure 3", "3h1m1s failure 4", "3h1m11s failure 6")
	})
}

func TestStuckRunIsToldOfOnce(t *testing.T) {
	withEachBase(t, func(w *world) {
		inbox, job := w.newInbox(nil), w.job("1 0,5 * * *", 2*time.Hour)
		job.OnStuck, job.StuckAfter, job.OnInterrupt = "tell", time.Minute, scheduler.OnInterruptRerun
		a := w.start("a", job)
		w.start("b", job)
		w.until("10m")
		a.crash() // the run starts again, and is stuck again
		w.until("5h")
		inbox.mu.Lock()
		told := slices.Clone(inbox.messages)
		inbox.mu.Unlock()
		if want := "role: job job is stuck in its run for 2000-01-01T00:01:00Z: it has outlasted stuck-after"; w.started() != 2 || len(told) != 1 || told[0].Text != want {
			w.Fatalf("after %d starts, told %+v", w.started(), told)
		}
		w.until("5h10m")
		if told := inbox.total("stuck"); told != 2 {
			w.Errorf("told %q, of two stuck runs", inbox.lines)
		}
	})
}

func TestStuckNotificationNotifiesNobody(t *testing.T) {
	inWorld(t, func(w *world) {
		inbox, job, slow := w.newInbox(nil), w.job("1 0 * * *", 0), w.job("-", time.Hour)
		w.tasks = append(w.tasks, scheduler.Task{Name: "ping", Func: slow.Func, StuckAfter: time.Minute, OnStuck: "tell"})
		job.OnSuccess = "ping"
		w.start("a", job)
		w.until("10m")
		if !w.statusOf("on-success.job").Stuck {
			t.Error("the notification is not stuck")
		}
		inbox.want()
	})
}

func TestRecoveriesCountEachFailureOfAJobThatFailsEveryOtherTime(t *testing.T) {
	inWorld(t, func(w *world) {
		var failing []int
		for minute := 1; minute < 100; minute += 2 {
			failing = append(failing, minute)
		}
		inbox, job := w.newInbox(nil), w.export(failing...)
		job.OnFailure, job.OnRecovery = "tell", "tell"
		w.start("a", job)
		w.until("3h")
		if told := inbox.total("recovery"); told != len(failing) || len(inbox.lines) > 12 {
			t.Errorf("told %q, of %d failures", inbox.lines, len(failing))
		}
	})
}
