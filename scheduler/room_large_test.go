//go:build !race

package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// The race detector slows this test's compression tenfold, so `make test` runs it in a step of its own.

func TestFullLedgerWhoseJobsAllFailStaysWritable(t *testing.T) {
	for name, test := range map[string]struct{ jobs, payload int }{
		"many jobs":      {10_000, 100},
		"large payloads": {1490, scheduler.MaxPayload},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				wantAllWell, inbox := w.likeKubernetes(), w.newInbox(nil)
				w.WriteBudget = 1 << 30 // the records stay small, and each write is as large as it may be
				w.tasks = append(w.tasks, scheduler.Task{Name: "invoice", Delivery: scheduler.AtLeastOnce, RetryDelays: []time.Duration{time.Minute}, OnFailure: "tell"})
				specs, seeds := customers(test.jobs, schedule.MustParse("30 0 * * *")), map[string]int{}
				for i := range specs {
					specs[i].Name, specs[i].Payload = fmt.Sprintf("%063d", i), noise(i, test.payload)
					seeds[specs[i].Name] = -i
				}
				w.tasks[1].Func = func(_ context.Context, run scheduler.Run) error { return errors.New(noise(seeds[run.Job], 2000)) }
				w.putMany(specs, w.start("a", w.job("* * * * *", 0)).control)
				w.until("90m")
				if kept, told := w.role().Room.Failed.Jobs, inbox.total("failure"); kept != test.jobs || told != test.jobs {
					t.Errorf("of %d failures, %d are kept and %d told of", test.jobs, kept, told)
				}
				wantAllWell()
			})
		})
	}
}
