// Without-fx puts the bus, the election and the scheduler together by hand.
// In a pod, make the backend with kube.New instead.
//
//	go run ./examples/without-fx
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/file"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	backend, err := file.New(file.Config{Dir: ".leadcron", Role: "reports"})
	if err != nil {
		return err
	}
	defer backend.Close()

	events := bus.New(nil)
	elector, err := leader.NewElector(backend, events, leader.Config{})
	if err != nil {
		return err
	}
	jobs, err := scheduler.New(scheduler.Config{Candidate: leader.NewCandidate(events), Backend: backend, Identity: elector.Identity()})
	if err != nil {
		return err
	}
	if err := jobs.Set(scheduler.Job{Name: "report", Schedule: schedule.MustParse("@fixed-rate 2s"), Func: report}); err != nil {
		return err
	}

	// When ctx ends, runs finish, the lock is released, and both return.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var group errgroup.Group
	group.Go(func() error { return elector.Run(ctx) })
	group.Go(func() error { return jobs.Run(ctx) })
	return group.Wait()
}

func report(_ context.Context, run scheduler.Run) error {
	fmt.Println("report for", run.Tick, "in term", run.Term)
	return nil
}
