package scheduler_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// These tests are about a stored job's owed work that meets two changes at once.

// wantPayloads takes each run as its tick and its payload.
func (w *world) wantPayloads(want ...string) {
	w.Helper()
	var got []string
	for _, run := range w.runs {
		got = append(got, fmt.Sprint(run.Tick.Sub(w.began), " ", run.Payload))
	}
	if !slices.Equal(got, want) {
		w.Errorf("the runs were %q, want %q", got, want)
	}
}

// rollOutTask starts a leader with no task, and a follower that has the given one.
func (w *world) rollOutTask(task scheduler.Task) (old, next *replica) {
	w.tasks = nil
	old = w.start("old")
	w.tasks = []scheduler.Task{task}
	return old, w.start("next")
}

func (w *world) atLeastOnceTask(name string) scheduler.Task {
	task := w.task()
	task.Name, task.Delivery = name, scheduler.AtLeastOnce
	return task
}

func (w *world) deleteAfterDue() {
	w.Helper()
	_, err := w.DeleteWhere(w.Context(), scheduler.Where{Job: "job"}, scheduler.DeleteOptions{AfterDue: true})
	w.must(err)
}

func TestDueOneOffSurvivesAPutAndADeleteAfterDueWhileTheLeaderLacksItsTask(t *testing.T) {
	withEachBase(t, func(w *world) {
		old, next := w.rollOutTask(w.task())
		w.must(next.control.Put(w.Context(), w.oneOff(time.Minute, "first")))
		w.until("1m30s")
		w.must(next.control.Put(w.Context(), w.oneOff(2*time.Minute, "second")))
		w.until("2m30s")
		w.deleteAfterDue()
		old.stop()
		w.until("3m")
		w.wantPayloads("1m0s first", "2m0s second")
	})
}

func TestOneOffThatIsPutOffTwiceWhileTheLeaderLacksItsTaskRunsOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		a := w.start("a")
		w.must(w.Put(w.Context(), w.oneOff(time.Minute, "42")))
		a.stop()
		old, next := w.rollOutTask(w.task())
		w.must(next.control.Put(w.Context(), w.oneOff(3*time.Minute, "42")))
		w.until("2m")
		w.must(next.control.Put(w.Context(), w.oneOff(4*time.Minute, "42")))
		old.stop()
		w.until("5m")
		w.wantPayloads("4m0s 42")
	})
}

func TestTicksSurviveEditsWhileTheLeaderLacksTheirTask(t *testing.T) {
	inWorld(t, func(w *world) {
		old, next := w.rollOutTask(w.atLeastOnceTask("task"))
		for i, minutes := range []string{"1,2", "3,4", "5"} {
			spec := everyMinute("job", fmt.Sprint("plan ", i))
			spec.Schedule = schedule.MustParse("TZ=Europe/Berlin " + minutes + " * * * *")
			w.must(next.control.Put(w.Context(), spec))
			w.until(fmt.Sprint(2*i+2, "m30s"))
		}
		old.stop()
		w.until("7m")
		w.wantPayloads("1m0s plan 0", "2m0s plan 0", "3m0s plan 1", "4m0s plan 1", "5m0s plan 2")
	})
}

func TestEditIsRefusedWhileOnlyTheMissingTasksZoneTellsWhetherATickIsDue(t *testing.T) {
	inWorld(t, func(w *world) {
		task := w.atLeastOnceTask("task")
		task.TimeZone = schedule.MustParse("TZ=Europe/Berlin @daily").Zone()
		old, next := w.rollOutTask(task)
		put := func(expression string) error {
			return next.control.Put(w.Context(), scheduler.Spec{Name: "job", Task: "task", Schedule: schedule.MustParse(expression)})
		}
		w.must(put("0 9 15 * *"))
		w.until("30s")
		w.must(put("1 1 1 * *")) // in no zone is it the 15th
		w.until("2m")
		_, deleteErr := w.DeleteWhere(w.Context(), scheduler.Where{Job: "job"}, scheduler.DeleteOptions{AfterDue: true})
		for _, err := range []error{put("0 9 15 * *"), deleteErr} {
			if !errors.Is(err, scheduler.ErrUnknownTask) || !strings.Contains(err.Error(), "may be owed a tick") {
				w.Errorf("the answer is %v", err)
			}
		}
		old.stop()
		w.until("3m")
		w.must(put("0 9 15 * *"))
		w.wantTicks("1m0s")
	})
}

func TestTicksOfAJobThatWaitsForItsTaskSurviveThatOthersAreForgotten(t *testing.T) {
	inWorld(t, func(w *world) {
		w.tasks = []scheduler.Task{(&service{}).task()}
		old := w.start("old")
		w.tasks = append(w.tasks, w.atLeastOnceTask("new"))
		next := w.start("next")
		w.must(next.control.Put(w.Context(), scheduler.Spec{Name: "job", Task: "new", Schedule: schedule.MustParse("1,30 0 * * *")}))
		w.must(w.Put(w.Context(), everyMinute("another", "")))
		w.until("2m30s")
		w.must(w.Delete(w.Context(), "another"))
		w.until("65m")
		old.stop()
		w.until("66m")
		w.wantTicks("1m0s 30m0s")
	})
}

// failOneOffAndPutForOtherTask leaves failed work of "task", and a one-off of the task "other" at the given time.
func (w *world) failOneOffAndPutForOtherTask(at time.Duration, payload string) {
	w.tasks = []scheduler.Task{w.task(), w.atLeastOnceTask("other")}
	w.start("a")
	w.must(w.Put(w.Context(), w.oneOff(time.Minute, "fail")))
	w.until("2m")
	spec := w.oneOff(at, payload)
	spec.Task = "other"
	w.must(w.Put(w.Context(), spec))
}

func TestFailedWorkOfAnEarlierTaskIsNotRetriedWithNoPayload(t *testing.T) {
	inWorld(t, func(w *world) {
		w.failOneOffAndPutForOtherTask(3*time.Minute, "42")
		w.until("4m")
		_, err := w.Retry(w.Context(), scheduler.Where{Job: "job"})
		w.wantRefusal(err, "another task")
		w.until("5m")
		w.wantPayloads("1m0s fail", "3m0s 42")
	})
}

func TestDiscardingAnEarlierPutsRunLeavesTheOneOffThatIsToCome(t *testing.T) {
	inWorld(t, func(w *world) {
		w.failOneOffAndPutForOtherTask(10*time.Minute, "fail")
		w.wantRetried(scheduler.Where{Job: "job"}, 1)
		w.until("3m")
		_, err := w.Discard(w.Context(), scheduler.Where{Job: "job"})
		w.must(err)
		w.until("11m")
		w.wantTicks("1m0s 1m0s 10m0s")
	})
}

func TestDeleteAfterDueLetsABackfillFinish(t *testing.T) {
	inWorld(t, func(w *world) {
		s := &service{takes: time.Second}
		w.tasks = []scheduler.Task{s.task()}
		w.start("a")
		w.must(w.Put(w.Context(), everyMinute("job", "42")))
		w.until("10s")
		w.backfill("job", "-5m", "-1m")
		w.deleteAfterDue()
		w.until("2m")
		s.wantSucceeded(w, 5)
		for id, calls := range s.calls {
			if calls[0].Payload != "42" {
				w.Errorf("%s has the payload %q", id, calls[0].Payload)
			}
		}
	})
}

func TestDeletedJobLeavesItsGroupsQueueWithItsLastRun(t *testing.T) {
	inWorld(t, func(w *world) {
		task := (&service{takes: time.Minute}).task()
		task.Group = "provider"
		w.tasks, w.groups = []scheduler.Task{task}, map[string]int{"provider": 1}
		w.start("a")
		w.putOneOffs(1, "1s")
		w.must(w.Put(w.Context(), w.oneOff(2*time.Second, "")))
		w.until("10s")
		w.deleteAfterDue()
		w.until("20s")
		w.must(w.Delete(w.Context(), "job"))
		w.until("2m")
		status, err := w.Status(w.Context())
		w.must(err)
		if status.Groups[0].Queued != 0 {
			w.Errorf("the group is %+v", status.Groups[0])
		}
	})
}

func TestConfiguredJobRunsBesideTheWaitingTicksOfTheStoredJobThatItSetsAside(t *testing.T) {
	for _, expression := range []string{"* * * * *", "@fixed-delay 1m"} {
		inWorld(t, func(w *world) {
			s := &service{downUntil: w.at("1m30s")}
			task := s.task()
			task.Delivery, task.RetryDelays = scheduler.AtLeastOnce, []time.Duration{3 * time.Minute}
			w.tasks = []scheduler.Task{task}
			a := w.start("a")
			w.must(w.Put(w.Context(), everyMinute("job", "42")))
			w.until("2m30s")
			w.must(a.Set(w.atLeastOnce(expression)))
			w.until("5m40s")
			a.Remove("job")
			w.until("5m50s")
			if len(w.runs) != 3 {
				w.Errorf("the configured job with %q has started %q", expression, w.starts)
			}
			w.until("5m59s")
			s.wantSucceeded(w, 2)
		})
	}
}

func TestWaitingTicksAreKeptWhenAStoredJobTakesAConfiguredOnesName(t *testing.T) {
	inWorld(t, func(w *world) {
		w.tasks = []scheduler.Task{w.atLeastOnceTask("task")}
		job := (&service{downUntil: w.at("1h")}).invoices()
		job.RetryDelays = []time.Duration{time.Hour}
		a := w.start("a", job)
		w.until("3m30s")
		a.Remove("job")
		w.must(w.Put(w.Context(), everyMinute("job", "42")))
		w.until("3m40s")
		w.wantRetried(scheduler.Where{Job: "job"}, 3)
		w.until("3m50s")
		w.wantPayloads("1m0s 42", "2m0s 42", "3m0s 42")
	})
}

func TestTicksBehindARetryWaitWhileAConfiguredJobHasTheirJobsName(t *testing.T) {
	inWorld(t, func(w *world) {
		s := &service{downUntil: w.at("1m30s")}
		task := s.task()
		task.Delivery, task.RetryDelays = scheduler.AtLeastOnce, []time.Duration{4 * time.Minute}
		w.tasks = []scheduler.Task{task}
		a := w.start("a")
		w.must(w.Put(w.Context(), scheduler.Spec{Name: "job", Task: "task", Schedule: schedule.MustParse("1-4 0 * * *")}))
		w.until("4m30s")
		w.must(a.Set(w.job("-", 0)))
		w.until("4m40s")
		a.Remove("job")
		w.until("7m")
		s.wantSucceeded(w, 4)
	})
}

func TestStoredJobCatchesUpAfterADisabledJobHasHadItsName(t *testing.T) {
	inWorld(t, func(w *world) {
		w.tasks = []scheduler.Task{w.atLeastOnceTask("task")}
		a := w.start("a")
		w.must(w.Put(w.Context(), everyMinute("job", "42")))
		w.until("30s")
		disabled := w.job("* * * * *", 0)
		disabled.Disabled = true
		w.must(a.Set(disabled))
		w.until("2m30s")
		a.Remove("job")
		w.until("2m40s")
		w.wantPayloads("1m0s 42", "2m0s 42")
	})
}

func TestTickThatFailsAfterItsJobHasGotAnotherTaskIsKept(t *testing.T) {
	inWorld(t, func(w *world) {
		task := (&service{takes: 20 * time.Second, downUntil: w.at("1h")}).task()
		task.Delivery = scheduler.AtLeastOnce
		other := w.task()
		other.Name = "other"
		w.tasks = []scheduler.Task{task, other}
		w.start("a")
		spec := scheduler.Spec{Name: "job", Task: "task", Schedule: schedule.MustParse("1 0 * * *"), Payload: "42"}
		w.must(w.Put(w.Context(), spec))
		w.until("1m10s")
		spec.Task, spec.Payload = "other", "43"
		w.must(w.Put(w.Context(), spec))
		w.until("2m")
		w.wantRetried(scheduler.Where{Job: "job"}, 1)
		w.until("3m")
		w.wantPayloads("1m0s 43")
	})
}

func TestPutDoesNotStartAFailedOneOffThatIsOutOfItsBounds(t *testing.T) {
	inWorld(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		w.start("a")
		w.must(w.Put(w.Context(), w.oneOff(time.Minute, "fail")))
		w.until("2m")
		spec := w.oneOff(time.Minute, "mended")
		spec.NotBefore = w.at("1h")
		effect, err := w.PutWithEffect(w.Context(), spec)
		w.must(err)
		if effect != scheduler.PutFailed {
			w.Errorf("the put's effect is %q", effect)
		}
		w.until("3m")
		w.wantPayloads("1m0s fail")
		w.wantRetried(scheduler.Where{Job: "job"}, 1)
		w.until("4m")
		w.wantPayloads("1m0s fail", "1m0s mended")
	})
}

func TestTriggerBehindARetryStartsOnceAPauseOfAllHoldsThat(t *testing.T) {
	inWorld(t, func(w *world) {
		s := &service{downUntil: w.at("1m30s")}
		task := s.task()
		task.RetryDelays = []time.Duration{time.Hour}
		w.tasks = []scheduler.Task{task}
		w.start("a")
		w.must(w.Put(w.Context(), scheduler.Spec{Name: "job", Task: "task", Schedule: schedule.MustParse("1 0 * * *")}))
		w.until("2m")
		id, err := w.TriggerWith(w.Context(), "job", scheduler.TriggerOptions{Queue: true})
		w.must(err)
		w.until("3m")
		_, err = w.PauseAll(w.Context(), scheduler.PauseOptions{})
		w.must(err)
		w.until("3m10s")
		if calls := s.calls[id]; len(calls) != 1 || calls[0].at.Before(w.at("3m")) {
			w.Errorf("the trigger's calls are %v", calls)
		}
	})
}

func TestOneOffThatIsPutAgainAfterAnotherOrADeleteRunsOnce(t *testing.T) {
	wantEffect := func(w *world, spec scheduler.Spec, want scheduler.PutEffect) {
		w.Helper()
		if effect, err := w.PutWithEffect(w.Context(), spec); err != nil || effect != want {
			w.Errorf("the put of %v gives %q, %v; want %q", spec.Payload, effect, err, want)
		}
	}
	withEachBase(t, func(w *world) {
		w.tasks = []scheduler.Task{w.slowTask(30 * time.Second)}
		a := w.start("a")
		first, second, third := w.oneOff(time.Minute, "first"), w.oneOff(2*time.Minute, "second"), w.oneOff(3*time.Minute, "third")
		w.must(w.Put(w.Context(), first))
		w.until("1m10s")
		w.deleteAfterDue()
		wantEffect(w, first, scheduler.PutUnchanged)
		w.until("1m40s")
		wantEffect(w, first, scheduler.PutDone)
		w.must(w.Put(w.Context(), second))
		w.until("2m40s")
		w.must(w.Put(w.Context(), third))
		a.stop()
		w.start("b")
		wantEffect(w, first, scheduler.PutDone)
		wantEffect(w, second, scheduler.PutDone)
		w.until("5m")
		w.wantPayloads("1m0s first", "2m0s second", "3m0s third")
	})
}

func TestDeleteAfterDueIsRefusedWhileOwedRunsAreSetAside(t *testing.T) {
	inWorld(t, func(w *world) {
		w.tasks = []scheduler.Task{w.atLeastOnceTask("task")}
		a := w.start("a")
		w.must(w.Put(w.Context(), everyMinute("job", "42")))
		w.must(w.Pause(w.Context(), "job"))
		w.until("2m10s")
		w.must(a.Set(w.job("* * * * *", 0)))
		w.until("2m20s")
		_, err := w.DeleteWhere(w.Context(), scheduler.Where{Job: "job"}, scheduler.DeleteOptions{AfterDue: true})
		if err == nil || !strings.Contains(err.Error(), "is owed runs") {
			w.Errorf("the delete gives %v", err)
		}
		w.must(w.Resume(w.Context(), "job"))
		w.until("2m30s")
		a.Remove("job")
		w.until("2m40s")
		w.wantPayloads("1m0s 42", "2m0s 42")
	})
}
