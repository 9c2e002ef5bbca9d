package bench

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file is the loads for large ledgers, and the replica that runs them.

var window = flag.Duration("window", time.Minute, "for how long to measure a large ledger")

// workload is a fleet's jobs. All are empty.
type workload struct {
	// busy jobs are due once in each period: evenly spread over it, or else together.
	busy     int
	period   time.Duration
	together bool
	// idle jobs are not due.
	idle int
}

func (w workload) String() string {
	text := fmt.Sprintf("%d every %v, spread", w.busy, w.period)
	switch {
	case w.idle > 0:
		text = fmt.Sprintf("%d every %v beside %d idle", w.busy, w.period, w.idle)
	case w.together:
		text = fmt.Sprintf("%d every %v, together", w.busy, w.period)
	}
	return text
}

// phased is a robfig and a river schedule: once in each period, at an offset.
type phased struct{ period, offset time.Duration }

func (p phased) Next(t time.Time) time.Time {
	return t.Add(-p.offset).Truncate(p.period).Add(p.period + p.offset)
}

// schedule returns that of the i'th busy job.
func (w workload) schedule(i int) phased {
	if w.together {
		return phased{period: w.period}
	}
	return phased{w.period, (w.period * time.Duration(i) / time.Duration(w.busy)).Truncate(time.Millisecond)}
}

func busyName(i int) string { return fmt.Sprintf("report-%06d", i) }
func idleName(i int) string { return fmt.Sprintf("yearly-%06d", i) }

// jobs returns leadcron's jobs. A fixed rate counts from when a leader first has the
// job, so each busy one gets its offset as an initial delay.
func (w workload) jobs(started func(due time.Time)) []scheduler.Job {
	run := noteStart(started)
	var jobs []scheduler.Job
	together := schedule.MustParse(fmt.Sprintf("*/%d * * * * *", min(max(int(w.period.Seconds()), 1), 60)))
	for i := range w.busy {
		ticks := schedule.FixedRate(w.period).WithInitialDelay(w.schedule(i).offset)
		if w.together {
			ticks = together
		}
		jobs = append(jobs, scheduler.Job{Name: busyName(i), Func: run, Schedule: ticks})
	}
	yearly := schedule.MustParse(fmt.Sprintf("0 0 1 %d *", time.Now().AddDate(0, 6, 0).Month()))
	for i := range w.idle {
		jobs = append(jobs, scheduler.Job{Name: idleName(i), Func: run, Schedule: yearly})
	}
	return jobs
}

func noteStart(started func(due time.Time)) func(context.Context, scheduler.Run) error {
	return func(_ context.Context, run scheduler.Run) error {
		if !run.Triggered {
			started(run.Tick)
		}
		return nil
	}
}

// starts notes how late runs start.
type starts struct {
	mu       sync.Mutex
	lateness sample[time.Duration]
}

func (s *starts) note(due time.Time) {
	late := time.Since(due)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lateness = append(s.lateness, late)
}

// take returns the starts since the last call.
func (s *starts) take() sample[time.Duration] {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.lateness
	s.lateness = nil
	return taken
}

// member is a replica in this process. Like the peers, it logs nothing.
type member struct {
	candidate *leader.Candidate
	// skipped counts ticks, but for those of a pause, and those that overlap with a run
	// of a job that is in triggered.
	skipped   atomic.Int64
	triggered sync.Map
	stop      func()
}

func startMember(b *testing.B, backend *leader.Backend, identity string, jobs []scheduler.Job, tasks ...scheduler.Task) *member {
	log := slog.New(slog.DiscardHandler)
	events := bus.New(log)
	m := &member{candidate: leader.NewCandidate(events)}
	elector, err := leader.NewElector(backend, events, leader.Config{Identity: identity, Log: log})
	must(b, err)
	s, err := scheduler.New(scheduler.Config{Candidate: m.candidate, Backend: backend, Identity: identity, Log: log, OnResult: func(r scheduler.Result) {
		_, wasTriggered := m.triggered.Load(r.Job)
		asked := r.Reason == "paused" || r.Reason == "overlap" && wasTriggered
		if r.Outcome == scheduler.Skipped && !asked && !r.Triggered {
			m.skipped.Add(r.Count)
		}
	}})
	must(b, err)
	must(b, s.SetTasks(tasks...))
	must(b, s.Set(jobs...))

	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	for _, run := range []func(context.Context) error{elector.Run, s.Run} {
		running.Go(func() {
			if err := run(ctx); err != nil {
				b.Error(err)
			}
		})
	}
	m.stop = func() {
		cancel()
		running.Wait()
		backend.Close()
	}
	return m
}

const benchIdentity = "bench-7d9f8b6c5d-x2x4z"

// settle waits until a new ledger is written, and each busy job has run once.
func (w workload) settle() { time.Sleep(max(w.period, 15*time.Second) + 5*time.Second) }

// outcome is what an engine did in one window.
type outcome struct {
	lateness sample[time.Duration]
	// bytes is what the backend has stored meanwhile, and cpu what this process has used.
	bytes int64
	cpu   time.Duration
}

// observe lets one window pass. stored returns the bytes that the backend has stored so far.
func observe(b *testing.B, s *starts, length time.Duration, stored func() int64) outcome {
	s.take()
	bytes, cpu := stored(), cpuTime(b)
	time.Sleep(length)
	o := outcome{lateness: s.take(), bytes: stored() - bytes, cpu: cpuTime(b) - cpu}
	if len(o.lateness) == 0 {
		b.Fatal("nothing ran")
	}
	return o
}

func kilobytes(bytes float64) string { return fmt.Sprintf("%.1f KB", bytes/1000) }
