package apptest_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/app/apptest"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/kubejob"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func returning(err error) func(context.Context, scheduler.Run) error {
	return func(context.Context, scheduler.Run) error { return err }
}

func TestOneOffThatFallsDueInAFailoverRunsOnceAndItsFailureIsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 2, app.Module,
			app.Configure(func(c *config.Config) { c.Notify.OnFailure = "alert" }),
			app.TaskFunc("end-trial", returning(errors.New("no card"))), app.TaskFunc("alert", returning(nil)))
		spec := scheduler.Spec{Name: "trial-7", Task: "end-trial", Schedule: schedule.At(time.Now().Add(time.Hour)), Payload: "7"}
		if err := fleet.Control().Put(t.Context(), spec); err != nil {
			t.Fatal(err)
		}
		apptest.SleepUntil(t, "00:59:59")
		fleet.Leader().Kill()
		apptest.SleepUntil(t, "02:00:00")
		runs, alerts := fleet.Runs("trial-7"), fleet.TaskRuns("alert")
		if len(runs) != 1 || runs[0].Payload != "7" || runs[0].Term != 2 || len(alerts) != 1 || !strings.Contains(alerts[0].Payload, "no card") {
			t.Errorf("the runs were %v, and the alerts %v", runs, alerts)
		}
	})
}

func TestChainWaitsInItsGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inGroup := func(j *scheduler.Job) { j.Group = "db" }
		fleet := apptest.Start(t, 1, job("0 1 * * *", time.Minute, inGroup),
			app.Configure(func(c *config.Config) { c.Groups = map[string]config.Group{"db": {MaxConcurrent: 1}} }),
			app.JobFunc("export", "0 1 * * *", returning(nil)),
			app.JobFunc("upload", "", returning(nil), inGroup, func(j *scheduler.Job) { j.After = "export" }))
		apptest.SleepUntil(t, "02:00:00")
		if runs := fleet.Runs("upload"); len(runs) != 1 || runs[0].Started.Sub(runs[0].Tick).Round(time.Second) != time.Minute {
			t.Errorf("the runs were %v", runs)
		}
	})
}

func TestKubernetesJobIsRecordedAndReachesNoCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		export := app.Job(func(cluster *kubejob.Client) (scheduler.Job, error) {
			spec := &batchv1.JobSpec{}
			spec.Template.Spec.Containers = []corev1.Container{{Name: "main", Image: "export"}}
			remote, err := cluster.Remote(kubejob.Template{Spec: spec})
			return scheduler.Job{Name: "export", Schedule: schedule.MustParse("1 0 * * *"), Remote: remote}, err
		})
		fleet := apptest.Start(t, 1, app.Module, export)
		apptest.SleepUntil(t, "00:02:00")
		want(t, fleet.Runs("export"), "export@00:01:00 on replica-1 from 00:01:00 to 00:01:00")
	})
}
