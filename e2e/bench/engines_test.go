package bench

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/robfig/cron/v3"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// engine starts a job for each expression, and returns how to stop them.
type engine func(b *testing.B, expressions []string, job func()) (stop func())

func robfigEngine(b *testing.B, expressions []string, job func()) func() {
	c := cron.New(cron.WithSeconds(), cron.WithLocation(time.UTC))
	for _, expression := range expressions {
		_, err := c.AddFunc(expression, job)
		must(b, err)
	}
	c.Start()
	return func() { <-c.Stop().Done() }
}

func gocronEngine(b *testing.B, expressions []string, job func()) func() {
	s, err := gocron.NewScheduler(gocron.WithLocation(time.UTC))
	must(b, err)
	for _, expression := range expressions {
		_, err := s.NewJob(gocron.CronJob(expression, true), gocron.NewTask(job))
		must(b, err)
	}
	s.Start()
	return func() { must(b, s.Shutdown()) }
}

// leadcronEngine runs leader-only jobs on backend or, if that is nil, jobs for every replica.
// Like the peers, it logs nothing.
func leadcronEngine(backend *leader.Backend) engine {
	return func(b *testing.B, expressions []string, job func()) func() {
		ctx, cancel := context.WithCancel(b.Context())
		var running sync.WaitGroup
		run := func(component func(context.Context) error) {
			running.Go(func() {
				if err := component(ctx); err != nil {
					b.Error(err)
				}
			})
		}
		config := scheduler.Config{Identity: "bench-7d9f8b6c5d-x2x4z", Log: slog.New(slog.DiscardHandler)}
		if backend != nil {
			events := bus.New(config.Log)
			config.Candidate, config.Backend = leader.NewCandidate(events), backend
			elector, err := leader.NewElector(backend, events, leader.Config{Identity: config.Identity, Log: config.Log})
			must(b, err)
			run(elector.Run)
		}
		s, err := scheduler.New(config)
		must(b, err)
		for i, expression := range expressions {
			must(b, s.Set(scheduler.Job{
				Name: fmt.Sprint("job-", i), Schedule: schedule.MustParse(expression), EveryReplica: backend == nil,
				Func: func(context.Context, scheduler.Run) error { job(); return nil },
			}))
		}
		run(s.Run)
		return func() { cancel(); running.Wait() }
	}
}

func together(n int) []string { return expressions(n, func(int) string { return eachSecond }) }

func spread(n int) []string {
	return expressions(n, func(i int) string { return fmt.Sprint(i%60, " * * * * *") })
}

func expressions(n int, of func(int) string) []string {
	all := make([]string, n)
	for i := range all {
		all[i] = of(i)
	}
	return all
}

// load is what an engine did in -rounds seconds.
type load struct {
	// lateness has each start's distance from its whole second.
	lateness sample[time.Duration]
	// cpu is the whole process's, for each run.
	cpu time.Duration
	// heap is what the engine kept alive.
	heap int
}

func (l load) p99() time.Duration { return l.lateness.quantile(0.99) }

// measure gives an engine three seconds to warm up, and then calls begin.
func measure(b *testing.B, start engine, expressions []string, begin func()) load {
	lateness := make([]atomic.Int64, len(expressions)*(*rounds+1))
	var runs atomic.Int64
	var counting atomic.Bool
	before := liveHeap()
	stop := start(b, expressions, func() {
		if late := time.Now().Nanosecond(); counting.Load() {
			lateness[runs.Add(1)-1].Store(int64(late))
		}
	})
	defer stop()
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(3900 * time.Millisecond)))
	begin()
	counting.Store(true)
	cpu := cpuTime(b)
	time.Sleep(time.Duration(*rounds) * time.Second)
	counting.Store(false)
	cpu = cpuTime(b) - cpu

	l := load{cpu: cpu / time.Duration(runs.Load()), heap: liveHeap() - before}
	for i := range runs.Load() {
		l.lateness = append(l.lateness, time.Duration(lateness[i].Load()))
	}
	// A start that is over a second late would pass for an early one of the next tick.
	if want := len(expressions) * *rounds; expressions[0] == eachSecond && len(l.lateness) != want {
		b.Errorf("%d runs of %d: the engine does not keep up", len(l.lateness), want)
	}
	return l
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func BenchmarkEveryReplica(b *testing.B) {
	table("10,000 every-replica jobs", "leadcron", "robfig/cron", "gocron", "leadcron / robfig", "leadcron / gocron")
	for _, c := range []struct {
		name        string
		expressions []string
	}{{"due together", together(10_000)}, {"spread over a minute", spread(10_000)}} {
		of := func(e engine) load { return measure(b, e, c.expressions, func() {}) }
		ours, robfig, gocron := of(leadcronEngine(nil)), of(robfigEngine), of(gocronEngine)
		compare := func(what string, ours, robfig, gocron time.Duration) {
			row(c.name+", "+what, show(ours), show(robfig), show(gocron), ratio(ours, robfig), ratio(ours, gocron))
		}
		compare("lateness p99", ours.p99(), robfig.p99(), gocron.p99())
		compare("CPU a run", ours.cpu, robfig.cpu, gocron.cpu)
	}
}
