package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// provider is a service that the tasks "charge" and "mail" call. It is down at first.
type provider struct {
	isUp atomic.Bool

	mu sync.Mutex
	// calls counts them by the run's ID.
	calls map[string]int
}

func (w *world) withProvider() *provider {
	p := &provider{calls: map[string]int{}}
	call := func(_ context.Context, run scheduler.Run) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.calls[run.ID]++
		if !p.isUp.Load() {
			return errors.New("the provider is down")
		}
		return nil
	}
	w.tasks = []scheduler.Task{{Name: "charge", Func: call}, {Name: "mail", Func: call}}
	return p
}

// wantCalls takes the number of runs for each number of calls.
func (p *provider) wantCalls(w *world, want map[int]int) {
	w.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	got := map[int]int{}
	for _, n := range p.calls {
		got[n]++
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Errorf("the runs by their number of calls are %v, want %v", got, want)
	}
}

// putOfTask stores n jobs with names such as "charge-of-customer-00007".
func (w *world) putOfTask(task string, n int, s schedule.Schedule) {
	specs := make([]scheduler.Spec, n)
	for i := range specs {
		specs[i] = scheduler.Spec{Name: fmt.Sprintf("%s-of-customer-%05d", task, i), Task: task, Schedule: s}
	}
	w.putAll(specs, w.Control)
}

func (w *world) wantTotal(state string, want int) {
	w.Helper()
	status, err := w.Status(w.Context())
	w.must(err)
	page, err := status.Page(scheduler.StatusQuery{})
	w.must(err)
	if got := page.Totals[state]; got != want {
		w.Errorf("%d jobs are in the state %s, want %d", got, state, want)
	}
}

// counting returns a check of what a call with a selector returns.
func (w *world) counting(want int) func(int, error) {
	return func(got int, err error) {
		w.Helper()
		if got != want || err != nil {
			w.Errorf("got %d and %v, want %d", got, err, want)
		}
	}
}

// manyJobs is more than one request can name, and more than one write takes after [world.withSmallWrites].
const manyJobs = 1500

// withSmallWrites gives the world the records and the write budget of Kubernetes.
func (w *world) withSmallWrites() {
	w.WriteBudget, w.replicaLog = 100<<10, slog.New(slog.DiscardHandler)
}

func TestRetryOfASelectorStartsEachFailedRunOnceEvenIfItFailsAgainAtOnce(t *testing.T) {
	for _, where := range []scheduler.Where{{Task: "charge"}, {Task: "charge", State: "failed"}} {
		withEachBase(t, func(w *world) {
			w.withSmallWrites()
			p := w.withProvider()
			w.start("a")
			w.putOfTask("charge", manyJobs, schedule.At(w.began))
			w.putOfTask("mail", 3, schedule.At(w.began))
			w.until("5m")
			w.counting(manyJobs)(w.Retry(w.Context(), where))
			w.until("10m")
			p.wantCalls(w, map[int]int{1: 3, 2: manyJobs})

			p.isUp.Store(true)
			w.counting(manyJobs)(w.Retry(w.Context(), where))
			w.until("15m")
			p.wantCalls(w, map[int]int{1: 3, 3: manyJobs})
			w.counting(0)(w.Retry(w.Context(), where))
			w.wantTotal("all", 3)
		})
	}
}

func TestRequestForASelectorWaitsForALeaderAndShowsAtOnce(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.withSmallWrites()
		p := w.withProvider()
		a := w.start("a")
		w.putOfTask("charge", manyJobs, schedule.At(w.began))
		w.putOfTask("mail", 3, schedule.At(w.began))
		w.until("5m")
		a.stop()
		w.counting(manyJobs)(w.Retry(w.Context(), scheduler.Where{Task: "charge"}))
		w.counting(3)(w.Discard(w.Context(), scheduler.Where{State: "failed"}))
		w.wantTotal("failed", 0)
		p.isUp.Store(true)
		w.start("b")
		w.until("10m")
		p.wantCalls(w, map[int]int{1: 3, 2: manyJobs})
	})
}

func TestDeleteOfATaskLetsNoneOfItsJobsStartWhileItTakesSeveralWrites(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.withSmallWrites()
		p := w.withProvider()
		a := w.start("a")
		w.putOfTask("charge", manyJobs, schedule.MustParse("10 * * * *"))
		w.putOfTask("mail", 3, schedule.MustParse("10 * * * *"))
		w.until("5m")
		a.stop()
		w.counting(manyJobs)(w.DeleteWhere(w.Context(), scheduler.Where{Task: "charge"}, scheduler.DeleteOptions{}))
		w.until("11m")
		w.start("b")
		w.until("15m")
		p.wantCalls(w, map[int]int{1: 3})
		w.wantTotal("all", 3)
	})
}

func TestDeleteOfASelectorCancelsWhatIsOwedUnlessThatIsToRunFirst(t *testing.T) {
	withEachBase(t, func(w *world) {
		p := w.withProvider()
		for i := range w.tasks {
			w.tasks[i].RetryDelays = []time.Duration{time.Hour}
		}
		w.start("a", w.job("-", 0))
		w.putOfTask("charge", 2, schedule.At(w.began))
		w.putOfTask("mail", 3, schedule.At(w.began))
		w.until("1m")
		w.counting(2)(w.DeleteWhere(w.Context(), scheduler.Where{Task: "charge"}, scheduler.DeleteOptions{}))
		w.counting(3)(w.DeleteWhere(w.Context(), scheduler.Where{State: "all"}, scheduler.DeleteOptions{AfterDue: true}))
		p.isUp.Store(true)
		w.until("2h")
		p.wantCalls(w, map[int]int{1: 2, 2: 3})
		w.wantTotal("all", 1)
		cancelled, err := w.HistoryPage(w.Context(), scheduler.HistoryQuery{Task: "charge", Outcome: scheduler.Cancelled})
		w.counting(2)(len(cancelled.Results), err)
	})
}

func TestSelectorThatIsEmptyOrWrongChangesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.withProvider()
		w.start("a")
		w.putOfTask("charge", 2, schedule.At(w.began))
		w.until("1m")
		for where, want := range map[scheduler.Where]error{
			{}:                                     scheduler.ErrBadRequest,
			{State: "faild"}:                       scheduler.ErrBadRequest,
			{Task: "a b"}:                          scheduler.ErrBadRequest,
			{Task: "chrage"}:                       scheduler.ErrUnknownTask,
			{Job: "job", Task: "charge"}:           scheduler.ErrBadRequest,
			{Run: "job@2000-01-01T00:00:00Z"}:      scheduler.ErrBadRequest,
			{Job: "a", Run: "b@2000-01-01T00:00Z"}: scheduler.ErrBadRequest,
			{Job: "nobody"}:                        scheduler.ErrUnknownJob,
		} {
			_, deleteErr := w.DeleteWhere(w.Context(), where, scheduler.DeleteOptions{})
			_, pauseErr := w.PauseWhere(w.Context(), where, scheduler.PauseOptions{})
			_, resumeErr := w.ResumeWhere(w.Context(), where, scheduler.ResumeOptions{})
			_, retryErr := w.Retry(w.Context(), where)
			_, discardErr := w.Discard(w.Context(), where)
			for i, err := range []error{deleteErr, pauseErr, resumeErr, retryErr, discardErr} {
				if !errors.Is(err, want) {
					t.Errorf("call %d with %+v: got %v, want %v", i, where, err, want)
				}
			}
		}
		w.wantTotal("failed", 2)
		w.wantTotal("paused", 0)
	})
}

func TestPauseOfATaskShowsWithNoJobAndCoversThoseThatComeLater(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.withProvider()
		p.isUp.Store(true)
		w.start("a")
		w.until("5s")
		wantPauses := func(want string) {
			t.Helper()
			status, err := w.Status(w.Context())
			w.must(err)
			var got []string
			for _, pause := range status.Pauses {
				got = append(got, fmt.Sprint(pause.Task, "/", pause.Reason, pause.ExceptTasks))
			}
			if fmt.Sprint(got) != want {
				t.Errorf("the pauses are %v, want %s", got, want)
			}
		}
		w.counting(0)(w.PauseWhere(w.Context(), scheduler.Where{Task: "charge"}, scheduler.PauseOptions{Reason: "audit"}))
		w.counting(0)(w.PauseAll(w.Context(), scheduler.PauseOptions{}))
		w.counting(0)(w.ResumeWhere(w.Context(), scheduler.Where{Task: "mail"}, scheduler.ResumeOptions{}))
		wantPauses("[charge/audit[] /[mail]]")
		w.putOfTask("charge", 2, schedule.MustParse("10 * * * *"))
		w.putOfTask("mail", 3, schedule.MustParse("10 * * * *"))
		w.until("20m")
		p.wantCalls(w, map[int]int{1: 3})

		w.counting(2)(w.ResumeWhere(w.Context(), scheduler.Where{State: "all"}, scheduler.ResumeOptions{CatchUp: true}))
		w.until("21m")
		p.wantCalls(w, map[int]int{1: 5})
		wantPauses("[]")
	})
}

func TestPauseOfAStateHoldsOnlyTheJobsThatWereInIt(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.withProvider()
		w.start("a")
		w.putOfTask("charge", 2, schedule.MustParse("10,30 * * * *"))
		w.putOfTask("mail", 3, schedule.MustParse("20,30 * * * *"))
		w.until("15m")
		w.counting(2)(w.PauseWhere(w.Context(), scheduler.Where{State: "failing"}, scheduler.PauseOptions{}))
		w.until("35m")
		p.wantCalls(w, map[int]int{1: 8})
		w.counting(2)(w.ResumeWhere(w.Context(), scheduler.Where{State: "paused"}, scheduler.ResumeOptions{}))
		w.wantTotal("paused", 0)
	})
}

func TestListAndHistoryTakeASelector(t *testing.T) {
	withEachBase(t, func(w *world) {
		p := w.withProvider()
		w.start("a")
		w.putOfTask("charge", 2, schedule.At(w.began))
		w.until("1m")
		p.isUp.Store(true)
		w.putOfTask("mail", 3, schedule.MustParse("2 * * * *"))
		w.until("3m")
		for query, want := range map[scheduler.HistoryQuery]int{
			{Task: "mail"}: 3, {State: "failed"}: 2, {State: "stored"}: 5, {Task: "mail", State: "failed"}: 0, {Task: "char"}: 0,
		} {
			history, err := w.HistoryPage(w.Context(), query)
			if len(history.Results) != want || err != nil {
				t.Errorf("%+v gives %d results and %v, want %d", query, len(history.Results), err, want)
			}
		}
		specs, _, err := w.List(w.Context(), scheduler.ListQuery{State: "failed"})
		w.counting(2)(len(specs), err)
	})
}

func TestLogsShowAnAttemptThatHasOnlyJustFailed(t *testing.T) {
	withEachBase(t, func(w *world) {
		job := scheduler.Job{Name: "job", Schedule: schedule.MustParse("1 * * * *"), RetryDelays: []time.Duration{time.Minute}}
		job.Func = func(ctx context.Context, run scheduler.Run) error {
			scheduler.Logger(ctx).Info(fmt.Sprint("try ", run.Attempt))
			return errors.New("declined")
		}
		w.start("a", job)
		w.until("1m1s")
		logs, err := w.Logs(w.Context(), "job", "")
		if err != nil || !strings.Contains(logs.Text, "try 1") || logs.Attempt != 1 || !logs.RetryAt.Equal(w.status().Retrying[0].Next) {
			t.Errorf("got %+v and %v", logs, err)
		}
	})
}

func TestHistoryHasMoreOfTheLastRunsErrorThanTheLedger(t *testing.T) {
	withEachBase(t, func(w *world) {
		job, text := w.job("1 * * * *", 0), strings.Repeat("frame ", 200)
		job.Func = func(context.Context, scheduler.Run) error { return errors.New(text) }
		w.start("a", job)
		w.until("2m")
		history, err := w.HistoryPage(w.Context(), scheduler.HistoryQuery{Job: "job"})
		if err != nil || len(history.Results) != 1 || history.Results[0].Error != text {
			t.Errorf("got %+v and %v", history.Results, err)
		}
	})
}

func TestDiscardLeavesARunThatIsNotFailedWork(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start("a", w.job("1 * * * *", time.Hour))
		w.until("2m")
		if _, err := w.Discard(w.Context(), scheduler.Where{Job: "job", Run: w.status().Running[0].ID}); !errors.Is(err, scheduler.ErrRefused) {
			t.Errorf("got %v", err)
		}
		w.until("3m")
		w.wantTotal("running", 1)
	})
}

func TestPauseOfAllJobsHoldsFromBeforeTheFirstTerm(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.counting(0)(w.PauseAll(w.Context(), scheduler.PauseOptions{}))
		w.start("a", w.job("* * * * *", 0))
		w.until("5m")
		w.want()
	})
}

func TestPutSaysWhatItHasDone(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		w.start("a")
		var got []scheduler.PutEffect
		for _, spec := range []scheduler.Spec{
			everyMinute("often", ""), everyMinute("often", ""),
			w.oneOff(0, "fail"), w.oneOff(0, "fail"), w.oneOff(0, "mended"), w.oneOff(0, "mended"),
		} {
			effect, err := w.PutWithEffect(w.Context(), spec)
			w.must(err)
			got = append(got, effect)
			time.Sleep(time.Second)
		}
		want := []scheduler.PutEffect{
			scheduler.PutStored, scheduler.PutUnchanged, scheduler.PutStored, scheduler.PutFailed, scheduler.PutRetried, scheduler.PutDone,
		}
		if !slices.Equal(got, want) {
			t.Errorf("the effects are %q, want %q", got, want)
		}
	})
}

func TestPutThatIsRepeatedIsAsQuickAsANewOneWhereLettersAreRows(t *testing.T) {
	inWorldOf(t, faulty.NewServerWithRows, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		w.start("a")
		w.until("5s")
		began := time.Now()
		for range 20 {
			_, err := w.PutWithEffect(w.Context(), everyMinute("job", ""))
			w.must(err)
		}
		if took := time.Since(began); took > time.Second {
			t.Errorf("20 puts took %v", took)
		}
	})
}

func TestWaitForATriggerLastsThroughItsRetriesAndAFailover(t *testing.T) {
	withEachBase(t, func(w *world) {
		job := scheduler.Job{Name: "job", Schedule: schedule.MustParse("-"), RetryDelays: []time.Duration{time.Minute, time.Minute}}
		job.Func = func(_ context.Context, run scheduler.Run) error {
			if run.Attempt < 3 {
				return errors.New("not yet")
			}
			return nil
		}
		a := w.start("a", job)
		w.start("b", job)
		id, err := w.Trigger(w.Context(), "job")
		w.must(err)
		time.AfterFunc(30*time.Second, a.cancel)
		if result, err := w.Control.Wait(w.Context(), id); err != nil || result.Outcome != scheduler.Succeeded || result.Attempt != 3 {
			t.Errorf("got %+v and %v", result, err)
		}
	})
}
