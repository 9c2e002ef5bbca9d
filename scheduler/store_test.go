package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// task returns a task named "task", whose runs fail if their payload is "fail".
func (w *world) task() scheduler.Task {
	return scheduler.Task{Name: "task", Func: func(_ context.Context, run scheduler.Run) error {
		if w.note(run); run.Payload == "fail" {
			return errors.New("it failed")
		}
		return nil
	}}
}

// oneOff returns a job named "job" of that task.
func (w *world) oneOff(after time.Duration, payload string) scheduler.Spec {
	return scheduler.Spec{Name: "job", Task: "task", Schedule: schedule.At(w.began.Add(after)), Payload: payload}
}

func everyMinute(name, payload string) scheduler.Spec {
	return scheduler.Spec{Name: name, Task: "task", Schedule: schedule.MustParse("* * * * *"), Payload: payload}
}

// putAll shares the calls out among the controls, 50 at a time.
func (w *world) putAll(specs []scheduler.Spec, controls ...*scheduler.Control) {
	var callers sync.WaitGroup
	for caller := range 50 {
		callers.Go(func() {
			for i := caller; i < len(specs); i += 50 {
				if err := controls[i%len(controls)].Put(w.Context(), specs[i]); err != nil {
					w.Error(err)
					return
				}
			}
		})
	}
	callers.Wait()
}

func (w *world) wantStored(names ...string) {
	w.Helper()
	specs, _, err := w.List(w.Context(), scheduler.ListQuery{})
	w.must(err)
	var got []string
	for _, spec := range specs {
		got = append(got, spec.Name)
	}
	if !slices.Equal(got, names) {
		w.Errorf("the stored jobs are %q, want %q", got, names)
	}
}

func TestJobPutThroughAFollowerRunsOnEachLeaderUntilItIsDeleted(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		a, b := w.start("a"), w.start("b")
		w.must(b.control.Put(w.Context(), everyMinute("job", "customer 42")))
		w.until("1m30s")
		a.stop()
		w.until("2m30s")
		w.must(w.Pause(w.Context(), "job"))
		w.until("3m30s")
		w.must(w.Resume(w.Context(), "job"))
		spec, err := w.Get(w.Context(), "job")
		if err != nil || spec.Payload != "customer 42" || spec.Task != "task" || spec.Schedule.String() != everyMinute("", "").Schedule.String() {
			t.Errorf("Get gives %+v, %v", spec, err)
		}
		w.until("4m30s")
		w.wantCounts(counts{"succeeded": 3, "paused": 1})

		w.must(w.Delete(w.Context(), "job"))
		w.until("10m30s")
		w.wantStored()
		if _, err := w.Get(w.Context(), "job"); !errors.Is(err, scheduler.ErrUnknownJob) {
			t.Errorf("Get of a deleted job: %v", err)
		}
		w.must(w.Put(w.Context(), everyMinute("job", "again")))
		w.until("11m30s")
		w.want("1m0s on a", "2m0s on b", "4m0s on b", "11m0s on b")
		if first, last := w.runs[0], w.runs[3]; first.Job != "job" || first.Task != "task" || first.Payload != "customer 42" || last.Payload != "again" {
			t.Errorf("the runs were %+v", w.runs)
		}
	})
}

func TestPutsBetweenTermsAreNotHeldUpByTheWriteBudget(t *testing.T) {
	inWorld(t, func(w *world) {
		w.WriteBudget = 64 << 10
		w.tasks = []scheduler.Task{w.task()}
		a := w.start("a")
		w.until("10s")
		a.stop()
		sender, began := w.operator(0), time.Now()
		for i := range 50 {
			spec := w.oneOff(time.Hour, strings.Repeat("x", scheduler.MaxPayload))
			spec.Name = fmt.Sprint("job-", i)
			w.must(sender.Put(w.Context(), spec))
		}
		if took := time.Since(began); took > time.Second {
			w.Errorf("50 puts took %v", took)
		}
	})
}

func TestOneOffRunsOnceThoughThereIsNoLeader(t *testing.T) {
	for name, story := range map[string]func(w *world){
		"put before the first term": func(w *world) {
			w.must(w.WithTasks(func(string) bool { return true }).Put(w.Context(), w.oneOff(time.Minute, "")))
		},
		"put between terms": func(w *world) {
			w.start("a").stop()
			w.until("2m")
			w.must(w.Put(w.Context(), w.oneOff(time.Minute, "")))
		},
		"put after a crash": func(w *world) {
			a := w.start("a")
			w.until("10s")
			a.Kill()
			w.must(w.Put(w.Context(), w.oneOff(time.Minute, "")))
		},
		"due between terms": func(w *world) {
			a := w.start("a")
			w.must(w.Put(w.Context(), w.oneOff(time.Minute, "")))
			a.stop()
		},
	} {
		t.Run(name, func(t *testing.T) {
			withEachBase(t, func(w *world) {
				w.tasks = []scheduler.Task{w.task()}
				story(w)
				w.until("5m")
				b := w.start("b")
				w.until("6m")
				b.stop()
				w.start("c")
				w.until("7m")
				if len(w.runs) != 1 || w.runs[0].Identity != "b" || !w.runs[0].Tick.Equal(w.began.Add(time.Minute)) {
					t.Errorf("it started as %q", w.starts)
				}
				w.wantStored()
			})
		})
	}
}

func TestFinishedOneOffIsDroppedAndRunsAgainOnlyIfItChanges(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		w.start("a")
		for _, clock := range []string{"0s", "30s", "2m", "50m"} {
			w.until(clock)
			w.must(w.Put(w.Context(), w.oneOff(time.Minute, "first")))
		}
		w.want("1m0s on a")
		w.wantStored()
		w.must(w.Put(w.Context(), w.oneOff(time.Minute, "second")))
		w.must(w.Put(w.Context(), w.oneOff(time.Minute, "second")))
		w.until("3h")
		if len(w.runs) != 2 || w.runs[1].Payload != "second" || w.runs[1].ID == w.runs[0].ID {
			t.Errorf("the runs were %+v", w.runs)
		}
		if status, err := w.Status(w.Context()); err != nil || len(status.Jobs) != 0 {
			t.Errorf("the status has %+v, %v", status.Jobs, err)
		}
		if results := w.results("job"); len(results) != 2 || results[0].Task != "task" {
			t.Errorf("the history has %+v", results)
		}
	})
}

func TestFailedOneOffStaysAndCanBeTriggered(t *testing.T) {
	inWorld(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		a := w.start("a")
		w.must(w.Put(w.Context(), w.oneOff(time.Minute, "fail")))
		w.until("2m")
		a.stop() // a day of renewals would only slow the test
		w.until("23h")
		w.start("b")
		w.wantCounts(counts{"failed": 1})
		_, err := w.Trigger(w.Context(), "job")
		w.must(err)
		w.until("26h")
		if len(w.runs) != 2 || w.runs[1].Payload != "fail" {
			t.Errorf("the runs were %+v", w.runs)
		}
		w.wantStored("job")
	})
}

func TestStoredJobWaitsForALeaderWithItsTask(t *testing.T) {
	withEachBase(t, func(w *world) {
		old := w.start("old")
		w.tasks = []scheduler.Task{w.task()}
		w.must(w.start("new").control.Put(w.Context(), w.oneOff(time.Minute, "")))
		w.until("5m")
		if status := w.status(); !status.TaskMissing || status.Overdue {
			t.Errorf("the status is %+v", status)
		}
		old.stop()
		w.want("1m0s on new at 5m0s")
	})
}

func TestPutThatIsRefusedNamesTheCauseAndWritesNothing(t *testing.T) {
	with := func(change func(*scheduler.Spec)) scheduler.Spec {
		spec := everyMinute("stored", "changed")
		change(&spec)
		return spec
	}
	cases := []struct {
		spec scheduler.Spec
		want error
		text string
	}{
		{everyMinute("stored", strings.Repeat("x", scheduler.MaxPayload+1)), scheduler.ErrBadSpec, "4096"},
		{everyMinute("stored", "a\x00b"), scheduler.ErrBadSpec, "payload"},
		{everyMinute("stored", "\xff"), scheduler.ErrBadSpec, "payload"},
		{everyMinute("two words", ""), scheduler.ErrBadSpec, "two words"},
		{everyMinute("on-failure.job", ""), scheduler.ErrBadSpec, "on-failure."},
		{everyMinute("job", ""), scheduler.ErrNameTaken, "config"},
		{with(func(s *scheduler.Spec) { s.Task = "tsak" }), scheduler.ErrUnknownTask, `["task"]`},
		{with(func(s *scheduler.Spec) { s.Schedule = schedule.Schedule{} }), scheduler.ErrBadSpec, "schedule"},
		{with(func(s *scheduler.Spec) { s.Schedule = schedule.Custom("mine", cron.Every(time.Hour)) }), scheduler.ErrBadSpec, "schedule"},
	}
	withEachBase(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		a := w.start("a", w.job("-", 0))
		w.must(w.Put(w.Context(), everyMinute("stored", "as it was")))
		for _, when := range []string{"with a leader", "with none"} {
			for _, c := range cases {
				if err := w.Put(w.Context(), c.spec); !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.text) {
					t.Errorf("%s, %.80v gives %v, want %v and %q", when, c.spec, err, c.want, c.text)
				}
			}
			if err := w.Delete(w.Context(), "job"); !errors.Is(err, scheduler.ErrRefused) {
				t.Errorf("%s, deleting a configured job gives %v", when, err)
			}
			a.stop()
		}
		w.wantStored("stored")
		if spec, _ := w.Get(w.Context(), "stored"); spec.Payload != "as it was" {
			t.Errorf("the stored job is %+v", spec)
		}
	})
}

func TestFullStoreRefusesAJobAndKeepsRunningTheOthers(t *testing.T) {
	inWorld(t, func(w *world) {
		w.WriteBudget, w.tasks = 1<<30, []scheduler.Task{w.task()}
		a := w.start("a")
		specs := make([]scheduler.Spec, 2000)
		for i := range specs {
			specs[i] = w.oneOff(time.Hour, strings.Repeat("x", scheduler.MaxPayload))
			specs[i].Name = fmt.Sprint("job-", i)
		}
		stored := 1400 // these fit, and are put together to save time
		w.putAll(specs[:stored], a.control)
		var err error
		for ; stored < len(specs); stored++ {
			if err = a.control.Put(w.Context(), specs[stored]); err != nil {
				break
			}
		}
		if !errors.Is(err, scheduler.ErrFull) {
			t.Fatalf("after %d jobs: %v", stored, err)
		}
		w.until("1h1m")
		if len(w.runs) != stored {
			t.Errorf("%d of %d ran", len(w.runs), stored)
		}
		w.must(a.control.Put(w.Context(), everyMinute("there-is-room-again", strings.Repeat("x", scheduler.MaxPayload))))
	})
}

func TestListGivesPagesInOrderOfName(t *testing.T) {
	withEachBase(t, func(w *world) {
		other := w.task()
		other.Name = "other"
		w.SmallLedger, w.tasks = 2, []scheduler.Task{w.task(), other}
		w.start("a", w.job("-", 0))
		specs := []scheduler.Spec{everyMinute("e", ""), everyMinute("d", ""), everyMinute("c", ""), everyMinute("b", ""), everyMinute("a", "")}
		specs[1].Task = "other"
		w.putAll(specs, w.Control)

		var pages []string
		for query := (scheduler.ListQuery{Task: "task", Limit: 2}); len(pages) == 0 || query.After != ""; {
			page, next, err := w.List(w.Context(), query)
			w.must(err)
			pages, query.After = append(pages, page[0].Name+page[1].Name), next
		}
		if !slices.Equal(pages, []string{"ab", "ce"}) {
			t.Errorf("the pages are %q", pages)
		}
	})
}

func TestStoredJobRestsWhileAConfiguredOneHasItsName(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		a := w.start("a")
		w.must(w.Put(w.Context(), everyMinute("job", "stored")))
		w.until("1m30s")
		w.must(a.Set(w.job("* * * * *", 0)))
		w.until("2m30s")
		a.Remove("job")
		w.until("3m30s")
		w.want("1m0s on a", "2m0s on a", "3m0s on a")
		if len(w.runs) == 3 && (w.runs[1].Payload != "" || w.runs[2].Payload != "stored") {
			t.Errorf("the runs were %+v", w.runs)
		}
		w.log.Want(t, 1, "level=WARN", "a configured job has the name of a stored one")
	})
}

func TestTriggerWithAKeyRunsOnce(t *testing.T) {
	withEachBase(t, func(w *world) {
		a := w.start("a", w.job("-", 10*time.Second))
		trigger := func(key string) string {
			id, err := w.TriggerWith(w.Context(), "job", scheduler.TriggerOptions{Key: key})
			w.must(err)
			return id
		}
		first := trigger("order-7")
		whileItRuns := trigger("order-7")
		w.until("1m")
		a.stop()
		withNoLeader := trigger("order-7")
		w.start("b", w.job("-", 10*time.Second))
		w.until("5m")
		if later := trigger("order-7"); whileItRuns != first || withNoLeader != first || later != first || trigger("order-8") == first {
			t.Errorf("one key gave %q, %q, %q and %q, or another key the same", first, whileItRuns, withNoLeader, later)
		}
		w.until("6m")
		if result, err := w.Control.Wait(w.Context(), first); err != nil || result.Outcome != scheduler.Succeeded || len(w.runs) != 2 {
			t.Errorf("the starts were %q, and the first result %+v, %v", w.starts, result, err)
		}
	})
}
