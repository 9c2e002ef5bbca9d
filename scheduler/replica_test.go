package scheduler_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/internal/testkit/logtest"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const day = 24 * time.Hour

// world is one role's backend and what ran on it. Its time is fake, and begins at midnight UTC.
type world struct {
	*testing.T
	*faulty.Server
	*scheduler.Control
	log   *logtest.Log
	began time.Time

	// These are for the replicas that start from now on.
	replicaLog *slog.Logger // the default is log
	onResult   func(scheduler.Result)
	onRequest  func(faulty.Request)
	// fate is that of the requests of each replica that starts, or nil.
	fate         func() faulty.Fate
	maxProcesses int
	historyRows  int
	tasks        []scheduler.Task
	groups       map[string]int

	mu     sync.Mutex
	starts []string
	runs   []scheduler.Run
}

func inWorld(t *testing.T, test func(w *world)) { inWorldOf(t, faulty.NewServer, test) }

// withEachBase runs a test on a backend with shards, and on one with rows.
func withEachBase(t *testing.T, test func(w *world)) {
	t.Run("shards", func(t *testing.T) { inWorldOf(t, faulty.NewServer, test) })
	t.Run("rows", func(t *testing.T) { inWorldOf(t, faulty.NewServerWithRows, test) })
}

func inWorldOf(t *testing.T, newServer func(role string) *faulty.Server, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer("role")
		t.Cleanup(server.Wait)
		test(&world{T: t, Server: server, Control: scheduler.NewControl(server.Backend()), log: logtest.New(t), began: time.Now()})
	})
}

// until passes time, and lets all that it causes happen.
func (w *world) until(clock string) {
	w.Helper()
	d, err := time.ParseDuration(clock)
	w.must(err)
	time.Sleep(time.Until(w.began.Add(d)))
	synctest.Wait()
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// job returns a job named "job" whose runs take the given time, unless they are cancelled.
func (w *world) job(expression string, takes time.Duration) scheduler.Job {
	return scheduler.Job{Name: "job", Schedule: schedule.MustParse(expression), Func: func(ctx context.Context, run scheduler.Run) error {
		if w.note(run); takes > 0 && !retry.Sleep(ctx, takes) {
			return ctx.Err()
		}
		return nil
	}}
}

// note records a start as "tick on replica", with the time if that is not the tick's.
func (w *world) note(run scheduler.Run) {
	w.mu.Lock()
	defer w.mu.Unlock()
	start := fmt.Sprint(run.Tick.Sub(w.began), " on ", run.Identity)
	if !run.Tick.Equal(time.Now()) {
		start += fmt.Sprint(" at ", time.Since(w.began))
	}
	w.starts, w.runs = append(w.starts, start), append(w.runs, run)
}

func (w *world) want(starts ...string) {
	w.Helper()
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.starts, starts) {
		w.Errorf("started %q, want %q", w.starts, starts)
	}
}

func (w *world) status() scheduler.JobStatus {
	w.Helper()
	return w.statusOf("job")
}

func (w *world) statusOf(job string) scheduler.JobStatus {
	w.Helper()
	status, err := w.Status(w.Context())
	w.must(err)
	i := slices.IndexFunc(status.Jobs, func(j scheduler.JobStatus) bool { return j.Name == job })
	if i < 0 {
		w.Fatalf("the ledger lacks the job %q", job)
	}
	return status.Jobs[i]
}

// counts has ticks by outcome, or by the reason for which they were skipped.
type counts map[string]int64

func (w *world) wantCounts(want counts) {
	w.Helper()
	status, got := w.status(), counts{}
	maps.Copy(got, status.Skips)
	for outcome, n := range status.Counts {
		if outcome != scheduler.Skipped {
			got[string(outcome)] = n
		}
	}
	if !maps.Equal(got, want) {
		w.Errorf("the ledger counts %v, want %v", got, want)
	}
}

type replica struct {
	*faulty.Process
	*scheduler.Scheduler
	control   *scheduler.Control
	candidate *leader.Candidate
	cancel    context.CancelFunc
	running   sync.WaitGroup
}

// whileAlive drops what the goroutines of a killed process still log.
type whileAlive struct {
	slog.Handler
	process *faulty.Process
}

func (h whileAlive) Enabled(ctx context.Context, level slog.Level) bool {
	select {
	case <-h.process.Dead():
		return false
	default:
		return h.Handler.Enabled(ctx, level)
	}
}

func (h whileAlive) WithAttrs(attrs []slog.Attr) slog.Handler {
	return whileAlive{h.Handler.WithAttrs(attrs), h.process}
}

// schedulerKey is a value of the context that a replica gives to its Scheduler alone.
type schedulerKey struct{}

// start returns once the replica has done all that it can do at once.
func (w *world) start(identity string, jobs ...scheduler.Job) *replica {
	w.Helper()
	process := w.Connect()
	log := slog.New(whileAlive{cmp.Or(w.replicaLog, w.log.Logger).Handler(), process})
	events := bus.New(log)
	r := &replica{Process: process, candidate: leader.NewCandidate(events)}
	r.OnRequest, r.Fate = w.onRequest, w.fate
	elector, err := leader.NewElector(r.Backend(), events, leader.Config{Identity: identity, Log: log})
	w.must(err)
	r.Scheduler, err = scheduler.New(scheduler.Config{
		Candidate: r.candidate, Backend: r.Backend(), Identity: identity, Log: log, OnResult: w.onResult, MaxProcesses: w.maxProcesses,
		HistoryRows: w.historyRows,
	})
	w.must(err)
	for name, limit := range w.groups {
		w.must(r.SetGroup(name, limit))
	}
	w.must(r.SetTasks(w.tasks...))
	w.must(r.Set(jobs...))
	r.control = scheduler.NewControl(r.GuestBackend()).WithTasks(r.HasTask)
	ctx, cancel := context.WithCancel(w.Context())
	r.cancel = cancel
	schedule := func(ctx context.Context) error { return r.Run(context.WithValue(ctx, schedulerKey{}, identity)) }
	for _, run := range []func(context.Context) error{elector.Run, schedule} {
		r.running.Go(func() {
			if err := run(ctx); err != nil {
				w.Error(err)
			}
		})
	}
	w.Cleanup(r.stop)
	synctest.Wait()
	return r
}

// stop is SIGTERM, and waits for the end.
func (r *replica) stop() {
	r.cancel()
	r.running.Wait()
	synctest.Wait()
}

// crash is SIGKILL, which the others learn of at once.
func (r *replica) crash() {
	r.ProveDead()
	r.cancel()
	synctest.Wait()
}
