package metrics_test

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/app/apptest"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func TestStoredJobsAreCountedByTaskAndGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var leading http.Handler
		fleet := apptest.Start(t, 1, service, fx.Invoke(func(h *app.Handler) { leading = h }),
			app.Configure(func(c *config.Config) { c.Groups = map[string]config.Group{"db": {MaxConcurrent: 2}} }),
			app.TaskFunc("report", work(4*time.Second, nil), func(t *scheduler.Task) { t.Group = "db" }))
		for i := range 7 {
			spec := scheduler.Spec{Name: fmt.Sprint("tenant-", i), Task: "report", Schedule: schedule.MustParse("5 * * * *")}
			if err := fleet.Control().Put(t.Context(), spec); err != nil {
				t.Fatal(err)
			}
		}
		apptest.SleepUntil(t, "00:05:07")
		want(t, leading, `stored_jobs{state=all,task=report} 7`, `runs_total{job_name=task:report,outcome=succeeded} 2`, `no runs_total.*tenant.*`, `no job_.*tenant.*`,
			`group_running{group=db} 2`, `group_queued{group=db} 3`, `group_oldest_wait_seconds{group=db} 7`,
			`store_used_ratio{holder=other} 0.0007`, `store_used_ratio{holder=failed} 0`)
		time.Sleep(time.Minute)
	})
}

func TestATasksCountersDoNotFallWhenItsStoredJobsAreDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var leading http.Handler
		fleet := apptest.Start(t, 1, service, fx.Invoke(func(h *app.Handler) { leading = h }), app.TaskFunc("report", work(90*time.Second, nil)))
		control := fleet.Control()
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		// Each hour, a job runs at minute 5 and skips minute 6 for the overlap.
		put := func(name string) {
			must(control.Put(t.Context(), scheduler.Spec{Name: name, Task: "report", Schedule: schedule.MustParse("5,6 * * * *")}))
		}
		wantAt := func(clock string, dropped, ticks int) {
			t.Helper()
			apptest.SleepUntil(t, clock)
			want(t, leading, fmt.Sprint(`job_dropped_ticks_total{job_name=task:report} `, dropped), fmt.Sprint(`job_ticks_total{job_name=task:report} `, ticks))
		}
		put("a")
		put("b")
		wantAt("00:10:00", 2, 4)
		must(control.Delete(t.Context(), "a"))
		wantAt("00:20:00", 2, 4)
		wantAt("01:10:00", 3, 6)
		must(control.Delete(t.Context(), "b"))
		wantAt("01:20:00", 3, 6)
		put("a")
		wantAt("02:10:00", 4, 8)
	})
}
