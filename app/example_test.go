package app_test

import (
	"context"
	"fmt"
	"log/slog"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// quiet keeps an example in memory and its log empty.
var quiet = fx.Options(
	fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)),
	app.Configure(func(c *config.Config) { c.Leader.Backend = "memory" }),
)

func ExampleJob() {
	type Mailer struct{ from string }
	newDigest := func(mailer *Mailer, program fx.Shutdowner) scheduler.Job {
		return scheduler.Job{
			Name: "digest", Schedule: schedule.MustParse("@fixed-rate 1d"), Retries: 2,
			Func: func(_ context.Context, run scheduler.Run) error {
				fmt.Println("mail from", mailer.from, "in term", run.Term)
				return program.Shutdown()
			},
		}
	}
	fx.New(app.Module, quiet, fx.Supply(&Mailer{"news"}), app.Job(newDigest)).Run()
	// Output: mail from news in term 1
}

func ExampleListen() {
	var program fx.Shutdowner
	fx.New(app.Module, quiet, fx.Populate(&program), app.Listen(
		func(e leader.OnGranted) {
			fmt.Println("granted term", e.Context.Term())
			_ = program.Shutdown() // ends the example
		},
		func(e leader.OnRevoked) { fmt.Println("revoked:", e.Reason) },
	)).Run()
	// Output:
	// granted term 1
	// revoked: the replica is shutting down
}
