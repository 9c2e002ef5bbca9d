package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/testkit/awkward"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// These tests are about data that is as hard to store as the limits allow. None of it may stop a write.

// likeKubernetes gives the world small records. The function that it returns checks that
// each write has fitted one, and that the first leader still starts the job named "job".
func (w *world) likeKubernetes() (wantAllWell func()) {
	w.WriteBudget, w.replicaLog = 100<<10, slog.New(slog.DiscardHandler)
	m := w.meter()
	return func() {
		w.Helper()
		w.wantFirstLeaderAtWork()
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, write := range m.writes {
			if write.Bytes > backend.KubernetesMaxBytes {
				w.Fatalf("a write at %v has %d bytes", write.Sent.Sub(w.began), write.Bytes)
			}
		}
	}
}

func (w *world) wantFirstLeaderAtWork() {
	w.Helper()
	time.Sleep(2 * time.Minute)
	before := w.status().Counts[scheduler.Succeeded]
	time.Sleep(time.Minute)
	if after, role := w.status().Counts[scheduler.Succeeded], w.role(); after == before || role.Term != 1 {
		w.Fatalf("the job had %d successes and a minute later %d, in term %d", before, after, role.Term)
	}
}

func TestNoJobsDataStopsAnotherJob(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withEachBase(t, func(w *world) {
				w.replicaLog = slog.New(slog.DiscardHandler)
				wantAllWell := w.wantFirstLeaderAtWork
				if backend.Unwrap(w.Backend()).Rows == nil {
					wantAllWell = w.likeKubernetes()
				}
				w.tasks = awkward.Tasks()
				w.start("a", append(w.manyJobs(int(seed%2)*101, "-"), w.job("*/10 * * * * *", 0))...)
				user := awkward.NewUser(seed, w.Control)
				for range 150 {
					w.must(user.Act(w.Context()))
					time.Sleep(200 * time.Millisecond)
				}
				wantAllWell()
				w.must(user.CheckPayloads(w.Context()))
			})
		})
	}
}

func TestSearchForAnAllowedTickThatEndsBeyondTheYear9999StopsNoJob(t *testing.T) {
	inWorld(t, func(w *world) {
		// The search gives up at the 1,001st tick, which is the first beyond that year.
		const delay, period = 2940, 2919 // days
		var dates []string
		for i := range 1000 {
			dates = append(dates, w.began.AddDate(0, 0, delay+i*period).Format(time.DateOnly))
		}
		rare := w.job("-", 0)
		rare.Name, rare.Schedule = "rare", schedule.FixedRate(period*day).WithInitialDelay(delay*day)
		rare.Except = []*schedule.Calendar{w.dates(dates...)}
		w.start("a", rare, w.job("*/10 * * * * *", 0))
		w.wantFirstLeaderAtWork()
	})
}

// busyTask has runs that overlap, and last until the test ends.
func busyTask() scheduler.Task {
	return scheduler.Task{Name: "task", Overlap: scheduler.OverlapAllow, Func: func(ctx context.Context, _ scheduler.Run) error {
		<-ctx.Done()
		return ctx.Err()
	}}
}

func TestChangeOfAJobWithManyRunsAndALargePayloadStopsNoJob(t *testing.T) {
	spec := scheduler.Spec{Name: "busy", Task: "task", Schedule: schedule.MustParse("* 0 0 * * *"), Payload: strings.Repeat("<", scheduler.MaxPayload)}
	changed := spec
	changed.Payload = "small"
	for name, change := range map[string]func(w *world) error{
		"a put":    func(w *world) error { return w.Put(w.Context(), changed) },
		"a delete": func(w *world) error { return w.Delete(w.Context(), spec.Name) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				wantAllWell := w.likeKubernetes()
				w.tasks = []scheduler.Task{busyTask()}
				w.start("a", w.job("*/10 * * * * *", 0))
				w.must(w.Put(w.Context(), spec))
				w.until("90s")
				if err := change(w); !errors.Is(err, scheduler.ErrFull) {
					w.Errorf("got %v; want a refusal, since the runs' payloads do not fit", err)
				}
				w.must(w.Put(w.Context(), spec)) // it changes nothing
				wantAllWell()
				_, err := w.Cancel(w.Context(), spec.Name, "")
				w.must(err)
				time.Sleep(2 * time.Second)
				w.must(change(w))
			})
		})
	}
}

func TestManyLongErrorsWithNotificationsStopNoJob(t *testing.T) {
	for name, test := range map[string]struct {
		jobs     int
		alphabet string
	}{
		"that do not compress": {2000, awkward.Printable},
		"in a small ledger":    {99, awkward.Escaped},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				wantAllWell := w.likeKubernetes()
				w.tasks = []scheduler.Task{{Name: "tell", Func: func(context.Context, scheduler.Run) error { return nil }}}
				jobs := w.manyJobs(test.jobs, "1 0 * * *")
				for i := range jobs {
					text := awkward.Text(rand.New(rand.NewPCG(1, uint64(i))), test.alphabet, 2000)
					jobs[i].OnFailure = "tell"
					jobs[i].Func = func(context.Context, scheduler.Run) error {
						time.Sleep(time.Until(w.began.Add(2 * time.Minute)))
						return errors.New(text)
					}
				}
				w.start("a", append(jobs, w.job("*/10 * * * * *", 0))...)
				w.until("5m")
				wantAllWell()
			})
		})
	}
}

func TestLongReasonsOfPausesStopNoJob(t *testing.T) {
	inWorld(t, func(w *world) {
		wantAllWell := w.likeKubernetes()
		w.start("a", append(w.manyJobs(900, "-"), w.job("*/10 * * * * *", 0))...)
		w.until("5s")
		paused, err := w.PauseAll(w.Context(), scheduler.PauseOptions{Reason: strings.Repeat("<", 200)})
		if paused != 901 || err != nil {
			w.Errorf("%d jobs were paused: %v", paused, err)
		}
		w.must(w.Resume(w.Context(), "job"))
		wantAllWell()
	})
}
