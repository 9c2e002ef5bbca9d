package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// These tests are about a put or a delete that meets a run, a failover or other requests.

func TestOneOffIsJudgedByItsLatestPutNotByAnOlderRun(t *testing.T) {
	for name, c := range map[string]struct {
		overlap scheduler.Overlap
		pause   bool
	}{
		"it fails beside the older run":      {overlap: scheduler.OverlapAllow},
		"it is skipped during the older run": {pause: true},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.tasks = []scheduler.Task{{Name: "task", Overlap: c.overlap, Func: func(_ context.Context, run scheduler.Run) error {
					if run.Payload == "fail" {
						return errors.New("it failed")
					}
					time.Sleep(5 * time.Minute)
					return nil
				}}}
				w.start("a")
				w.must(w.Put(w.Context(), w.oneOff(time.Minute, "slow")))
				w.until("2m")
				w.must(w.Put(w.Context(), w.oneOff(3*time.Minute, "fail")))
				if c.pause {
					w.must(w.Pause(w.Context(), "job"))
				}
				w.until("4m")
				w.must(w.Resume(w.Context(), "job"))
				w.until("10m")
				w.wantStored("job")
			})
		})
	}
}

func TestStoredJobGoesOnFromItsPutThoughThereIsNoLeader(t *testing.T) {
	daily := func(expression, payload string) scheduler.Spec {
		return scheduler.Spec{Name: "job", Task: "task", Schedule: schedule.MustParse(expression), Payload: payload}
	}
	for name, story := range map[string]func(w *world, a *replica){
		"a change of schedule": func(w *world, a *replica) {
			w.must(w.Put(w.Context(), daily("0 6 * * *", "")))
			a.stop()
			w.until("1m")
			w.must(w.Put(w.Context(), daily("2 0 * * *", "")))
		},
		"a new job whose payload changes after its tick": func(w *world, a *replica) {
			a.stop()
			w.must(w.Put(w.Context(), daily("2 0 * * *", "first")))
			w.until("3m")
			w.must(w.Put(w.Context(), daily("2 0 * * *", "second")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			withEachBase(t, func(w *world) {
				w.tasks = []scheduler.Task{w.task()}
				a := w.start("a")
				w.until("10s")
				story(w, a)
				w.until("5m")
				w.start("b")
				w.want("2m0s on b at 5m0s")
			})
		})
	}
}

func TestOneOffThatIsPutAgainWithATaskThatExistsRunsAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		w.tasks[0].CatchUpWindow = time.Minute
		w.start("a")
		spec := w.oneOff(time.Minute, "")
		spec.Task = "missing"
		w.must(w.WithTasks(func(string) bool { return true }).Put(w.Context(), spec))
		w.until("10m")
		w.must(w.Put(w.Context(), w.oneOff(time.Minute, "")))
		w.want("1m0s on a at 10m0s")
	})
}

func TestJobThatWasDeletedBeforeTheFirstTermNeverRuns(t *testing.T) {
	inWorld(t, func(w *world) {
		w.WriteBudget, w.tasks = 1<<30, []scheduler.Task{w.task()} // a budget makes records as small as on Kubernetes
		control := w.WithTasks(func(string) bool { return true })
		w.must(control.Put(w.Context(), w.oneOff(0, "")))
		// These are more than one write takes, so the delete is left for a later one.
		for i := range backend.KubernetesMaxBytes / 4 / scheduler.MaxPayload {
			spec := w.oneOff(day, strings.Repeat("x", scheduler.MaxPayload))
			spec.Name = fmt.Sprint("other-", i)
			w.must(control.Put(w.Context(), spec))
		}
		w.must(control.Delete(w.Context(), "job"))
		w.start("a")
		time.Sleep(time.Minute)
		w.want()
	})
}
