package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// These tests are about stored jobs that rest in the backend.

// withWindow runs a test on rows, where stored jobs rest once there are over 10, and the leader keeps 40.
func withWindow(t *testing.T, test func(w *world)) {
	withRows(t, func(w *world) {
		w.Window, w.Held, w.replicaLog = 40, 10, slog.New(slog.DiscardHandler)
		w.tasks = []scheduler.Task{w.task()}
		test(w)
	})
}

func ownedJobs(n int, expression string) (specs []scheduler.Spec) {
	for i := range n {
		specs = append(specs, scheduler.Spec{Name: customer(i), Task: "task", Schedule: schedule.MustParse(expression), Owner: fmt.Sprint("owner-", i/3)})
	}
	return specs
}

func (w *world) load(specs []scheduler.Spec) {
	w.Helper()
	stored, err := w.PutMany(w.Context(), specs)
	if err != nil || stored != len(specs) {
		w.Fatalf("%d of %d are stored: %v", stored, len(specs), err)
	}
}

// wantSummary checks the totals that a reader has without reading the jobs.
func (w *world) wantSummary(want map[string]int) {
	w.Helper()
	summary, err := w.Summary(w.Context())
	w.must(err)
	page, err := summary.Page(scheduler.StatusQuery{})
	w.must(err)
	maps.DeleteFunc(page.Totals, func(state string, n int) bool { return n == 0 || state == "stored" })
	if !maps.Equal(page.Totals, want) || len(summary.Jobs) > 10 {
		w.Errorf("the summary lists %d jobs and has the totals %v; want %v", len(summary.Jobs), page.Totals, want)
	}
}

// paged returns the names that a query picks, which it reads seven at a time.
func (w *world) paged(q scheduler.StatusQuery) (jobs []string) {
	w.Helper()
	for q.Limit = 7; ; {
		page, err := w.StatusPage(w.Context(), q)
		w.must(err)
		for _, job := range page.Jobs {
			jobs = append(jobs, job.Name)
		}
		if q.After = page.Next; page.Next == "" {
			return jobs
		}
	}
}

// readCounter counts the resting entries that are read through it.
type readCounter struct {
	backend.Rows
	read *atomic.Int64
}

func (r readCounter) Load(ctx context.Context, selection resting.Selection) (backend.Snapshot[[]byte], resting.Found, error) {
	head, found, err := r.Rows.Load(ctx, selection)
	r.read.Add(int64(len(found.Held) + len(found.Rows)))
	return head, found, err
}

func TestReadsFollowWhatIsAskedAndNotTheNumberOfJobs(t *testing.T) {
	withWindow(t, func(w *world) {
		w.start("a")
		specs := ownedJobs(600, "@hourly")
		specs[300].Payload = "fail"
		w.load(specs)
		w.until("1h1m")
		counted, read := *backend.Unwrap(w.Backend()), new(atomic.Int64)
		counted.Rows = readCounter{counted.Rows, read}
		w.Control = scheduler.NewControl(backend.Wrap(&counted))

		w.wantSummary(map[string]int{"all": 600, "failing": 1, "attention": 1})
		if got := w.paged(scheduler.StatusQuery{State: "failing"}); !slices.Equal(got, []string{customer(300)}) {
			t.Errorf("failing are %q", got)
		}
		owned, _, err := w.List(w.Context(), scheduler.ListQuery{Owner: "owner-5"})
		if err != nil || len(owned) != 3 || owned[0].Name != customer(15) || owned[0].Owner != "owner-5" {
			t.Errorf("the owner has %+v, %v", owned, err)
		}
		page, next, err := w.List(w.Context(), scheduler.ListQuery{After: customer(4), Limit: 5})
		if err != nil || len(page) != 5 || next != customer(403) {
			t.Errorf("the page has %d jobs up to %q: %v", len(page), next, err)
		}
		w.counting(600)(w.PauseAll(w.Context(), scheduler.PauseOptions{}))
		if read.Load() > 40 {
			t.Errorf("that has read %d entries", read.Load())
		}
	})
}

func TestPagesOfRestingJobsAgreeWithTheWholeStatus(t *testing.T) {
	withWindow(t, func(w *world) {
		retried := w.task()
		retried.Name, retried.RetryDelays = "retried", []time.Duration{day}
		w.tasks = append(w.tasks, retried, scheduler.Task{Name: "removed", Func: retried.Func})
		a := w.start("a", w.job("@hourly", 0))
		specs := ownedJobs(60, "@hourly")
		for i := range specs {
			specs[i].Task = w.tasks[i%3].Name
			if i%4 == 0 {
				specs[i].Payload = "fail"
			}
			if i%5 == 0 {
				specs[i].Schedule = schedule.At(w.began.Add(time.Hour))
			}
		}
		w.load(specs)
		w.until("1h1m")
		a.RemoveTasks("removed")
		w.must(w.Pause(w.Context(), customer(3)))
		w.must(w.Delete(w.Context(), customer(6)))
		w.counting(17)(w.PauseWhere(w.Context(), scheduler.Where{Task: "retried"}, scheduler.PauseOptions{}))
		w.must(w.Resume(w.Context(), customer(1)))
		w.until("1h2m")
		a.stop()
		w.until("2h1m")

		whole, err := w.Status(w.Context())
		w.must(err)
		all, err := whole.Page(scheduler.StatusQuery{})
		w.must(err)
		for _, q := range []scheduler.StatusQuery{
			{}, {State: "paused"}, {State: "failed"}, {State: "retrying"}, {State: "task-missing"}, {State: "failing", Task: "task"},
			{State: "overdue", Task: "task"}, {Search: "MER-1"}, {Owner: "owner-1", State: "paused"}, {Job: customer(7)},
		} {
			want, err := whole.Page(q)
			w.must(err)
			got, err := w.StatusPage(w.Context(), q)
			w.must(err)
			var names []string
			for _, job := range want.Jobs {
				names = append(names, job.Name)
			}
			state := q.State
			if state == "" {
				state = "all"
			}
			if paged := w.paged(q); len(names) == 0 || !slices.Equal(paged, names) || got.Matching[state] != len(names) || got.Totals["all"] != all.Totals["all"] {
				t.Errorf("%+v picks %q and counts %d; want %q", q, paged, got.Matching[state], names)
			}
		}
	})
}

func TestBacklogOfOneTaskHoldsUpNoOther(t *testing.T) {
	withWindow(t, func(w *world) {
		w.tasks = append(w.tasks, scheduler.Task{Name: "slow", MaxConcurrent: 2, Func: func(ctx context.Context, _ scheduler.Run) error {
			retry.Sleep(ctx, 5*time.Second)
			return nil
		}})
		w.start("a")
		specs := ownedJobs(500, "@hourly")
		for i := range specs {
			specs[i].Task = "slow"
		}
		w.load(append(specs, w.oneOff(time.Hour+time.Minute, "")))
		w.until("1h2m1s")
		w.want("1h1m0s on a")
		w.wantSummary(map[string]int{"all": 500, "running": 2, "queued": 450})
		summary, err := w.Summary(w.Context())
		w.must(err)
		if g := summary.Groups; len(g) != 1 || g[0].Queued != 450 || g[0].Running != 2 || !g[0].OldestQueued.Equal(w.began.Add(time.Hour)) {
			t.Errorf("the groups are %+v", g)
		}
	})
}

func TestUnreadBacklogOutlastsAHandoverWhateverCatchUpSays(t *testing.T) {
	withWindow(t, func(w *world) {
		task := w.burstTask(time.Second)
		task.CatchUp, task.MaxConcurrent = scheduler.CatchUpNone, 5
		w.tasks = []scheduler.Task{task}
		a := w.start("a")
		w.load(append(ownedJobs(300, "@hourly"), w.oneOff(time.Hour+25*time.Second, "")))
		w.until("1h0m10.5s")
		a.stop()
		w.until("1h0m30s")
		b := w.start("b")
		w.until("1h0m40.5s")
		b.stop()
		w.start("c")
		w.until("1h5m")
		w.wantRunsAt(time.Hour, 300)
		if s := w.status(); s.Skips["missed"] != 1 {
			t.Errorf("the tick that fell due with no leader is %+v", s)
		}
	})
}

func TestPauseOfAllHoldsRestingJobsAndWritesNoneOfThem(t *testing.T) {
	withWindow(t, func(w *world) {
		a := w.start("a")
		w.load(ownedJobs(200, "* * * * *"))
		w.until("1m30s")
		w.counting(200)(w.PauseAll(w.Context(), scheduler.PauseOptions{}))
		w.must(w.Resume(w.Context(), customer(7)))
		w.until("2m30s")
		a.stop()
		w.start("b")
		w.until("3m30s")
		w.wantSummary(map[string]int{"all": 200, "paused": 199})
		if s := w.statusOf(customer(8)); !s.Mark.Equal(w.began.Add(time.Minute)) {
			t.Errorf("a paused job has been written: %+v", s)
		}
		w.counting(199)(w.ResumeAll(w.Context()))
		w.until("4m30s")
		for minute, want := range []int{0, 200, 1, 1, 200} {
			w.wantRunsAt(time.Duration(minute)*time.Minute, want)
		}
		if s := w.statusOf(customer(8)); s.Skips["paused"] != 2 {
			t.Errorf("the skips are %v", s.Skips)
		}
	})
}

func TestRestingJobsFollowAChangeOfTheirTask(t *testing.T) {
	withWindow(t, func(w *world) {
		a := w.start("a")
		w.load(ownedJobs(200, "0 12 * * *"))
		w.until("1h")
		a.stop()
		w.tasks[0].TimeZone = time.FixedZone("Etc/GMT-9", 9*60*60)
		b := w.start("b")
		w.until("1h0m0.1s") // in the middle of the review
		b.crash()
		w.start("c")
		w.until("13h")
		w.wantRunsAt(3*time.Hour, 200)
		w.wantRunsAt(12*time.Hour, 0)
	})
}

func TestSelectorGoesThroughRestingJobsOnceAcrossACrash(t *testing.T) {
	withWindow(t, func(w *world) {
		a := w.start("a")
		w.start("b")
		w.load(append(ownedJobs(200, "@hourly"), w.oneOff(time.Hour, "")))
		w.must(w.Delete(w.Context(), "job"))
		time.AfterFunc(100*time.Millisecond, a.crash)
		w.counting(200)(w.DeleteWhere(w.Context(), scheduler.Where{Task: "task"}, scheduler.DeleteOptions{}))
		w.until("3h")
		w.want()
		_, found, err := backend.Unwrap(w.Backend()).Rows.Load(w.Context(), resting.Selection{Held: true, Census: true})
		if err != nil || found.Census.Rows != 0 || len(found.Held) != 1 {
			t.Errorf("%d entries rest, and %d are held: %v", found.Census.Rows, len(found.Held), err)
		}
	})
}

func TestFinishedOneOffThatRestsDoesNotRunAgain(t *testing.T) {
	withWindow(t, func(w *world) {
		w.start("a")
		specs := ownedJobs(50, "@at 2000-01-01T00:01:00Z")
		w.load(specs)
		w.until("1h")
		specs[0].Owner = "another"
		w.load(specs)
		w.until("26h")
		w.wantRunsAt(time.Minute, 50)
		if _, err := w.PutMany(w.Context(), specs); !errors.Is(err, scheduler.ErrMayHaveRun) {
			t.Errorf("once they are forgotten, the puts give %v", err)
		}
	})
}

func TestConfiguredJobTakesTheNameOfARestingOneAndGivesItBack(t *testing.T) {
	withWindow(t, func(w *world) {
		a := w.start("a")
		w.load(append(ownedJobs(50, "@yearly"), everyMinute("job", "stored")))
		w.until("1m30s")
		w.must(a.Set(w.job("* * * * *", 0)))
		w.until("2m30s")
		a.Remove("job")
		w.until("3m30s")
		w.want("1m0s on a", "2m0s on a", "3m0s on a")
		if len(w.runs) == 3 && (w.runs[1].Payload != "" || w.runs[2].Payload != "stored") {
			t.Errorf("the runs were %+v", w.runs)
		}
	})
}

// changeResting lets someone other than a leader write rows.
func (w *world) changeResting(changes backend.RowChanges) {
	store := backend.Unwrap(w.Backend())
	head, err := store.Ledger.Load(w.Context())
	w.must(err)
	_, err = store.Rows.Swap(w.Context(), head.Version, head.Value, &changes)
	w.must(err)
}

func (w *world) restingRow(job string) resting.Row {
	_, found, err := backend.Unwrap(w.Backend()).Rows.Load(w.Context(), resting.Selection{Names: []string{job}})
	w.must(err)
	return found.Rows[0]
}

func TestDamageToRestingEntriesIsFoundAndStopsNoOtherJob(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(w *world, earlier, now resting.Row)
		// left is how many jobs run afterwards.
		left      int
		isMissing bool
	}{
		"a row is lost": {func(w *world, _, now resting.Row) {
			w.changeResting(backend.RowChanges{Entries: backend.Entries{now.Name: nil}})
		}, 99, true},
		"a row is put back": {func(w *world, earlier, _ resting.Row) {
			w.changeResting(backend.RowChanges{Resting: resting.Changes{Rows: []resting.Row{earlier}}})
		}, 100, true},
		"a wake is lost": {func(w *world, _, now resting.Row) {
			w.changeResting(backend.RowChanges{Resting: resting.Changes{Removed: []resting.Wake{{Lane: "task", At: now.Wake, Name: now.Name}}}})
		}, 100, true},
		"the totals are lost": {func(w *world, _, _ resting.Row) {
			w.changeResting(backend.RowChanges{Entries: backend.Entries{"task:task": nil}})
		}, 100, true},
		"the head is deleted": {func(w *world, _, _ resting.Row) { w.DeleteHead() }, 100, true},
		"a row is cut short": {func(w *world, _, now resting.Row) {
			now.Value = now.Value[:20]
			w.changeResting(backend.RowChanges{Resting: resting.Changes{Rows: []resting.Row{now}}})
		}, 99, false},
	} {
		t.Run(name, func(t *testing.T) {
			withWindow(t, func(w *world) {
				w.tasks[0].CatchUp = scheduler.CatchUpAll
				a := w.start("a")
				w.load(ownedJobs(100, "*/10 * * * *"))
				w.until("5m")
				earlier := w.restingRow(customer(7))
				w.until("15m")
				a.stop()
				c.damage(w, earlier, w.restingRow(customer(7)))
				w.start("b")
				w.until("45m")
				w.wantRunsAt(10*time.Minute, 100)
				w.wantRunsAt(20*time.Minute, c.left)
				w.wantRunsAt(40*time.Minute, c.left)

				summary, err := w.Summary(w.Context())
				w.must(err)
				page, err := summary.Page(scheduler.StatusQuery{})
				w.must(err)
				lost := summary.Roles[0].Lost
				if page.Totals["all"]-page.Totals["damaged"] != c.left || (lost != nil) != c.isMissing || !c.isMissing && page.Totals["damaged"] != 1 {
					t.Errorf("the totals are %v, and the loss is %+v", page.Totals, lost)
				}
				if lost != nil && lost.Mended.After(w.began.Add(17*time.Minute)) {
					t.Errorf("the damage was found late, or again, at %v", lost.Mended)
				}
			})
		})
	}
}

func (w *world) countResting() int64 {
	_, found, err := backend.Unwrap(w.Backend()).Rows.Load(w.Context(), resting.Selection{Census: true})
	w.must(err)
	return found.Census.Rows
}
