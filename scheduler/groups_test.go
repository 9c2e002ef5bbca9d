package scheduler_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// reports is a task in a group of 20, whose runs take a second.
type reports struct {
	*world
	starts map[string]int
	// running is by replica. most is the highest sum of those that are alive.
	running map[string]int
	most    int
}

func (w *world) newReports() *reports {
	r := &reports{world: w, starts: map[string]int{}, running: map[string]int{}}
	w.groups = map[string]int{"database": 20}
	w.tasks = []scheduler.Task{{Name: "task", Group: "database", Func: func(ctx context.Context, run scheduler.Run) error {
		w.mu.Lock()
		r.starts[run.Job]++
		r.running[run.Identity]++
		all := 0
		for _, n := range r.running {
			all += n
		}
		r.most = max(r.most, all)
		w.mu.Unlock()
		retry.Sleep(ctx, time.Second)
		w.mu.Lock()
		defer w.mu.Unlock()
		r.running[run.Identity] = max(r.running[run.Identity]-1, 0)
		return ctx.Err()
	}}}
	return r
}

// dueTogether returns daily jobs in several zones, whose ticks are all at 06:00 UTC in winter.
func dueTogether(n int) (specs []scheduler.Spec) {
	expressions := []string{"TZ=UTC 0 6 * * *", "TZ=Europe/Berlin 0 7 * * *", "TZ=America/New_York 0 1 * * *", "TZ=Asia/Kathmandu 45 11 * * *"}
	for i := range n {
		specs = append(specs, scheduler.Spec{Name: fmt.Sprint("report-", i), Task: "task", Schedule: schedule.MustParse(expressions[i%len(expressions)])})
	}
	return specs
}

func TestReportsGoThroughARollingRestartAndACrashTwentyAtATime(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.WriteBudget = 256 << 10
		w.until("5h50m")
		reports := w.newReports()
		fleet := []*replica{w.start("a"), w.start("b"), w.start("c")}
		w.putAll(dueTogether(600), fleet[1].control, fleet[2].control)
		w.until("6h0m3s")
		for i := range fleet {
			fleet[i].stop()
			fleet[i] = w.start(fmt.Sprint("new-", i))
			time.Sleep(3500 * time.Millisecond)
		}

		synctest.Wait() // the status of a large ledger is read in parts
		status, err := w.Status(w.Context())
		w.must(err)
		if g := status.Groups[0]; g.Running > 20 || g.Queued < 100 || !g.OldestQueued.Equal(w.began.Add(6*time.Hour)) {
			t.Errorf("the group is %+v", g)
		}
		for _, job := range status.Jobs {
			if job.Overdue || job.Counts[scheduler.Interrupted] > 0 {
				t.Fatalf("after the restarts, the status has %+v", job)
			}
		}
		w.mu.Lock()
		clear(reports.running)
		w.mu.Unlock()
		fleet[slices.IndexFunc(fleet, func(r *replica) bool { return r.candidate.Context().IsLeader() })].crash()
		w.until("6h20m")

		status, err = w.Status(w.Context())
		w.must(err)
		outcomes := map[scheduler.Outcome]int64{}
		for _, job := range status.Jobs {
			for outcome, n := range job.Counts {
				outcomes[outcome] += n
			}
			if reports.starts[job.Name] != 1 {
				t.Fatalf("%s started %d times", job.Name, reports.starts[job.Name])
			}
		}
		interrupted := outcomes[scheduler.Interrupted]
		if interrupted == 0 || interrupted > 20 || outcomes[scheduler.Succeeded] != 600-interrupted || reports.most != 20 {
			t.Errorf("the outcomes are %v, with %d at a time", outcomes, reports.most)
		}
	})
}

func TestGroupAdmitsTheOldestTickFirstAndFollowsItsLimit(t *testing.T) {
	inWorld(t, func(w *world) {
		w.groups = map[string]int{"one": 1}
		var jobs []scheduler.Job
		for name, expression := range map[string]string{"z": "1 0 * * *", "y": "2 0 * * *", "x": "3 0 * * *", "job": "4 0 * * *"} {
			job := w.job(expression, 10*time.Minute)
			job.Name, job.Group, job.CatchUp = name, "one", scheduler.CatchUpNone
			jobs = append(jobs, job)
		}
		a := w.start("a", jobs...)
		w.until("15m")
		if status := w.status(); status.QueuedIn != "one" || status.Overdue {
			t.Errorf("the status is %+v", status)
		}
		w.must(a.SetGroup("one", 3))
		w.until("15m")
		slices.Sort(w.starts)
		w.want("1m0s on a", "2m0s on a at 11m0s", "3m0s on a at 15m0s", "4m0s on a at 15m0s")
	})
}

func TestTickThatWaitsInAGroupIsNotMissedAtAFailover(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.SmallLedger, w.groups = 1, map[string]int{"one": 1}
		first, second := w.job("1 0 * * *", time.Hour), w.job("2 0 * * *", 0)
		first.Name, first.Group = "first", "one"
		second.Group, second.CatchUp = "one", scheduler.CatchUpNone
		a := w.start("a", first, second)
		w.start("b", first, second)
		w.until("10m")
		a.crash()
		w.want("1m0s on a", "2m0s on b at 10m0s")
	})
}

func TestSetRefusesWhatNamesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a")
		job := func(name string, change func(*scheduler.Job)) scheduler.Job {
			j := w.job("-", 0)
			j.Name = name
			change(&j)
			return j
		}
		after := func(name, upstream string) scheduler.Job {
			return job(name, func(j *scheduler.Job) { j.Schedule, j.After = schedule.Schedule{}, upstream })
		}
		for want, err := range map[string]error{
			`there is no group "db"`:             a.Set(job("x", func(j *scheduler.Job) { j.Group = "db" })),
			`there is no task "alert"`:           a.Set(job("x", func(j *scheduler.Job) { j.OnFailure = "alert" })),
			`"export", and there is no such job`: a.Set(after("x", "export")),
			"x after y after z after x":          a.Set(after("x", "y"), after("y", "z"), after("z", "x")),
			"a Schedule or After":                a.Set(job("x", func(j *scheduler.Job) { j.Schedule, j.After = schedule.FixedRate(time.Hour), "x" })),
			"the limit 0 is not above 0":         a.SetGroup("db", 0),
		} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		if jobs := a.Jobs(); len(jobs) != 0 {
			t.Errorf("it has set %d jobs", len(jobs))
		}
	})
}
