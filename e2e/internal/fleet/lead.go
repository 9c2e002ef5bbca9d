package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// Leader is a replica with a Scheduler, which no other competes with.
type Leader struct {
	Control *scheduler.Control
	// Stop shuts it down, and waits for that.
	Stop func()
}

// Lead runs a Leader until the test ends. It has the tasks, and jobs that run only when
// triggered: "idle-0" and so on. Lead returns once the ledger has the first of them.
func Lead(t testing.TB, b *leader.Backend, identity string, idleJobs int, tasks ...scheduler.Task) Leader {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	config := Patient(identity)
	config.Log = slog.New(slog.DiscardHandler)
	events := bus.New(config.Log)
	elector, err := leader.NewElector(b, events, config)
	must(err)
	s, err := scheduler.New(scheduler.Config{Candidate: leader.NewCandidate(events), Backend: b, Identity: identity, Log: config.Log})
	must(err)
	must(s.SetTasks(tasks...))
	for i := range idleJobs {
		must(s.Set(scheduler.Job{Name: fmt.Sprint("idle-", i), Schedule: schedule.MustParse("-"), Func: func(context.Context, scheduler.Run) error { return nil }}))
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, run := range []func(context.Context) error{elector.Run, s.Run} {
		running.Go(func() {
			if err := run(ctx); ctx.Err() == nil {
				t.Errorf("%s gave up: %v", identity, err)
			}
		})
	}
	l := Leader{Control: scheduler.NewControl(b), Stop: func() { cancel(); running.Wait() }}
	t.Cleanup(l.Stop)
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if _, err := l.Control.JobStatus(ctx, "idle-0"); err == nil || time.Now().After(deadline) {
			must(err)
			return l
		}
	}
}
