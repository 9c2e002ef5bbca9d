package scheduler_test

import (
	"context"
	"testing"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/internal/remote"
)

// slowRemote is remote work that is never known to have begun. It passes on each attempt.
type slowRemote struct {
	target   string
	attempts chan *remote.Attempt
}

func (slowRemote) Attend(*remote.Term) {}

func (r slowRemote) Target() string { return r.target }

func (r slowRemote) Follow(ctx context.Context, a *remote.Attempt) error {
	r.attempts <- a
	<-ctx.Done()
	return remote.ErrLeft
}

func TestNextLeaderLooksForRemoteWorkWhereAndAsItWasClaimed(t *testing.T) {
	inWorld(t, func(w *world) {
		attempts := make(chan *remote.Attempt, 2)
		jobIn := func(target string) scheduler.Job {
			job := w.job("@hourly", 0)
			job.Func, job.Remote = nil, slowRemote{target, attempts}
			return job
		}
		a := w.start("a", jobIn("shop"))
		claimed := <-attempts
		a.crash()
		w.start("b", jobIn("batch"))
		adopted := <-attempts

		if adopted.Target != "shop" || !adopted.ClaimedAt.Equal(claimed.ClaimedAt) {
			t.Errorf("claimed %+v, adopted %+v", claimed, adopted)
		}
		if origin := claimed.Term.Origin(); origin == "" || adopted.Term.Origin() != origin {
			t.Errorf("the ledger's origin was %q, and is %q", origin, adopted.Term.Origin())
		}
	})
}

func TestWhatHoldsUpRemoteWorkIsInTheStatusWithNoSecret(t *testing.T) {
	inWorld(t, func(w *world) {
		attempts := make(chan *remote.Attempt, 1)
		job := w.job("@hourly", 0)
		job.Func, job.Remote = nil, slowRemote{attempts: attempts}
		w.start("a", job)
		(<-attempts).SetObstacle("cannot reach postgres://app:hunter22@db")
		w.until("1h1m")
		if reason := w.status().StuckReason; reason != "cannot reach postgres://app:***@db" {
			t.Errorf("the run is stuck for %q", reason)
		}
	})
}
