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
			`group_running{group=db} 2`, `group_queued{group=db} 3`, `group_oldest_wait_seconds{group=db} 7`)
		time.Sleep(time.Minute)
	})
}
