package bench

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type reportArgs struct {
	Name string `json:"name"`
}

func (reportArgs) Kind() string { return "report" }

// startRiver runs a workload as river's periodic jobs, with its defaults and as many
// workers as it allows. A job's ScheduledAt is its tick.
func startRiver(b *testing.B, dsn string, w workload, started func(due time.Time)) (stop func()) {
	ctx, log := b.Context(), slog.New(slog.DiscardHandler)
	pool, err := pgxpool.New(ctx, dsn+"&pool_max_conns=10")
	must(b, err)
	driver := riverpgxv5.New(pool)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: log})
	must(b, err)
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	must(b, err)

	config := &river.Config{
		Logger: log, Workers: river.NewWorkers(),
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: river.QueueNumWorkersMax}},
	}
	river.AddWorker(config.Workers, river.WorkFunc(func(_ context.Context, job *river.Job[reportArgs]) error {
		started(job.ScheduledAt)
		return nil
	}))
	add := func(name string, ticks river.PeriodicSchedule) {
		insert := func() (river.JobArgs, *river.InsertOpts) { return reportArgs{name}, nil }
		config.PeriodicJobs = append(config.PeriodicJobs, river.NewPeriodicJob(ticks, insert, nil))
	}
	for i := range w.busy {
		add(busyName(i), w.schedule(i))
	}
	for i := range w.idle {
		add(idleName(i), river.PeriodicInterval(180*24*time.Hour))
	}
	client, err := river.NewClient(driver, config)
	must(b, err)
	must(b, client.Start(ctx))
	return func() {
		must(b, client.StopAndCancel(ctx))
		pool.Close()
	}
}

// riverInserter returns a client that works no job, with a connection for each caller.
func riverInserter(b *testing.B, dsn string) (_ *river.Client[pgx.Tx], stop func()) {
	pool, err := pgxpool.New(b.Context(), fmt.Sprint(dsn, "&pool_max_conns=", putCallers))
	must(b, err)
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{Logger: slog.New(slog.DiscardHandler)})
	must(b, err)
	return client, pool.Close
}
