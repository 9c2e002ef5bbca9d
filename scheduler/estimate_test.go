package scheduler_test

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/budget"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
)

func TestTheEstimateOfValidateIsNearWhatIsWritten(t *testing.T) {
	kubernetes := budget.Store{Budget: 100 << 10}
	for _, c := range []struct {
		store      budget.Store
		busy, idle int
		period     time.Duration
		postgres   bool
	}{
		{kubernetes, 1, 0, time.Second, false},
		{kubernetes, 1, 500, time.Second, false},
		{kubernetes, 20, 0, 10 * time.Second, false},
		{kubernetes, 100, 0, 10 * time.Second, false},
		{kubernetes, 300, 0, time.Minute, false},
		{budget.Store{Budget: 10 << 10}, 600, 0, time.Minute, false},
		{budget.Store{}, 120, 0, 10 * time.Second, false},
		{budget.Store{}, 200, 0, time.Minute, true},
		{budget.Store{}, 20, 50, 10 * time.Second, true},
	} {
		newServer, estimateOf := faulty.NewServer, c.store.Estimate
		if c.postgres {
			newServer, estimateOf = faulty.NewServerWithRows, budget.EstimateOnPostgres
		}
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			inWorldOf(t, newServer, func(w *world) {
				w.WriteBudget, w.replicaLog = c.store.Budget, slog.New(slog.DiscardHandler)
				written, jobs := w.meter(), w.manyJobs(c.busy+c.idle, "0 0 1 6 *")
				var latest time.Duration
				for i := range c.busy {
					offset := 10*time.Second + c.period*time.Duration(i)/time.Duration(c.busy)
					jobs[i].Schedule = w.job(fmt.Sprint("@fixed-rate ", c.period), 0).Schedule.WithInitialDelay(offset.Truncate(time.Millisecond))
					jobs[i].Func = func(_ context.Context, run scheduler.Run) error {
						w.mu.Lock()
						defer w.mu.Unlock()
						if time.Since(w.began) > 2*time.Minute {
							latest = max(latest, time.Since(run.Tick))
						}
						return nil
					}
				}
				w.start("a", jobs...)
				w.until("3m")

				ticks := float64(c.busy) / c.period.Seconds()
				estimate := estimateOf(budget.Load{Jobs: len(jobs), BusyJobs: c.busy, Ticks: ticks, Instants: ticks})
				rate := float64(written.bytesIn(w.began.Add(2*time.Minute), time.Minute)) / 60
				w.Logf("%.0f bytes a second and a delay of %v, estimated as %+v", rate, latest, estimate)
				if estimate.Bytes < rate/2 || estimate.Bytes > 2*rate {
					w.Error("the rate is not within a factor of two")
				}
				if c.store.Budget > 0 && rate > float64(c.store.Budget) {
					w.Error("the rate is above the budget")
				}
				const slack = 100 * time.Millisecond
				if estimate.Delay < latest/2-slack || estimate.Delay > 2*latest+slack {
					w.Error("the delay is not within a factor of two")
				}
			})
		})
	}
}
