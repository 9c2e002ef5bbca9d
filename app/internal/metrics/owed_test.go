package metrics_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/app/apptest"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func TestRetriesAndFailedWorkHaveSeriesUntilSomeoneActs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var leading http.Handler
		fails := work(0, errors.New("declined"))
		fleet := apptest.Start(t, 1, service, fx.Invoke(func(h *app.Handler) { leading = h }),
			app.JobFunc("invoice", "1,2,3 0 * * *", fails, func(j *scheduler.Job) { j.Delivery = scheduler.AtLeastOnce }),
			app.TaskFunc("charge", fails, func(t *scheduler.Task) { t.RetryDelays = []time.Duration{time.Minute, time.Hour} }))
		control := fleet.Control()
		for i := range 4 {
			if err := control.Put(t.Context(), scheduler.Spec{Name: fmt.Sprint("c", i), Task: "charge", Schedule: schedule.At(time.Now())}); err != nil {
				t.Fatal(err)
			}
		}
		apptest.SleepUntil(t, "00:10:00")
		want(t, leading, `job_failed_runs{job_name=invoice} 3`, `job_retrying_runs{job_name=task:charge} 4`, `job_failed_attempts{job_name=task:charge} 2`,
			`no job_failed_runs{job_name=(task:charge|broken)} .*`, `no job_blocked.*`)
		apptest.SleepUntil(t, "02:00:00")
		want(t, leading, `job_failed_runs{job_name=task:charge} 4`, `jobs{state=failed} 5`, `no job_retrying_runs.*`, `no job_failed_attempts.*`)

		_, discardErr := control.Discard(t.Context(), scheduler.Where{State: "failed"})
		_, pauseErr := control.PauseWhere(t.Context(), scheduler.Where{Task: "charge"}, scheduler.PauseOptions{})
		if err := errors.Join(discardErr, pauseErr); err != nil {
			t.Fatal(err)
		}
		apptest.SleepUntil(t, "02:01:00")
		want(t, leading, `no job_failed_runs.*`, `job_paused{job_name=task:charge} 1`)
	})
}
