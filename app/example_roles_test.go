package app_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
)

// A listener, some work and a job, each in a role of its own.
func ExampleListenTo() {
	granted, working, ran := make(chan string, 1), make(chan string, 1), make(chan string, 1)
	var election *app.Election
	service := fx.New(fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)), app.Module, fx.Populate(&election),
		app.Configure(func(c *config.Config) {
			c.Leader.Backend, c.Leader.Role, c.Leader.Roles = "memory", "billing", &[]string{"cache", "mail", "reports"}
		}),
		app.ListenTo("cache", func(e leader.OnGranted) { granted <- e.Context.Role() }),
		app.WorkFuncIn("mail", "send", func(ctx context.Context) error {
			working <- leader.FromContext(ctx).Role()
			<-ctx.Done()
			return nil
		}),
		app.JobFunc("export", "@fixed-rate 24h", func(ctx context.Context, _ scheduler.Run) error {
			ran <- leader.FromContext(ctx).Role()
			return nil
		}, func(j *scheduler.Job) { j.Role = "reports" }),
	)
	if err := service.Start(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(<-granted, <-working, <-ran)
	reports, err := election.Candidate("reports")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reports.IsLeader())
	if err := service.Stop(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// cache mail reports
	// true
}

// A listener and some work in a further role, with a dependency from fx.
func ExampleListenerTo() {
	type Outbox struct{ opened chan string }
	newListener := func(outbox *Outbox) []bus.Handler {
		return []bus.Handler{bus.On(func(e leader.OnGranted) { outbox.opened <- e.Context.Role() })}
	}
	newSender := func(outbox *Outbox, program fx.Shutdowner) func(context.Context) error {
		return func(ctx context.Context) error {
			fmt.Println("sending for", <-outbox.opened)
			err := program.Shutdown() // ends the example
			<-ctx.Done()
			return err
		}
	}
	fx.New(fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler), &Outbox{opened: make(chan string, 1)}), app.Module,
		app.Configure(func(c *config.Config) { c.Leader.Backend, c.Leader.Roles = "memory", &[]string{"mail"} }),
		app.ListenerTo("mail", newListener),
		app.WorkIn("mail", "send", newSender),
	).Run()
	// Output: sending for mail
}
