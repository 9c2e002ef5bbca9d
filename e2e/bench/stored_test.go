package bench

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/riverqueue/river"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file measures stored jobs on PostgreSQL.

const (
	putCallers = 32
	manyPuts   = 50_000
	singlePuts = 500
)

// inserter adds a one-off through a connection pool that is not the worker's.
type inserter func(ctx context.Context, name string, due time.Time) error

// oneOffEngine starts a worker on an empty database. It calls started for each run.
type oneOffEngine func(d database, started func()) (_ inserter, stop func())

func leadcronOneOffs(d database, started func()) (inserter, func()) {
	m := startMember(d.b, d.open(""), benchIdentity, nil, scheduler.Task{Name: "report", Func: func(context.Context, scheduler.Run) error {
		started()
		return nil
	}})
	backend := d.open("")
	control := scheduler.NewControl(backend)
	put := func(ctx context.Context, name string, due time.Time) error {
		return control.Put(ctx, scheduler.Spec{Name: name, Task: "report", Schedule: schedule.At(due), Payload: name})
	}
	return put, func() {
		backend.Close()
		m.stop()
	}
}

func riverOneOffs(d database, started func()) (inserter, func()) {
	stopWorker := startRiver(d.b, d.DSN(), workload{}, func(time.Time) { started() })
	client, closeClient := riverInserter(d.b, d.DSN())
	insert := func(ctx context.Context, name string, due time.Time) error {
		var options river.InsertOpts
		if due.After(time.Now()) { // with a time, a job would wait for river's scheduler
			options.ScheduledAt = due
		}
		_, err := client.Insert(ctx, reportArgs{name}, &options)
		return err
	}
	return insert, func() {
		closeClient()
		stopWorker()
	}
}

// inParallel calls do with each number below n, from putCallers goroutines.
func inParallel(b *testing.B, n int, do func(i int) error) { inParallelOf(b, putCallers, n, do) }

func inParallelOf(b *testing.B, goroutines, n int, do func(i int) error) {
	var (
		next    atomic.Int64
		callers sync.WaitGroup
	)
	for range goroutines {
		callers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && !b.Failed(); i = int(next.Add(1)) - 1 {
				if err := do(i); err != nil {
					b.Error(err)
				}
			}
		})
	}
	callers.Wait()
}

// putRate returns the puts a second, of one-offs that are due after delay.
func (d database) putRate(engine oneOffEngine, delay time.Duration) int {
	d.reset()
	insert, stop := engine(d, func() {})
	defer stop()
	time.Sleep(3 * time.Second)
	began := time.Now()
	inParallel(d.b, manyPuts, func(i int) error { return insert(d.b.Context(), busyName(i), time.Now().Add(delay)) })
	return int(manyPuts / time.Since(began).Seconds())
}

// timesToRun puts one-offs that are due into idle engines. They take turns, so that a change
// in the machine's speed meets all alike. An engine's pause between two puts is longer than
// the 100 ms for which river holds back further notifications and fetches.
func (d database) timesToRun(engines ...oneOffEngine) []sample[time.Duration] {
	d.reset()
	runs := make(chan time.Time, 1)
	var inserters []inserter
	for _, engine := range engines {
		insert, stop := engine(d, func() { runs <- time.Now() })
		defer stop()
		inserters = append(inserters, insert)
	}
	time.Sleep(3 * time.Second)
	times := make([]sample[time.Duration], len(engines))
	for i := range singlePuts {
		for engine, insert := range inserters {
			began := time.Now()
			must(d.b, insert(d.b.Context(), busyName(i), began))
			times[engine] = append(times[engine], (<-runs).Sub(began))
			time.Sleep(time.Duration(75+i%50) * time.Millisecond)
		}
	}
	return times
}

func BenchmarkStoredPutRate(b *testing.B) {
	d := startDatabase(b)
	table("Puts a second on `postgres`", "Due later", "Due at once")
	row("leadcron", fmt.Sprint(d.putRate(leadcronOneOffs, time.Hour)), fmt.Sprint(d.putRate(leadcronOneOffs, 0)))
	row("river", fmt.Sprint(d.putRate(riverOneOffs, time.Hour)), fmt.Sprint(d.putRate(riverOneOffs, 0)))
}

func BenchmarkStoredPutToRun(b *testing.B) {
	times := startDatabase(b).timesToRun(leadcronOneOffs, riverOneOffs)
	table("From put to run on `postgres`", "p50", "p99")
	for i, name := range []string{"leadcron", "river"} {
		row(name, show(times[i].median()), show(times[i].quantile(0.99)))
	}
}
