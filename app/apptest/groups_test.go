package apptest_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/app/apptest"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func inDatabase(j *scheduler.Job) { j.Group = "database" }

// withGroup is a service with the roles a, b and c, and with these further keys in a group of 2.
func withGroup(t *testing.T, keys string, options ...fx.Option) fx.Option {
	path := filepath.Join(t.TempDir(), "leadcron.yaml")
	text := "leader: {role: a, roles: [b, c], backend: memory}\ngroups: {database: {max-concurrent: 2, " + keys + "}}"
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return fx.Options(app.Module, fx.Supply(slog.New(slog.DiscardHandler)), app.ConfigFile(path), fx.Options(options...))
}

var reportTask = app.TaskFunc("report", lasts(time.Minute), inDatabase)

func reportSpec(name, role string) scheduler.Spec {
	return scheduler.Spec{Name: name, Task: "report", Role: role, Schedule: schedule.MustParse("2,6 * * * *")}
}

func TestGroupThatSeveralRolesCouldUseMustSayWhereItsLimitHolds(t *testing.T) {
	for name, users := range map[string]fx.Option{
		"jobs":   fx.Options(jobIn("b", "one", "-", 0, inDatabase), jobIn("c", "two", "-", 0, inDatabase)),
		"a task": reportTask,
	} {
		if err := fx.New(fx.NopLogger, withGroup(t, "", users)).Err(); err == nil || !strings.Contains(err.Error(), "per-role") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSchedulerKeepsAllOfAGroupsWorkInItsRole(t *testing.T) {
	var s *scheduler.Scheduler
	must(t, fx.New(fx.NopLogger, withGroup(t, "role: b", reportTask, jobIn("", "export", "-", 0, inDatabase)), fx.Populate(&s)).Err())
	inMain := scheduler.Job{Name: "other", Schedule: schedule.MustParse("-"), Func: lasts(0)}
	grouped, telling := inMain, inMain
	grouped.Group, telling.OnFailure = "database", "report"
	for cause, err := range map[string]error{
		`job "other": it is in role "a", and its group "database" in role "b"`:  s.Set(grouped),
		`job "other": task "report" cannot be told`:                             s.Set(telling),
		`task "any": task "report" cannot be told`:                              s.SetTasks(scheduler.Task{Name: "any", Func: lasts(0), OnFailure: "report"}),
		`job "export": it is in role "b", and its group "database" in role "c"`: s.SetGroups(scheduler.Group{Name: "database", MaxConcurrent: 1, Role: "c"}),
		`task "report": its stored jobs can be in any role`:                     s.SetGroup("database", 1),
		`there is no role "z"`:                                                  s.SetGroups(scheduler.Group{Name: "new", MaxConcurrent: 1, Role: "z"}),
		"Role or PerRole, not both":                                             s.SetGroups(scheduler.Group{Name: "new", MaxConcurrent: 1, Role: "b", PerRole: true}),
	} {
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
	if role := s.RoleOfTask("report"); role != "b" {
		t.Errorf("after the refusals, the task is in role %q", role)
	}
}

func TestGroupThatOnlyOneRoleUsesNeedsNoRole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 1, withGroup(t, "", jobIn("b", "one", "2 * * * *", 0, inDatabase)))
		apptest.SleepUntil(t, "00:02:30")
		if runs := fleet.Runs("one"); len(runs) != 1 || runs[0].Role != "b" {
			t.Errorf("the runs were %v", runs)
		}
	})
}

func TestGroupWithARoleHoldsItsLimitOverTheWholeService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 3, withGroup(t, "role: b", reportTask, jobIn("", "export", "2 * * * *", time.Minute, inDatabase)))
		apptest.SleepUntil(t, "00:01:00")
		for i := range 3 {
			must(t, fleet.Control().Put(t.Context(), reportSpec(fmt.Sprint("report-", i), "")))
		}
		for _, role := range []string{"a", "c"} {
			if err := fleet.Control().Put(t.Context(), reportSpec("astray", role)); !errors.Is(err, scheduler.ErrBadSpec) || !strings.Contains(err.Error(), `role "b"`) {
				t.Errorf("a put in role %s got %v", role, err)
			}
		}
		apptest.SleepUntil(t, "00:02:30")
		status, err := fleet.Control().Status(t.Context())
		must(t, err)
		if g := status.Groups; len(g) != 1 || g[0].Role != "b" || g[0].Running != 2 || g[0].Queued != 2 {
			t.Errorf("the groups are %+v", g)
		}
		apptest.SleepUntil(t, "00:05:00")
		if runs := append(fleet.TaskRuns("report"), fleet.Runs("export")...); len(runs) != 4 {
			t.Errorf("the runs were %v", runs)
		}
	})
}

func TestGroupPerRoleHasItsLimitInEachAndAStoredJobOutsideAGroupsRoleWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 1, withGroup(t, "per-role: true", reportTask))
		apptest.SleepUntil(t, "00:01:00")
		for i := range 9 {
			must(t, fleet.Control().Put(t.Context(), reportSpec(fmt.Sprint("report-", i), sixRoles[i%3])))
		}
		apptest.SleepUntil(t, "00:02:30")
		if runs := fleet.TaskRuns("report"); len(runs) != 6 {
			t.Errorf("with per-role, the runs were %v", runs)
		}

		apptest.SleepUntil(t, "00:05:00")
		fleet.Replicas()[0].Stop()
		fleet.Add(withGroup(t, "role: b", reportTask))
		apptest.SleepUntil(t, "00:06:30")
		if runs := fleet.TaskRuns("report")[9:]; len(runs) != 2 {
			t.Errorf("with a role, the runs were %v", runs)
		}
		status, err := fleet.Control().Status(t.Context())
		must(t, err)
		for _, job := range status.Jobs {
			if job.TaskMissing != (job.Role != "b") {
				t.Errorf("a job's status is %+v", job)
			}
		}
	})
}

func TestPutBeforeAnyTermGoesToTheRoleOfItsTasksGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		putAtStart := fx.Invoke(func(control *scheduler.Control) error {
			if err := control.Put(t.Context(), reportSpec("astray", "c")); !errors.Is(err, scheduler.ErrBadSpec) {
				t.Errorf("a put in another role got %v", err)
			}
			return control.Put(t.Context(), reportSpec("early", ""))
		})
		fleet := apptest.Start(t, 1, withGroup(t, "role: b", reportTask), putAtStart)
		apptest.SleepUntil(t, "00:02:30")
		if runs := fleet.Runs("early"); len(runs) != 1 || runs[0].Role != "b" {
			t.Errorf("the runs were %v", runs)
		}
	})
}
