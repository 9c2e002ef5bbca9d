package app_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/scheduler"
)

func ExampleNew() {
	ctx, stop := context.WithCancel(context.Background()) // in a service, signal.NotifyContext
	defer stop()
	service, err := app.New(
		app.Logger(slog.New(slog.DiscardHandler)),
		app.Configure(func(c *config.Config) { c.Leader.Backend = "memory" }),
		app.JobFunc("digest", "@fixed-rate 1d", func(context.Context, scheduler.Run) error { return nil }),
		app.Listen(func(e scheduler.OnResult) {
			fmt.Println(e.Job, e.Outcome, "final:", e.Final)
			stop()
		}),
	)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("Run returned", service.Run(ctx))
	// Output:
	// digest succeeded final: true
	// Run returned <nil>
}

func ExampleUse() {
	announce := func(next scheduler.Func) scheduler.Func {
		return func(ctx context.Context, run scheduler.Run) error {
			err := next(ctx, run)
			fmt.Println("attempt", run.Attempt, "of", run.Job, "returned", err)
			return err
		}
	}
	var program fx.Shutdowner
	fx.New(app.Module, quiet, fx.Populate(&program), app.Use(announce),
		app.JobFunc("digest", "@fixed-rate 1d",
			func(context.Context, scheduler.Run) error { return errors.New("no mail server") },
			func(j *scheduler.Job) { j.Retries, j.RetryBackoff = 1, time.Millisecond }),
		app.Listen(func(scheduler.OnResult) { _ = program.Shutdown() }), // ends the example
	).Run()
	// Output:
	// attempt 1 of digest returned no mail server
	// attempt 2 of digest returned no mail server
}

func ExampleMiddleware() {
	type Maintenance struct{ on bool }
	newGate := func(maintenance *Maintenance) scheduler.Middleware {
		return func(next scheduler.Func) scheduler.Func {
			return func(ctx context.Context, run scheduler.Run) error {
				if maintenance.on {
					return scheduler.Permanent(errors.New("down for maintenance"))
				}
				return next(ctx, run)
			}
		}
	}
	var program fx.Shutdowner
	fx.New(app.Module, quiet, fx.Populate(&program), fx.Supply(&Maintenance{on: true}), app.Middleware(newGate),
		app.JobFunc("digest", "@fixed-rate 1d", func(context.Context, scheduler.Run) error { return nil }),
		app.Listen(func(e scheduler.OnResult) {
			fmt.Println(e.Outcome, e.Error)
			_ = program.Shutdown()
		}),
	).Run()
	// Output: failed down for maintenance
}
