package scheduler_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
)

// replicaWithoutARight has an Elector and a Scheduler that start one by one.
type replicaWithoutARight struct {
	*world
	handle    *backend.Handle
	events    *bus.Bus
	candidate *leader.Candidate
	hasRight  atomic.Bool
}

func (w *world) withoutARight() *replicaWithoutARight {
	r := &replicaWithoutARight{world: w, handle: w.Connect().Backend(), events: bus.New(w.log.Logger)}
	r.candidate = leader.NewCandidate(r.events)
	backend.Unwrap(r.handle).Rights = backend.NewRights(func(context.Context) error {
		if r.hasRight.Load() {
			return nil
		}
		return backend.Denied(errors.New("it may not write the mailbox"))
	})
	return r
}

func (r *replicaWithoutARight) keepRunning(run func(context.Context) error) {
	var running sync.WaitGroup
	r.Cleanup(running.Wait)
	running.Go(func() {
		if err := run(r.Context()); err != nil {
			r.Error(err)
		}
	})
	synctest.Wait()
}

func (r *replicaWithoutARight) startElector() {
	elector, err := leader.NewElector(r.handle, r.events, leader.Config{Identity: "a", Log: r.log.Logger})
	r.must(err)
	r.keepRunning(elector.Run)
}

func (r *replicaWithoutARight) startScheduler() {
	s, err := scheduler.New(scheduler.Config{Candidate: r.candidate, Backend: r.handle, Identity: "a", Log: r.log.Logger})
	r.must(err)
	r.must(s.Set(r.job("* * * * *", 0)))
	r.keepRunning(s.Run)
}

func TestReplicaThatLacksARightLeadsOnlyOnceItHasIt(t *testing.T) {
	inWorld(t, func(w *world) {
		r := w.withoutARight()
		r.startScheduler()
		r.startElector()
		w.until("1m30s")
		r.hasRight.Store(true)
		w.until("2m")
		w.want("2m0s on a")
		if term := r.candidate.Context().Term(); term != 1 {
			w.Errorf("it leads in term %d, and so has campaigned without the right", term)
		}
	})
}

func TestSchedulerThatLacksARightGivesUpItsElectorsTerm(t *testing.T) {
	inWorld(t, func(w *world) {
		r := w.withoutARight()
		r.startElector()
		if !r.candidate.IsLeader() {
			w.Error("an Elector alone needs none of a Scheduler's rights, and does not lead")
		}
		r.startScheduler()
		w.until("2m")
		w.want()
		if r.candidate.IsLeader() {
			w.Error("it still leads")
		}
	})
}
