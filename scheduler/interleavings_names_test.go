package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/internal/remote"
)

// These tests are about a job's name that passes to other work: to another task, or
// between a stored job and a configured one.

// resumableTask returns a task whose runs last until they are cancelled.
func (w *world) resumableTask(name string) scheduler.Task {
	return scheduler.Task{Name: name, OnInterrupt: scheduler.OnInterruptResume, Func: func(ctx context.Context, run scheduler.Run) error {
		w.note(run)
		return untilCancelled(ctx)
	}}
}

func (w *world) putForTask(task string, at time.Duration, payload string) {
	w.Helper()
	spec := w.oneOff(at, payload)
	spec.Task = task
	w.must(w.Put(w.Context(), spec))
}

// wantWork describes each start as "task(payload)".
func (w *world) wantWork(want ...string) {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	var got []string
	for _, run := range w.runs {
		got = append(got, fmt.Sprintf("%s(%s)", run.Task, run.Payload))
	}
	if !slices.Equal(got, want) {
		w.Errorf("started %q, want %q", got, want)
	}
}

func TestInterruptedRunIsNeverResumedByOtherWork(t *testing.T) {
	for name, c := range map[string]struct {
		// story begins while the stored job runs, and returns the next leader's configured jobs.
		story func(w *world) []scheduler.Job
		want  []string
		// ends has what the log says of the interrupted run, if that has ended unfinished.
		ends []string
	}{
		"another task": {func(w *world) []scheduler.Job {
			w.putForTask("erase", time.Hour, "7")
			return nil
		}, []string{"remind(42)"}, []string{"level=ERROR", "run given up"}},
		"another task after a delete": {func(w *world) []scheduler.Job {
			w.must(w.Delete(w.Context(), "job"))
			w.putForTask("erase", time.Hour, "7")
			return nil
		}, []string{"remind(42)"}, []string{"run cancelled", "the job was deleted"}},
		"a configured job": {func(w *world) []scheduler.Job {
			return []scheduler.Job{w.resumable(untilCancelled)}
		}, []string{"remind(42)"}, nil},
		"its own task again": {func(w *world) []scheduler.Job {
			w.putForTask("erase", time.Hour, "7")
			w.putForTask("remind", time.Hour, "7")
			return nil
		}, []string{"remind(42)", "remind(42)"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.tasks = []scheduler.Task{w.resumableTask("remind"), w.resumableTask("erase")}
				a := w.start("a")
				w.putForTask("remind", time.Minute, "42")
				w.until("2m")
				w.start("b", c.story(w)...)
				a.crash()
				w.until("3m")
				w.wantWork(c.want...)
				if c.ends != nil {
					w.log.Want(t, 1, c.ends...)
				} else if status := w.status(); status.Waiting+len(status.Running) != 1 {
					t.Errorf("the run is not kept: %+v", status)
				}
			})
		})
	}
}

func TestStoredJobInheritsNoRunOfARemovedJob(t *testing.T) {
	inWorld(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		w.tasks[0].OnInterrupt = scheduler.OnInterruptRerun
		follower := w.jobAfterExport(time.Hour)
		follower.OnInterrupt = scheduler.OnInterruptRerun
		a := w.start("a", w.export(), follower)
		w.start("b", w.export())
		w.until("1m30s")
		a.crash()
		w.until("3m30s")
		w.putForTask("task", time.Hour, "7")
		w.until("5m")
		w.wantWork("()")
		w.wantCounts(counts{"interrupted": 1, "schedule-changed": 2})
	})
}

// failingRemote is remote work whose attempts fail at the given time, or at once after it.
type failingRemote struct {
	*world
	failsAt time.Duration
}

func (failingRemote) Attend(*remote.Term) {}

func (r failingRemote) Follow(ctx context.Context, a *remote.Attempt) error {
	if a.Place == "" {
		r.note(scheduler.Run{Task: a.Task})
		if a.SavePlace(ctx, "here") != nil {
			return remote.ErrLeft
		}
	}
	select {
	case <-ctx.Done():
		return remote.ErrLeft
	case <-time.After(time.Until(r.began.Add(r.failsAt))):
		return errors.New("exit code 1")
	}
}

func TestAdoptedRunIsNeverRetriedByAnotherTask(t *testing.T) {
	inWorld(t, func(w *world) {
		work := failingRemote{w, 5 * time.Minute}
		w.tasks = []scheduler.Task{{Name: "remind", Remote: work, Retries: 1}, {Name: "erase", Remote: work, Retries: 1}}
		a := w.start("a")
		w.start("b")
		w.putForTask("remind", time.Minute, "42")
		w.until("2m")
		w.putForTask("erase", time.Hour, "7")
		a.stop()
		w.until("10m")
		w.wantWork("remind()")
		w.wantCounts(counts{"failed": 1})
	})
}

// keptRemote is remote work that is found again by its run's ID, as a finished Kubernetes Job is.
type keptRemote struct{ *world }

func (keptRemote) Attend(*remote.Term) {}

func (r keptRemote) Follow(_ context.Context, a *remote.Attempt) error {
	r.mu.Lock()
	exists := slices.ContainsFunc(r.runs, func(run scheduler.Run) bool { return run.ID == a.RunID })
	r.mu.Unlock()
	if !exists {
		r.note(scheduler.Run{Task: a.Task, ID: a.RunID})
	}
	return nil
}

func TestOneOffThatWasDroppedAndIsPutAgainGetsRemoteWorkOfItsOwn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.tasks = []scheduler.Task{{Name: "task", Remote: keptRemote{w}}}
		w.start("a")
		w.putForTask("task", time.Minute, "first")
		w.until("1h5m")
		w.putForTask("task", time.Minute, "second")
		w.until("1h6m")
		w.wantWork("task()", "task()")
	})
}

func TestOneOffRunsOnceThoughAConfiguredJobHadItsNameMeanwhile(t *testing.T) {
	inWorld(t, func(w *world) {
		kathmandu, err := time.LoadLocation("Asia/Kathmandu")
		w.must(err)
		w.tasks = []scheduler.Task{{Name: "task", TimeZone: kathmandu, Func: w.job("-", time.Minute).Func}}
		a := w.start("a")
		w.putForTask("task", time.Minute, "42")
		w.until("1m30s")
		w.must(a.Set(w.job("-", 0)))
		w.until("3m")
		a.Remove("job")
		w.until("5m")
		w.wantWork("task(42)")
	})
}

func TestPauseHoldsThoughAConfiguredJobHadTheNameMeanwhile(t *testing.T) {
	inWorld(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		a := w.start("a")
		w.must(w.Put(w.Context(), everyMinute("job", "")))
		w.must(w.Pause(w.Context(), "job"))
		w.must(a.Set(w.job("-", 0)))
		w.until("30s")
		a.Remove("job")
		w.until("3m")
		w.want()
	})
}

func TestConfiguredJobBeginsAnewUnderTheNameOfADeletedOne(t *testing.T) {
	for _, paused := range []bool{false, true} {
		inWorld(t, func(w *world) {
			w.tasks = []scheduler.Task{w.task()}
			a := w.start("a")
			w.must(w.Put(w.Context(), everyMinute("job", "")))
			w.until("1m30s")
			if paused {
				w.must(w.Pause(w.Context(), "job"))
			}
			w.must(w.Delete(w.Context(), "job"))
			w.until("3m30s")
			w.must(a.Set(w.job("* * * * *", 0)))
			w.until("5m30s")
			w.want("1m0s on a", "4m0s on a", "5m0s on a")
		})
	}
}
