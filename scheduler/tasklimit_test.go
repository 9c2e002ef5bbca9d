package scheduler_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func (w *world) wantStarted(jobs ...string) {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	var got []string
	for _, run := range w.runs {
		got = append(got, run.Job)
	}
	if !slices.Equal(got, jobs) {
		w.Errorf("started %q, want %q", got, jobs)
	}
}

// putDueAfter stores a one-off that is due so long after midnight.
func (w *world) putDueAfter(name, task string, due time.Duration) {
	w.Helper()
	w.putAll([]scheduler.Spec{{Name: name, Task: task, Schedule: schedule.At(w.began.Add(due))}}, w.Control)
}

func TestJobsOverTheirTasksLimitAreQueuedAndStartOldestFirst(t *testing.T) {
	for _, catchUp := range []scheduler.CatchUp{scheduler.CatchUpLatest, scheduler.CatchUpNone} {
		inWorld(t, func(w *world) {
			task := w.burstTask(10 * time.Minute)
			task.MaxConcurrent, task.CatchUp = 1, catchUp
			w.tasks = []scheduler.Task{task}
			a := w.start("a")
			w.putDueAfter("z", "task", time.Minute)
			w.putDueAfter("y", "task", 2*time.Minute)
			w.putAll([]scheduler.Spec{{Name: "x", Task: "task", Schedule: schedule.MustParse("3 0 * * *")}}, w.Control)
			w.putDueAfter("later", "task", 30*time.Minute)
			w.until("5m")
			status, err := w.Status(w.Context())
			w.must(err)
			want := scheduler.GroupStatus{Name: "task:task", Task: "task", MaxConcurrent: 1, Running: 1, Queued: 2, OldestQueued: w.began.Add(2 * time.Minute).UTC()}
			if len(status.Groups) != 1 || fmt.Sprint(status.Groups[0]) != fmt.Sprint(want) {
				w.Errorf("%s: the status has %+v, want %+v", catchUp, status.Groups, want)
			}
			for name, queuedIn := range map[string]string{"z": "", "y": "task:task", "x": "task:task", "later": ""} {
				if job := w.statusOf(name); job.QueuedIn != queuedIn || job.Overdue {
					w.Errorf("%s: %s is queued in %q, and overdue: %t", catchUp, name, job.QueuedIn, job.Overdue)
				}
			}

			a.crash()
			w.until("6m")
			w.start("b")
			w.until("1h")
			w.wantStarted("z", "y", "x", "later")
			if status, err = w.Status(w.Context()); err != nil || len(status.Groups) > 0 {
				w.Errorf("%s: with nothing queued, the status has %+v, %v", catchUp, status.Groups, err)
			}
		})
	}
}

func TestFullTaskDoesNotHoldUpItsGroup(t *testing.T) {
	inWorld(t, func(w *world) {
		task, other := w.burstTask(10*time.Minute), w.burstTask(time.Hour)
		task.Group, task.MaxConcurrent = "database", 1
		other.Name, other.Group = "other", "database"
		w.tasks, w.groups = []scheduler.Task{task, other}, map[string]int{"database": 2}
		w.start("a")
		w.putDueAfter("first", "task", time.Minute)
		w.putDueAfter("second", "task", 2*time.Minute)
		w.putDueAfter("beside", "other", 3*time.Minute)
		w.putDueAfter("last", "other", 4*time.Minute)
		w.until("5m")
		w.wantStarted("first", "beside")
		w.until("15m")
		w.wantStarted("first", "beside", "second")
		w.until("25m")
		w.wantStarted("first", "beside", "second", "last")
	})
}

func TestRaisedLimitOfATaskAppliesAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		task := w.burstTask(time.Hour)
		task.MaxConcurrent = 2
		w.tasks = []scheduler.Task{task}
		a := w.start("a")
		w.putBurst(10, "")
		w.until("1h1m")
		before, _ := w.countRuns()
		task.MaxConcurrent = 7
		w.must(a.SetTasks(task))
		w.until("1h1m1s")
		if after, _ := w.countRuns(); before != 2 || after != 7 {
			w.Errorf("%d runs began, and then %d, want 2 and 7", before, after)
		}
	})
}

// launchingTask launches one run at a time, as commands do. Each takes a millisecond for that.
func (w *world) launchingTask() scheduler.Task {
	task, launching := w.burstTask(0), make(chan struct{}, 1)
	task.ReportsLaunch = true
	task.Func = func(ctx context.Context, run scheduler.Run) error {
		launching <- struct{}{}
		retry.Sleep(ctx, time.Millisecond)
		<-launching
		w.note(run)
		scheduler.Launched(ctx)
		retry.Sleep(ctx, time.Minute)
		return ctx.Err()
	}
	return task
}

func TestFewRunsAreClaimedAheadOfTheirLaunch(t *testing.T) {
	inWorld(t, func(w *world) {
		w.tasks = []scheduler.Task{w.launchingTask()}
		w.start("a")
		w.putBurst(800, "")
		for _, at := range []string{"1h0.1005s", "1h0.5005s"} {
			w.until(at)
			if begun, claimed := w.countRuns(); begun < 100 || claimed > begun+40 {
				w.Errorf("at %s, %d runs are claimed and %d have begun", at, claimed, begun)
			}
		}
		w.until("1h0.801s")
		if begun, _ := w.countRuns(); begun != 800 {
			w.Errorf("%d of 800 have begun, so launches have waited for claims", begun)
		}
	})
}

func TestSlowWritesClaimEnoughToKeepLaunchesGoing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.tasks = []scheduler.Task{w.launchingTask()}
		a := w.start("a")
		w.putBurst(800, "")
		w.until("59m")
		a.SetLedgerDelay(300 * time.Millisecond)
		w.until("1h4s")
		if begun, _ := w.countRuns(); begun != 800 {
			w.Errorf("%d of 800 have begun", begun)
		}
	})
}
