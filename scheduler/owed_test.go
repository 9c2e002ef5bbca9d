package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// service is what a task calls. It notes each call under the ID of its run.
type service struct {
	// A call takes so long, and fails if it begins before downUntil.
	takes     time.Duration
	downUntil time.Time

	mu        sync.Mutex
	calls     map[string][]call
	succeeded int
}

type call struct {
	scheduler.Run
	at time.Time
}

func (s *service) task() scheduler.Task { return scheduler.Task{Name: "task", Func: s.serve} }

func (s *service) serve(ctx context.Context, run scheduler.Run) error {
	began := time.Now()
	s.mu.Lock()
	if s.calls == nil {
		s.calls = map[string][]call{}
	}
	s.calls[run.ID] = append(s.calls[run.ID], call{run, began})
	s.mu.Unlock()
	if !retry.Sleep(ctx, s.takes) {
		return ctx.Err()
	}
	if began.Before(s.downUntil) {
		return errors.New("the service is down")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.succeeded++
	return nil
}

// wantSucceeded fails unless so many runs were called, and each has succeeded once.
func (s *service) wantSucceeded(w *world, runs int) {
	w.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.succeeded != runs || len(s.calls) != runs {
		w.Errorf("%d runs were called and %d have succeeded, want %d", len(s.calls), s.succeeded, runs)
	}
}

// putOneOffs stores the jobs "one-off-0" and so on.
func (w *world) putOneOffs(n int, at string) {
	specs := make([]scheduler.Spec, n)
	for i := range specs {
		specs[i] = scheduler.Spec{Name: fmt.Sprint("one-off-", i), Task: "task", Schedule: schedule.At(w.at(at))}
	}
	w.putAll(specs, w.Control)
}

// wantCancelled fails unless the history's final results for a job cover so many cancelled runs.
func (w *world) wantCancelled(job string, runs int64) {
	w.Helper()
	history, err := w.HistoryPage(w.Context(), scheduler.HistoryQuery{Job: job, Outcome: scheduler.Cancelled})
	w.must(err)
	var got int64
	for _, r := range history.Results {
		if r.Final {
			got += max(r.Count, 1)
		}
	}
	if got != runs {
		w.Errorf("the history has %d runs of %s as cancelled, want %d", got, job, runs)
	}
}

func TestRetriesOutlastDeploysAndCrashesWithinTheirAttemptsAndDelays(t *testing.T) {
	withEachBase(t, func(w *world) {
		const jobs, backoff = 200, 10 * time.Second
		s := &service{downUntil: w.at("2m")}
		task := s.task()
		task.Retries, task.RetryBackoff = 5, backoff
		w.tasks, w.replicaLog = []scheduler.Task{task}, slog.New(slog.DiscardHandler)
		a := w.start("a")
		w.putOneOffs(jobs, "1m")
		w.until("1m5s")
		b := w.start("b")
		a.stop()
		w.until("1m25s")
		w.start("c")
		b.crash()
		w.until("10m")

		if s.wantSucceeded(w, jobs); w.Failed() {
			return
		}
		secondAttempts := map[time.Time]bool{}
		for id, calls := range s.calls {
			for i, c := range calls[1:] {
				wait, least := c.at.Sub(calls[i].at), backoff<<i
				if c.Attempt != i+2 || wait < least || wait > least*3/2+time.Second {
					w.Fatalf("call %d of %s is attempt %d, after %v", i+2, id, c.Attempt, wait)
				}
			}
			secondAttempts[calls[1].at.Truncate(time.Second)] = true
		}
		if len(secondAttempts) < 4 {
			w.Errorf("the first retries were made in step, in %d different seconds", len(secondAttempts))
		}
	})
}

func TestHandoversDoNotResetTheCountOfAttempts(t *testing.T) {
	inWorld(t, func(w *world) {
		s := &service{downUntil: w.at("1h")}
		task := s.task()
		task.Retries, task.RetryBackoff, task.OnInterrupt = 3, 10*time.Second, scheduler.OnInterruptRerun
		w.tasks = []scheduler.Task{task}
		leading := w.start("0")
		w.putOneOffs(1, "1s")
		for deploy := 1; deploy <= 10; deploy++ {
			w.until(fmt.Sprint(25*deploy, "s"))
			next := w.start(fmt.Sprint(deploy))
			leading.stop()
			leading = next
		}
		if calls := s.calls["one-off-0@2000-01-01T00:00:01Z"]; len(calls) != 4 {
			w.Errorf("there were %d calls, want 4", len(calls))
		}
	})
}

func TestAttemptThatACrashCutsOffUsesARetryUnlessTheJobSaysSkip(t *testing.T) {
	for policy, want := range map[scheduler.OnInterrupt]counts{"": {"succeeded": 1}, scheduler.OnInterruptSkip: {"interrupted": 1}} {
		inWorld(t, func(w *world) {
			job := w.job("@fixed-rate 1h", time.Minute)
			job.Retries, job.OnInterrupt = 1, policy
			a := w.start("a", job)
			w.until("30s")
			w.start("b", job)
			a.crash()
			w.until("5m")
			w.wantCounts(want)
			if last := w.runs[len(w.runs)-1]; last.Attempt != len(w.runs) {
				w.Errorf("call %d is attempt %d", len(w.runs), last.Attempt)
			}
		})
	}
}

func TestRunThatWaitsForARetryHoldsNoPlaceInItsGroup(t *testing.T) {
	inWorld(t, func(w *world) {
		task := w.task()
		task.Group, task.Retries, task.RetryBackoff = "provider", 1, time.Hour
		w.tasks, w.groups = []scheduler.Task{task}, map[string]int{"provider": 1}
		w.start("a")
		failing := w.oneOff(time.Minute, "fail")
		failing.Name = "failing"
		w.must(w.Put(w.Context(), failing))
		w.must(w.Put(w.Context(), w.oneOff(2*time.Minute, "good")))
		w.until("3m")
		w.want("1m0s on a", "2m0s on a")
	})
}

func TestFailedOneOffKeepsItsPayloadForDaysAndAMendedOneItsTick(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		a := w.start("a")
		w.must(w.Put(w.Context(), w.oneOff(time.Minute, "fail")))
		w.until("2m")
		a.stop()
		w.until("72h")
		w.start("b")
		w.until("72h2m")
		if spec, err := w.Get(w.Context(), "job"); err != nil || spec.Payload != "fail" {
			w.Fatalf("after three days the job is %+v, %v", spec, err)
		}
		w.must(w.Put(w.Context(), w.oneOff(time.Minute, "mended")))
		w.until("72h3m")
		if len(w.runs) != 2 || w.runs[1].ID != w.runs[0].ID || w.runs[1].Payload != "mended" {
			w.Errorf("the runs were %+v", w.runs)
		}
		w.wantStored()
	})
}

func TestPauseOfAllHoldsWaitingOneOffsAndOneThatFallsDue(t *testing.T) {
	withEachBase(t, func(w *world) {
		s := &service{takes: time.Second}
		task := s.task()
		task.Group = "provider"
		w.tasks, w.groups = []scheduler.Task{task}, map[string]int{"provider": 2}
		w.start("a")
		w.putOneOffs(50, "1m")
		w.must(w.Put(w.Context(), w.oneOff(70*time.Second, "")))
		w.until("1m2.5s")
		_, err := w.PauseAll(w.Context(), scheduler.PauseOptions{})
		w.must(err)
		w.until("1m30s")
		s.wantSucceeded(w, 6)
		_, err = w.ResumeAll(w.Context())
		w.must(err)
		w.until("3m")
		s.wantSucceeded(w, 51)
	})
}

func TestPauseHoldsABacklogAndSkipsOnlyItsOwnTicks(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("* * * * *", 5*time.Second)
		job.CatchUp = scheduler.CatchUpAll
		a := w.start("a", job)
		w.until("30s")
		a.stop()
		w.until("10m10s")
		w.start("b", job)
		w.until("10m22s")
		w.must(w.Pause(w.Context(), "job"))
		w.until("12m10s")
		w.must(w.Resume(w.Context(), "job"))
		w.until("12m55s")
		w.wantCounts(counts{"succeeded": 10, "paused": 2})
	})
}

func TestDeleteCancelsAndRecordsAWaitingTickAndAWaitingRetry(t *testing.T) {
	withEachBase(t, func(w *world) {
		s := &service{takes: 20 * time.Second, downUntil: w.at("1h")}
		task := s.task()
		task.Group, task.Retries, task.RetryBackoff, task.OnFailure = "provider", 2, time.Minute, "alert"
		alert := w.task()
		alert.Name = "alert"
		w.tasks, w.groups = []scheduler.Task{task, alert}, map[string]int{"provider": 1}
		w.start("a")
		w.putAll([]scheduler.Spec{everyMinute("first", ""), everyMinute("second", "")}, w.Control)
		w.until("1m10s")
		w.must(w.Delete(w.Context(), "second"))
		w.until("1m30s")
		w.must(w.Delete(w.Context(), "first"))
		w.until("10m")

		w.wantCancelled("first", 1)
		w.wantCancelled("second", 1)
		if calls := s.calls["first@2000-01-01T00:01:00Z"]; len(s.calls) != 1 || len(calls) != 1 {
			w.Errorf("the calls were %v", s.calls)
		}
		w.want()
	})
}

func TestWaitingTickAndWaitingFollowUpCanBeCancelled(t *testing.T) {
	queued := func(w *world) []scheduler.Job {
		job := w.job("* * * * *", 80*time.Second)
		job.Overlap = scheduler.OverlapQueue
		return []scheduler.Job{job}
	}
	following := func(w *world) []scheduler.Job { return []scheduler.Job{w.export(), w.jobAfterExport(80 * time.Second)} }
	for _, jobs := range []func(*world) []scheduler.Job{queued, following} {
		inWorld(t, func(w *world) {
			w.start("a", jobs(w)...)
			w.until("2m10s")
			_, err := w.Cancel(w.Context(), "job", "job@2000-01-01T00:02:00Z")
			w.must(err)
			w.until("3m10s")
			w.want("1m0s on a", "3m0s on a")
			w.wantCounts(counts{"succeeded": 1, "cancelled": 1})
			w.wantCancelled("job", 1)
		})
	}
}

func TestFinishedOneOffNeverRunsAgainHoweverLongItIsPut(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		var refused []int
		for _, hour := range []int{0, 2, 4, 26, 50} {
			w.until(fmt.Sprint(hour, "h"))
			a := w.start(fmt.Sprint("a", hour))
			time.Sleep(2 * time.Minute)
			if w.Put(w.Context(), w.oneOff(time.Minute, "42")) != nil {
				refused = append(refused, hour)
			}
			time.Sleep(time.Minute)
			a.stop()
		}
		if len(w.runs) != 1 || !slices.Equal(refused, []int{26, 50}) {
			w.Errorf("it ran %d times, and was refused in the hours %v", len(w.runs), refused)
		}
	})
}

func TestTriggerThatIsSkippedSaysSoAndLeavesItsKeyFree(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start("a", w.job("@fixed-rate 1h", time.Minute))
		w.until("30s")
		_, err := w.TriggerWith(w.Context(), "job", scheduler.TriggerOptions{Key: "order-7"})
		w.wantRefusal(err, "skipped")
		w.until("2m")
		_, err = w.TriggerWith(w.Context(), "job", scheduler.TriggerOptions{Key: "order-7"})
		w.must(err)
		w.until("4m")
		if len(w.runs) != 2 {
			w.Errorf("the runs were %+v", w.runs)
		}
	})
}
