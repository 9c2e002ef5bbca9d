// Kubernetes-job runs each tick as a Kubernetes Job, which outlasts this process.
// leadcron.yaml does the same for the daemon.
//
//	go run ./examples/kubernetes-job --kubeconfig FILE
package main

import (
	"flag"
	"time"

	"go.uber.org/fx"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/kubejob"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func main() {
	kubeconfig := flag.String("kubeconfig", "", "the cluster to use, if this is not in a pod")
	flag.Parse()
	fx.New(app.Module, app.Kubeconfig(*kubeconfig), app.Job(newExportJob),
		app.Configure(func(c *config.Config) { c.Leader.Role, c.Leader.Backend = "exports", "lease" }),
	).Run()
}

func newExportJob(cluster *kubejob.Client) (scheduler.Job, error) {
	spec := &batchv1.JobSpec{BackoffLimit: new(int32(0))}
	spec.Template.Spec.Containers = []corev1.Container{{
		Name: "export", Image: "busybox", Command: []string{"sh", "-c", `echo "exporting $LEADCRON_TICK"; sleep 60`},
	}}
	remote, err := cluster.Remote(kubejob.Template{Spec: spec})
	return scheduler.Job{Name: "export", Schedule: schedule.FixedRate(time.Hour), Timeout: 10 * time.Minute, Remote: remote}, err
}
