package scheduler_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// burstTask returns the task "task", whose runs take the given time. It silences the replicas that start from now on.
func (w *world) burstTask(takes time.Duration) scheduler.Task {
	w.replicaLog = slog.New(slog.DiscardHandler)
	return scheduler.Task{Name: "task", Func: func(ctx context.Context, run scheduler.Run) error {
		w.note(run)
		retry.Sleep(ctx, takes)
		return ctx.Err()
	}}
}

// putBurst stores one-offs of "task" that are all due at 01:00.
func (w *world) putBurst(n int, payload string) {
	specs := make([]scheduler.Spec, n)
	for i := range specs {
		specs[i] = scheduler.Spec{Name: fmt.Sprint("burst-", i), Task: "task", Schedule: schedule.At(w.began.Add(time.Hour)), Payload: payload}
	}
	w.putAll(specs, w.Control)
}

// countRuns returns how many runs have begun, and how many the ledger has as going.
func (w *world) countRuns() (begun, claimed int) {
	status, err := w.Status(w.Context())
	w.must(err)
	for _, job := range status.Jobs {
		claimed += len(job.Running)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.runs), claimed
}

// lateJob returns a job that is due every second, and where it keeps its longest delay.
func (w *world) lateJob() (_ scheduler.Job, latest *time.Duration) {
	latest = new(time.Duration)
	return scheduler.Job{
		Name: "job", Schedule: schedule.MustParse("* * 1 * * *"),
		Func: func(_ context.Context, run scheduler.Run) error {
			w.mu.Lock()
			defer w.mu.Unlock()
			*latest = max(*latest, time.Since(run.Tick))
			return nil
		},
	}, latest
}

func TestCrashInABurstInterruptsAThousandRunsAtMost(t *testing.T) {
	inWorldOf(t, faulty.NewServerWithRows, func(w *world) {
		w.tasks = []scheduler.Task{w.burstTask(time.Second)}
		a := w.start("a")
		w.putBurst(3000, "")
		w.start("b")
		w.until("1h500ms")
		_, claimed := w.countRuns()
		a.crash()
		w.until("1h1m")
		if begun, _ := w.countRuns(); claimed != 1000 || begun != 3000 {
			w.Errorf("the crash cut off %d runs, and %d of 3000 have begun", claimed, begun)
		}
	})
}

func TestBurstOfProcessesDelaysOtherJobsByOneRun(t *testing.T) {
	const run = 300 * time.Millisecond
	for _, c := range []struct {
		processes             int
		burstGroup, jobsGroup string
	}{{1, "", ""}, {10, "", ""}, {10, "", "small"}, {10, "large", ""}, {1, "large", "small"}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			inWorld(t, func(w *world) {
				task := w.burstTask(run)
				task.StartsProcess, task.Group = true, c.burstGroup
				job, latest := w.lateJob()
				job.StartsProcess, job.Group = true, c.jobsGroup
				w.tasks, w.groups, w.maxProcesses = []scheduler.Task{task}, map[string]int{"small": 1, "large": 100}, c.processes
				w.start("a", job)
				w.putBurst(200, "")
				w.until("1h70s")
				if begun, _ := w.countRuns(); begun != 200 || *latest > run || len(w.status().Skips) > 0 {
					w.Errorf("%d of 200 have begun. The other job was up to %v late, and has skipped %v", begun, *latest, w.status().Skips)
				}
			})
		})
	}
}

func TestBurstThatFillsTheWritesLeavesRoomForOtherJobs(t *testing.T) {
	inWorld(t, func(w *world) {
		w.WriteBudget = 100 << 10 // this makes a record small
		job, latest := w.lateJob()
		w.tasks = []scheduler.Task{w.burstTask(0)}
		a := w.start("a", job)
		w.putBurst(600, strings.Repeat("x", 4000))
		w.until("59m")
		a.SetLedgerDelay(400 * time.Millisecond)
		w.until("1h1m")
		if begun, _ := w.countRuns(); begun != 600 || *latest > time.Second {
			w.Errorf("%d of 600 have begun. The other job was up to %v late", begun, *latest)
		}
	})
}
