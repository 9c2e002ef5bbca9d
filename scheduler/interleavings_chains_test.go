package scheduler_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

func TestJobThatIsSetBeforeASuccessFollowsIt(t *testing.T) {
	// The success comes at 1m10s.
	for name, story := range map[string]func(w *world, a *replica, follower scheduler.Job){
		"during a slow write": func(w *world, a *replica, follower scheduler.Job) {
			a.SetLedgerDelay(2500 * time.Millisecond)
			other := w.job("-", 0)
			other.Name = "other"
			w.must(a.Set(other))
			w.until("1m9.5s")
			w.must(a.Set(follower))
		},
		"by a write that meets a conflict": func(w *world, a *replica, follower scheduler.Job) {
			var operator sync.WaitGroup
			operator.Go(func() { w.forceReread(a) })
			w.until("1m9.85s")
			a.SetLedgerDelay(2500 * time.Millisecond)
			w.must(a.Set(follower))
			operator.Wait()
		},
		"during a handover": func(w *world, a *replica, follower scheduler.Job) {
			a.candidate.Context().Yield()
			w.until("1m9.5s")
			w.must(a.Set(follower))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				export := w.job("1 0 * * *", 0)
				export.Name = "export"
				export.Func = func(context.Context, scheduler.Run) error {
					time.Sleep(10 * time.Second)
					return nil
				}
				a := w.start("a", export, restless())
				w.until("1m9s")
				story(w, a, w.jobAfterExport(0))
				w.until("3m")
				if len(w.runs) != 1 || !w.runs[0].Tick.Equal(w.began.Add(time.Minute)) {
					w.Errorf("it started as %q, want once for the tick of 1m", w.starts)
				}
			})
		})
	}
}
