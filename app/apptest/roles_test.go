package apptest_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/app/apptest"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

var sixRoles = []string{"a", "b", "c", "d", "e", "f"}

// withRoles is an application with no job. The first role is the main one.
func withRoles(roles []string, edits ...func(*config.Config)) fx.Option {
	return fx.Options(app.Module, fx.Supply(slog.New(slog.DiscardHandler)), app.Configure(func(c *config.Config) {
		c.Leader.Role = roles[0]
		if len(roles) > 1 {
			c.Leader.Roles = new(roles[1:])
		}
		for _, edit := range edits {
			edit(c)
		}
	}))
}

func lasts(d time.Duration) func(context.Context, scheduler.Run) error {
	return func(ctx context.Context, _ scheduler.Run) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// jobIn is a job that runs every tick.
func jobIn(role, name, expression string, takes time.Duration, options ...func(*scheduler.Job)) fx.Option {
	return app.JobFunc(name, expression, lasts(takes), append(options, func(j *scheduler.Job) { j.Role, j.CatchUp = role, scheduler.CatchUpAll })...)
}

func jobInEach(roles []string, expression string, takes time.Duration) fx.Option {
	var jobs []fx.Option
	for _, role := range roles {
		jobs = append(jobs, jobIn(role, "job-"+role, expression, takes))
	}
	return fx.Options(jobs...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantShares(t *testing.T, fleet *apptest.Fleet, shares ...int) {
	t.Helper()
	var got []int
	for _, r := range fleet.Replicas() {
		got = append(got, len(r.Leads()))
	}
	if !slices.Equal(got, shares) {
		t.Fatalf("the replicas lead %v roles, want %v; the events were %v", got, shares, fleet.Events())
	}
}

func wantStill(t *testing.T, fleet *apptest.Fleet, d time.Duration) {
	t.Helper()
	before := len(fleet.Events())
	time.Sleep(d)
	if events := fleet.Events()[before:]; len(events) > 0 {
		t.Fatalf("roles moved: %v", events)
	}
}

// wantEachTickOnce is for a job that ticks each period, and has run up to now with no run cut off.
func wantEachTickOnce(t *testing.T, runs []apptest.Run, period time.Duration) {
	t.Helper()
	for i, run := range runs {
		if run.Err != nil || i > 0 && (run.Tick.Sub(runs[i-1].Tick) != period || run.Started.Before(runs[i-1].Ended)) {
			t.Fatalf("%v came after %v", run, runs[max(i-1, 0)])
		}
	}
	if len(runs) == 0 || time.Since(runs[len(runs)-1].Tick) > period {
		t.Fatalf("the job has stopped, after %d runs", len(runs))
	}
}

func moves(fleet *apptest.Fleet) (n int) {
	for _, e := range fleet.Events() {
		if errors.Is(e.Revoked, leader.ErrBalanced) {
			n++
		}
	}
	return n
}

func TestSixRolesSettleAtTwoEachAndStayThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 1, withRoles(sixRoles), jobInEach(sixRoles, "*/2 * * * * *", 700*time.Millisecond))
		for range 2 {
			time.Sleep(time.Second)
			fleet.Add()
		}
		time.Sleep(30 * time.Second)
		wantShares(t, fleet, 2, 2, 2)
		if n := moves(fleet); n != 4 {
			t.Errorf("%d roles moved, and 4 are enough", n)
		}
		wantStill(t, fleet, 10*time.Minute)

		for _, old := range fleet.Replicas() {
			fleet.Add()
			time.Sleep(5 * time.Second)
			old.Stop()
		}
		time.Sleep(30 * time.Second)
		wantShares(t, fleet, 0, 0, 0, 2, 2, 2)
		wantStill(t, fleet, 10*time.Minute)

		apptest.SleepUntil(t, "00:23:01") // between runs
		fleet.LeaderOf("c").Kill()
		fleet.Add()
		time.Sleep(30 * time.Second)
		for _, r := range fleet.Replicas()[3:] {
			if n := len(r.Leads()); n != 2 && n != 0 || len(fleet.Replicas()[6].Leads()) != 2 {
				t.Fatalf("after the crash %s leads %d roles: %v", r.Identity(), n, fleet.Events())
			}
		}
		wantStill(t, fleet, 10*time.Minute)
		for _, role := range sixRoles {
			wantEachTickOnce(t, fleet.Runs("job-"+role), 2*time.Second)
		}
	})
}

func TestTheRolesOfAStoppedReplicaAreSpreadWithNoFurtherMove(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 3, withRoles(sixRoles))
		time.Sleep(time.Minute)
		before := moves(fleet)
		fleet.Replicas()[0].Stop()
		time.Sleep(time.Second)
		wantShares(t, fleet, 0, 3, 3)
		wantStill(t, fleet, time.Minute)
		if moves(fleet) != before {
			t.Errorf("a role moved for balance: %v", fleet.Events())
		}
	})
}

func TestAnOddNumberOfRolesComesToRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 1, withRoles(sixRoles[:5]))
		time.Sleep(time.Second)
		fleet.Add()
		time.Sleep(30 * time.Second)
		wantShares(t, fleet, 3, 2)
		wantStill(t, fleet, time.Minute)
	})
}

func TestBalanceCutsOffNoRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		roles := sixRoles[:2]
		fleet := apptest.Start(t, 1, withRoles(roles), jobIn("a", "long", "@fixed-delay 1h", time.Hour), jobIn("b", "shorter", "@fixed-delay 1h", 10*time.Minute))
		time.Sleep(time.Second)
		fleet.Add()
		wantStill(t, fleet, 9*time.Minute)
		time.Sleep(3 * time.Minute)
		wantShares(t, fleet, 1, 1)
		if runs := fleet.Runs("shorter"); len(runs) != 1 || runs[0].Err != nil || runs[0].Role != "b" || !fleet.Replicas()[0].IsLeader() {
			t.Errorf("the runs are %v, and the events %v", runs, fleet.Events())
		}
	})
}

func TestARoleWhoseRunsFollowEachOtherMovesBetweenTwo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := func(j *scheduler.Job) { j.Overlap = scheduler.OverlapQueue }
		fleet := apptest.Start(t, 1, withRoles(sixRoles[:2]), jobIn("a", "one", "* * * * * *", 3*time.Second, queue), jobIn("b", "two", "* * * * * *", 3*time.Second, queue))
		time.Sleep(5 * time.Second)
		fleet.Add()
		time.Sleep(10 * time.Second)
		wantShares(t, fleet, 1, 1)
		for _, run := range slices.Concat(fleet.Runs("one"), fleet.Runs("two")) {
			if run.Err != nil {
				t.Errorf("a run was cut off: %v", run)
			}
		}
	})
}

func TestAHoldKeepsARoleAndWorkDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		working := map[string]int{}
		work := func(role string) fx.Option {
			return app.WorkFuncIn(role, "consume "+role, func(ctx context.Context) error {
				if role == "a" && leader.FromContext(ctx).Role() == "a" {
					working[role]++
				}
				<-ctx.Done()
				return nil
			})
		}
		holdB := app.ListenTo("b", func(e leader.OnGranted) {
			_, release, _ := e.Context.Hold()
			context.AfterFunc(e.Context.Context(), release)
		})
		fleet := apptest.Start(t, 1, withRoles(sixRoles[:2]), work("a"), work("b"), holdB)
		time.Sleep(time.Second)
		second := fleet.Add()
		time.Sleep(10 * time.Second)
		if leads := second.Leads(); !slices.Equal(leads, []string{"a"}) || working["a"] != 2 {
			t.Errorf("the second replica leads %q, and the work of role a has started %d times", leads, working["a"])
		}
	})
}

func TestAYieldIsNotUndoneAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 2, withRoles(sixRoles[:2]))
		time.Sleep(time.Minute)
		yielder := fleet.LeaderOf("b")
		control, err := fleet.Control().For("b")
		must(t, err)
		_, err = control.Yield(t.Context())
		must(t, err)
		time.Sleep(time.Second)
		if leads := yielder.Leads(); len(leads) > 0 {
			t.Fatalf("after its yield the replica leads %q", leads)
		}
		wantStill(t, fleet, 4*time.Minute)
		time.Sleep(90 * time.Second)
		wantShares(t, fleet, 1, 1)
	})
}

func TestBalanceCanBeTurnedOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 2, withRoles(sixRoles, func(c *config.Config) { c.Leader.Balance = false }))
		wantStill(t, fleet, time.Minute)
		wantShares(t, fleet, 6, 0)
	})
}

func TestOneRolesDrainHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 2, withRoles(sixRoles[:2], func(c *config.Config) { c.Leader.Balance = false }),
			jobIn("a", "long", "@fixed-delay 1h", time.Hour), jobIn("b", "often", "* * * * * *", 0))
		time.Sleep(5500 * time.Millisecond)
		fleet.Replicas()[0].Stop()
		if took := fleet.Runs("long")[0].Ended.Sub(fleet.Runs("long")[0].Started); took < 15*time.Second {
			t.Fatalf("the long run had no drain, and ended after %v", took)
		}
		wantEachTickOnce(t, fleet.Runs("often"), time.Second)
		for _, run := range fleet.Runs("often") {
			if !run.Started.Equal(run.Tick) {
				t.Errorf("a run was late: %v", run)
			}
		}
	})
}

func rolesOf(runs []apptest.Run) (roles []string) {
	for _, run := range runs {
		roles = append(roles, run.Role)
	}
	return slices.Compact(roles)
}

// statusOfJ returns the job j as a role shows it.
func statusOfJ(t *testing.T, fleet *apptest.Fleet, role string) scheduler.JobStatus {
	t.Helper()
	status, err := fleet.Control().Status(t.Context())
	must(t, err)
	page, err := status.Page(scheduler.StatusQuery{Role: role, Job: "j"})
	if err != nil || len(page.Jobs) != 1 {
		t.Fatalf("role %s shows job j as %+v, %v", role, page.Jobs, err)
	}
	return page.Jobs[0]
}

// unbalanced keeps the roles where a test has put them.
func unbalanced(c *config.Config) { c.Leader.Balance = false }

func TestAJobThatChangesItsRoleRunsEachTickOnce(t *testing.T) {
	version := func(role string, roles ...string) fx.Option {
		return fx.Options(withRoles(roles, unbalanced), jobIn(role, "j", "*/2 * * * * *", 1500*time.Millisecond),
			app.JobFunc("next", "", lasts(time.Second), func(j *scheduler.Job) { j.Role, j.After = role, "j" }))
	}
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 1, version("a", "a"))
		time.Sleep(10 * time.Second)
		newer := fleet.Add(version("b", "a", "b"))
		time.Sleep(20 * time.Second)
		if moving := statusOfJ(t, fleet, "b").Moving; !strings.Contains(moving, `role "a" has not given it up`) {
			t.Errorf("while the old version leads role a, role b says %q", moving)
		}
		fleet.Replicas()[0].Stop()
		time.Sleep(40 * time.Second)

		// The job goes back, with the old role led by the version that has it there.
		back := fleet.Add(version("a", "a", "b"))
		newer.YieldRole("a")
		time.Sleep(20 * time.Second)
		if !back.IsLeader() || statusOfJ(t, fleet, "a").Moving == "" {
			t.Errorf("role a does not wait for the job: %v", fleet.Events())
		}
		newer.Stop()
		time.Sleep(40 * time.Second)

		wantEachTickOnce(t, fleet.Runs("j"), 2*time.Second)
		if roles := rolesOf(fleet.Runs("j")); !slices.Equal(roles, []string{"", "b", ""}) {
			t.Errorf("the job ran in the roles %q", roles)
		}
		if ran, followed := len(fleet.Runs("j")), len(fleet.Runs("next")); followed < ran-1 || followed > ran {
			t.Errorf("%d runs were followed by %d", ran, followed)
		}
	})
}

func TestAPauseMovesWithItsJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 1, withRoles(sixRoles[:2]), jobIn("a", "j", "* * * * * *", 0))
		time.Sleep(5500 * time.Millisecond)
		must(t, fleet.Control().Pause(t.Context(), "j"))
		before := len(fleet.Runs("j"))
		fleet.Add(withRoles(sixRoles[:2]), jobIn("b", "j", "* * * * * *", 0))
		fleet.Replicas()[0].Stop()
		time.Sleep(time.Minute)
		if status := statusOfJ(t, fleet, "b"); !status.Paused || status.Moving != "" || len(fleet.Runs("j")) != before {
			t.Fatalf("the job has %d runs after %d, and is %+v", len(fleet.Runs("j")), before, status)
		}
		must(t, fleet.Control().Resume(t.Context(), "j"))
		time.Sleep(3 * time.Second)
		if roles := rolesOf(fleet.Runs("j")[before:]); len(fleet.Runs("j")) != before+3 || !slices.Equal(roles, []string{"b"}) {
			t.Errorf("the runs are %v", fleet.Runs("j"))
		}
	})
}

func TestAJobWhoseRoleIsDroppedWaitsForAnOperator(t *testing.T) {
	for _, to := range []string{"a", "c"} {
		synctest.Test(t, func(t *testing.T) {
			fleet := apptest.Start(t, 1, withRoles([]string{"a", "b"}, unbalanced), jobIn("b", "j", "* * * * * *", 0))
			time.Sleep(5 * time.Second)
			fleet.Add(withRoles([]string{"a", "c"}, unbalanced), jobIn(to, "j", "* * * * * *", 0))
			fleet.Replicas()[0].Yield()
			time.Sleep(20500 * time.Millisecond)
			if moving := statusOfJ(t, fleet, to).Moving; !strings.Contains(moving, "leadcron resume j") {
				t.Fatalf("role %s says %q", to, moving)
			}
			wantEachTickOnce(t, fleet.Runs("j"), time.Second)

			fleet.Replicas()[0].Stop()
			control, err := fleet.Control().For(to)
			must(t, err)
			must(t, control.Resume(t.Context(), "j"))
			time.Sleep(5 * time.Second)
			wantEachTickOnce(t, fleet.Runs("j"), time.Second)
		})
	}
}

func TestStoredJobsAndNotificationsRunInTheirRole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fails := app.JobFunc("fails", "-", func(context.Context, scheduler.Run) error { return errors.New("no") },
			func(j *scheduler.Job) { j.Role, j.OnFailure = "c", "alert" })
		fleet := apptest.Start(t, 3, withRoles(sixRoles[:3]), app.TaskFunc("report", lasts(0)), app.TaskFunc("alert", lasts(0)), fails)
		time.Sleep(time.Minute)
		control, ctx := fleet.Control(), t.Context()
		spec := scheduler.Spec{Name: "report-1", Task: "report", Role: "b", Schedule: schedule.MustParse("* * * * *")}
		must(t, control.Put(ctx, spec))
		id, err := control.Trigger(ctx, "fails")
		must(t, err)
		if result, err := control.Wait(ctx, id); err != nil || result.Role != "c" || result.Outcome != scheduler.Failed {
			t.Errorf("the trigger gave %+v, %v", result, err)
		}
		time.Sleep(90 * time.Second)
		if got := fmt.Sprint(rolesOf(fleet.TaskRuns("report")), rolesOf(fleet.TaskRuns("alert"))); got != "[b] [c]" {
			t.Errorf("the tasks ran in the roles %s", got)
		}
		if specs, _, err := control.List(ctx, scheduler.ListQuery{}); err != nil || len(specs) != 1 || specs[0].Role != "b" {
			t.Errorf("the list is %+v, %v", specs, err)
		}
		history, err := control.HistoryPage(ctx, scheduler.HistoryQuery{Job: "report-1"})
		if err != nil || len(history.Results) == 0 || history.Results[0].Role != "b" || len(history.Terms) < 3 {
			t.Errorf("the history is %+v, %v", history, err)
		}

		spec.Role = "c"
		if err := control.Put(ctx, spec); !errors.Is(err, scheduler.ErrRefused) || !strings.Contains(err.Error(), "delete it") {
			t.Errorf("a put into a second role gave %v", err)
		}
		must(t, control.Delete(ctx, spec.Name))
		must(t, control.Put(ctx, spec))
		if got, err := control.Get(ctx, spec.Name); err != nil || got.Role != "c" {
			t.Errorf("the job is %+v, %v", got, err)
		}
		spec.Name, spec.Role = "fails", "b"
		if err := control.Put(ctx, spec); !errors.Is(err, scheduler.ErrNameTaken) {
			t.Errorf("a put with the name of another role's job gave %v", err)
		}
		spec.Role = "z"
		if err := control.Put(ctx, spec); !errors.Is(err, scheduler.ErrUnknownRole) {
			t.Errorf("a put into no role gave %v", err)
		}
	})
}

func TestWhatNamesAWrongRoleKeepsTheApplicationFromStarting(t *testing.T) {
	memory := func(c *config.Config) { c.Leader.Backend = "memory" }
	after := func(j *scheduler.Job) { j.After = "j" }
	for want, option := range map[string]fx.Option{
		`job "j": there is no role "z", only ["a" "b"]`:  jobIn("z", "j", "@daily", 0),
		`work "w": there is no role "z"`:                 app.WorkFuncIn("z", "w", func(context.Context) error { return nil }),
		`a listener: there is no role "z"`:               app.ListenTo("z", func(leader.OnGranted) {}),
		`it comes after "j", which is in another role`:   fx.Options(jobIn("a", "j", "@daily", 0), jobIn("b", "next", "", 0, after)),
		`a job on every replica has no leader, and so`:   jobIn("b", "j", "@daily", 0, func(j *scheduler.Job) { j.EveryReplica = true }),
		`a task takes no Role: it runs in that of its s`: app.TaskFunc("t", lasts(0), func(j *scheduler.Task) { j.Role = "b" }),
	} {
		if err := fx.New(fx.NopLogger, withRoles(sixRoles[:2], memory), option).Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
