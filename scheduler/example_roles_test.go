package scheduler_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"sync"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/memory"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// One Scheduler and one Control serve all of a service's roles.
func ExampleControl_WithRoles() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	quiet, balancer := slog.New(slog.DiscardHandler), &leader.Balancer{}
	campaign := func(backend *leader.Backend) *leader.Candidate {
		events := bus.New(quiet)
		elector, err := leader.NewElector(backend, events, leader.Config{Identity: "a", Balancer: balancer, Log: quiet})
		check(err)
		running.Go(func() { check(elector.Run(ctx)) })
		return leader.NewCandidate(events)
	}

	billing := memory.New("billing")
	reports, err := billing.ForRole("reports")
	check(err)
	s, err := scheduler.New(scheduler.Config{
		Identity: "a", Log: quiet, Candidate: campaign(billing), Backend: billing,
		Roles: []scheduler.Role{{Candidate: campaign(reports), Backend: reports}},
	})
	check(err)
	ran := make(chan string, 1)
	check(s.Set(scheduler.Job{Name: "export", Role: "reports", Schedule: schedule.MustParse("@fixed-rate 24h"),
		Func: func(ctx context.Context, _ scheduler.Run) error {
			ran <- leader.FromContext(ctx).Role()
			return nil
		}}))
	running.Go(func() { check(s.Run(ctx)) })
	fmt.Println("ran in", <-ran)

	control := scheduler.NewControl(billing).WithRoles(reports)
	holder, err := control.ForJob(ctx, "export")
	check(err)
	fmt.Println(holder.Roles(), "of", control.Roles())

	onlyReports, err := control.For("reports")
	check(err)
	role, err := onlyReports.Role(ctx)
	check(err)
	fmt.Println(role.Leader, "leads", role.Role)
	// Output:
	// ran in reports
	// [reports] of [billing reports]
	// a leads reports
}
