// Burner has two CPU-bound jobs that run back to back, in one role or in a role each.
package main

import (
	"context"
	"crypto/sha256"
	"flag"
	"log/slog"
	"os"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/leader/postgres"
	"github.com/leadcron/leadcron/scheduler"
)

// hashes is the work of one run, which takes a core about half a second.
const hashes = 5_000_000

func burn(context.Context, scheduler.Run) error {
	var sum [sha256.Size]byte
	for range hashes {
		sum = sha256.Sum256(sum[:])
	}
	slog.Info("worked", "result", sum[0])
	return nil
}

// backToBack has the next tick wait for a run, which lasts longer than the period.
func backToBack(j *scheduler.Job) { j.Overlap = scheduler.OverlapQueue }

func main() {
	dsn, identity := flag.String("dsn", "", "the database's"), flag.String("identity", "", "this replica's name")
	role, further := flag.String("role", "", "the main role"), flag.String("further", "", "the role of the second job, if that has its own")
	flag.Parse()
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))

	fx.New(fx.NopLogger, app.Module, app.Postgres(postgres.New),
		app.Configure(func(c *config.Config) {
			c.Leader.Backend, c.Leader.DSN, c.Leader.Role, c.Leader.Identity = "postgres", *dsn, *role, *identity
			if *further != "" {
				c.Leader.Roles = &[]string{*further}
			}
		}),
		app.JobFunc("first", "@fixed-rate 100ms", burn, backToBack),
		app.JobFunc("second", "@fixed-rate 100ms", burn, backToBack, func(j *scheduler.Job) { j.Role = *further }),
	).Run()
}
