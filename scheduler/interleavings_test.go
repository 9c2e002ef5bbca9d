package scheduler_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// These tests each bring about one rare order of requests, copies and faults.

// restless returns a job that has a new claim in each write, and whose runs are not noted.
func restless() scheduler.Job {
	return scheduler.Job{Name: "restless", Schedule: schedule.MustParse("@fixed-rate 100ms"), Func: func(context.Context, scheduler.Run) error { return nil }}
}

// forceReread makes a leader that has the restless job give up a write, and read all entries again.
func (w *world) forceReread(leader *replica) {
	leader.SetDeaf(true)
	defer leader.SetDeaf(false)
	w.must(w.Pause(w.Context(), "restless"))
	time.Sleep(200 * time.Millisecond)
}

// startOn is start for a replica whose Store is changed first.
func (w *world) startOn(change func(*backend.Store), identity string, jobs ...scheduler.Job) {
	b, log := w.Connect().Backend(), slog.New(slog.DiscardHandler)
	change(backend.Unwrap(b))
	events := bus.New(log)
	candidate := leader.NewCandidate(events)
	elector, err := leader.NewElector(b, events, leader.Config{Identity: identity, Log: log})
	w.must(err)
	s, err := scheduler.New(scheduler.Config{Candidate: candidate, Backend: b, Identity: identity, Log: log})
	w.must(err)
	w.must(s.Set(jobs...))
	var running sync.WaitGroup
	running.Go(func() { _ = elector.Run(w.Context()) })
	running.Go(func() { _ = s.Run(w.Context()) })
	w.Cleanup(running.Wait)
}

// failsOnce loses one write.
type failsOnce struct {
	backend.Record[[]byte]
	failed *atomic.Bool
}

func (f failsOnce) Swap(ctx context.Context, old backend.Version, value []byte) (backend.Version, error) {
	if !f.failed.Swap(true) {
		return backend.Missing, errors.New("the connection was reset")
	}
	return f.Record.Swap(ctx, old, value)
}

func TestOneFailedCopyCostsNoPause(t *testing.T) {
	inWorld(t, func(w *world) {
		w.WriteBudget = 1 << 20
		a := w.start("a", w.job("* * * * *", 0))
		w.must(w.Pause(w.Context(), "job"))
		a.stop()
		var failed atomic.Bool
		w.startOn(func(s *backend.Store) {
			for i := range s.Shards {
				s.Shards[i] = failsOnce{s.Shards[i], &failed}
			}
		}, "b", w.manyJobs(10_000, "0 0 1 6 *")...)
		w.until("2m")
		if role := w.role(); role.Term != 2 {
			w.Errorf("the term is %d", role.Term)
		}
		if !w.status().Paused {
			w.Error("the pause is lost")
		}
	})
}

func TestLeaderThatReadsAgainGoesOnDespiteADamagedShard(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a", append(w.beside(150), restless())...)
		w.until("1m")
		w.damageShard(6) // the pause reads others
		w.forceReread(a)
		w.until("5m10s") // its check of the shards has come
		w.wantEachSecond()
		w.wantLedger(withBase, 152)
	})
}

func TestReplayedPauseComesBeforeTheJobsFirstPlan(t *testing.T) {
	withEachBase(t, func(w *world) {
		job := w.job("* * * * *", 0)
		job.CatchUp = scheduler.CatchUpLatest
		w.start("old", job).stop()
		a := w.start("a") // which lacks the job
		w.until("1m30s")
		w.StallLedger(true)
		w.must(w.operator(0).Pause(w.Context(), "job"))
		a.crash()
		w.RollBackLedger()
		w.StallLedger(false)
		w.until("2m30s")
		w.start("b", job)
		w.until("5m")
		w.want()
	})
}

func TestForgetRepeatsNoTickOnASlowerClock(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("* * * * *", 0)
		a := w.start("a", job)
		a.SetSkew(20 * time.Second)
		w.until("45s")
		a.Remove("job")
		w.must(w.Forget(w.Context(), "job"))
		a.stop()
		w.start("b", job)
		w.until("1m30s")
		w.want("1m0s on a at 40s")
	})
}

func TestTriggersWithNoLeaderAreBoundedOverAllJobs(t *testing.T) {
	inWorld(t, func(w *world) {
		jobs := w.manyJobs(3, "-")
		a := w.start("a", jobs...)
		w.until("5s")
		a.stop()
		accepted := 0
		for i := range 300 {
			if _, err := w.Trigger(w.Context(), jobs[i%3].Name); err == nil {
				accepted++
			}
		}
		if accepted != 100 {
			w.Errorf("%d triggers wait", accepted)
		}
	})
}

// A leader that waits for copies answers no letter, so senders nudge it.
func TestNudgesDoNotUndoTheCopiesThatALeaderWaitsFor(t *testing.T) {
	inWorld(t, func(w *world) {
		w.WriteBudget, w.replicaLog = 16<<10, slog.New(slog.DiscardHandler)
		jobs := w.manyJobs(2000, "@fixed-rate 1m")
		for i := range jobs {
			jobs[i].Name = fmt.Sprintf("%x", sha256.Sum224([]byte(jobs[i].Name))) // which does not compress
			jobs[i].Schedule = jobs[i].Schedule.WithInitialDelay(time.Duration(i) * 30 * time.Millisecond)
		}
		w.start("a", jobs...)
		operator := w.operator(0)
		w.until("3m")
		before := w.started()
		for range 10 {
			w.must(operator.Pause(w.Context(), jobs[0].Name))
			time.Sleep(6 * time.Second)
			w.must(operator.Resume(w.Context(), jobs[0].Name))
			time.Sleep(6 * time.Second)
		}
		if n := w.started() - before; n < 2000 {
			w.Errorf("%d of 4000 ticks ran", n)
		}
	})
}

func (w *world) started() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.runs)
}
