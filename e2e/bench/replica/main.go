// Replica is the peer's program written with leadcron, on its default timings.
// SIGUSR1 makes it yield.
package main

import (
	"context"
	"flag"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
)

func main() {
	kubeconfig, identity := flag.String("kubeconfig", "", "a file"), flag.String("identity", "", "this replica's name")
	expression, backend := flag.String("schedule", "", "the job's"), flag.String("backend", "", "lease or configmap")
	backoff := flag.Duration("yield-backoff", 0, "in place of the default")
	flag.Parse()
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))

	fx.New(fx.NopLogger, app.Module, app.Kubeconfig(*kubeconfig),
		app.Configure(func(c *config.Config) {
			c.Leader.Role, c.Leader.Backend, c.Leader.Identity = "bench", *backend, *identity
			if *backoff > 0 {
				c.Leader.YieldBackoff = *backoff
			}
		}),
		app.Listen(func(leader.OnGranted) { slog.Info("OnGranted") }, func(leader.OnNewLeader) { slog.Info("OnNewLeader") }),
		app.JobFunc("job", *expression, func(_ context.Context, run scheduler.Run) error {
			slog.Info("ran", "tick", run.Tick)
			return nil
		}, func(j *scheduler.Job) { j.CatchUp = scheduler.CatchUpAll }),
		fx.Invoke(func(candidate *leader.Candidate) {
			yield := make(chan os.Signal, 1)
			signal.Notify(yield, syscall.SIGUSR1)
			go func() {
				for range yield {
					candidate.Context().Yield()
				}
			}()
		}),
	).Run()
}
