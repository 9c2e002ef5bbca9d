package scheduler_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"golang.org/x/sync/errgroup"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/memory"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	quiet := slog.New(slog.DiscardHandler)

	backend, events := memory.New("billing"), bus.New(quiet)
	elector, err := leader.NewElector(backend, events, leader.Config{Identity: "a", Log: quiet})
	if err != nil {
		log.Fatal(err)
	}
	jobs, err := scheduler.New(scheduler.Config{Candidate: leader.NewCandidate(events), Backend: backend, Identity: "a", Log: quiet})
	if err != nil {
		log.Fatal(err)
	}
	err = jobs.Set(scheduler.Job{
		Name: "invoices", Schedule: schedule.MustParse("@fixed-rate 1h"), CatchUp: scheduler.CatchUpAll,
		Func: func(_ context.Context, run scheduler.Run) error {
			defer stop()
			fmt.Println(run.Job, "runs on", run.Identity, "in term", run.Term)
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}

	var group errgroup.Group
	group.Go(func() error { return elector.Run(ctx) })
	group.Go(func() error { return jobs.Run(ctx) })
	if err := group.Wait(); err != nil {
		log.Fatal(err)
	}

	// A Control needs only the backend, so it works from any process.
	status, err := scheduler.NewControl(backend).Status(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("last outcome:", status.Jobs[0].Last.Outcome)
	// Output:
	// invoices runs on a in term 1
	// last outcome: succeeded
}
