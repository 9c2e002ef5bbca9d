package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

const jobsDueTogether = 100

// BenchmarkKubernetesJobs has 100 CronJobs and then a daemon with 100 jobs due at a full
// minute, three times over. Each gets a namespace of its own on one control plane.
func BenchmarkKubernetesJobs(b *testing.B) {
	c := cluster.StartWith(b, cluster.Options{Controllers: true})
	daemon.Leadcron(b)
	var cronJobs, ours sample[time.Duration]
	for range 3 {
		cronJobs = append(cronJobs, timesToJobs(b, c.Namespace(b), createCronJobs)...)
		ours = append(ours, timesToJobs(b, c.Namespace(b), startDaemonWithJobs)...)
	}
	table("From tick to Job, 100 due together", "Median", "Highest")
	row("CronJobs", show(cronJobs.median()), show(cronJobs.quantile(1)))
	row("leadcron", show(ours.median()), show(ours.quantile(1)))
	row("leadcron / CronJobs", ratio(ours.median(), cronJobs.median()), ratio(ours.quantile(1), cronJobs.quantile(1)))
}

// timesToJobs returns when a watch showed each Job, counted from the tick.
func timesToJobs(b *testing.B, ns *cluster.Namespace, schedule func(_ *testing.B, _ *cluster.Namespace, expression string) (stop func())) (times sample[time.Duration]) {
	// Before the tick, the Job controller has time to make the pods of the trial before.
	tick := time.Now().Add(30 * time.Second).Truncate(time.Minute).Add(time.Minute)
	defer schedule(b, ns, tick.UTC().Format("4 15 * * *"))()
	// The server ends a watch that falls behind a burst, so each goes on from the one before.
	version := ""
	for len(times) < jobsDueTogether && time.Since(tick) < time.Minute {
		jobs, err := ns.Client.BatchV1().Jobs(ns.Name).Watch(b.Context(), metav1.ListOptions{ResourceVersion: version, TimeoutSeconds: new(int64(150))})
		must(b, err)
		for event := range jobs.ResultChan() {
			version = event.Object.(*batchv1.Job).ResourceVersion
			if event.Type == watch.Added {
				times = append(times, time.Since(tick))
			}
			if len(times) == jobsDueTogether {
				break
			}
		}
		jobs.Stop()
	}
	if len(times) < jobsDueTogether {
		b.Fatalf("there were only %d Jobs", len(times))
	}
	return times
}

func createCronJobs(b *testing.B, ns *cluster.Namespace, expression string) (stop func()) {
	for i := range jobsDueTogether {
		cronJob := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: busyName(i)}, Spec: batchv1.CronJobSpec{Schedule: expression, TimeZone: new("UTC")}}
		cronJob.Spec.JobTemplate.Spec.Template.Spec = corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: "report"}},
		}
		_, err := ns.Client.BatchV1().CronJobs(ns.Name).Create(b.Context(), cronJob, metav1.CreateOptions{})
		must(b, err)
	}
	return func() {} // their next tick is a day away
}

func startDaemonWithJobs(b *testing.B, ns *cluster.Namespace, expression string) (stop func()) {
	var config strings.Builder
	config.WriteString("leader: {role: bench, backend: lease}\ntime-zone: UTC\njobs:\n")
	for i := range jobsDueTogether {
		fmt.Fprintf(&config, "  %s: {schedule: %q, kubernetes: {spec: {template: {spec: {containers: [{name: main, image: report}]}}}}}\n", busyName(i), expression)
	}
	p := daemon.Start(b, daemon.WriteConfig(b, b.TempDir(), config.String()), benchIdentity, "--kubeconfig", ns.Kubeconfig(ns.Admin()))
	p.Await(b, "leadership granted")
	return func() { p.Stop(b) }
}
