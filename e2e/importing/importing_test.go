// Package importing_test runs what leadcron import prints, on a real API server with its controllers.
package importing_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

func TestMain(m *testing.M) {
	code := cluster.RunWith(m, cluster.Options{Controllers: true})
	daemon.RemoveBinaries()
	os.Exit(code)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runImport returns the config that leadcron import makes of input.
func runImport(t *testing.T, input []byte, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), daemon.Leadcron(t), append([]string{"import", "-"}, args...)...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	config, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return string(config)
}

// createCronJobs creates those of the test data, and returns their names. Each is
// told that its last tick is long ago, so that the controller starts a Job at once.
func createCronJobs(t *testing.T, ns *cluster.Namespace) (names []string) {
	t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db"}, StringData: map[string]string{"url": "postgres://db"}}
	_, err := ns.Client.CoreV1().Secrets(ns.Name).Create(t.Context(), secret, metav1.CreateOptions{})
	must(t, err)
	manifests, err := os.ReadFile("testdata/cronjobs.yaml")
	must(t, err)
	client := ns.Client.BatchV1().CronJobs(ns.Name)
	documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests))
	for {
		var cronJob batchv1.CronJob
		err := documents.Decode(&cronJob)
		if errors.Is(err, io.EOF) {
			return names
		}
		must(t, err)
		_, err = client.Create(t.Context(), &cronJob, metav1.CreateOptions{})
		must(t, err)
		backdated := `{"status":{"lastScheduleTime":"` + time.Now().Add(-2*time.Minute).Format(time.RFC3339) + `"}}`
		_, err = client.Patch(t.Context(), cronJob.Name, types.MergePatchType, []byte(backdated), metav1.PatchOptions{}, "status")
		must(t, err)
		names = append(names, cronJob.Name)
	}
}

// jobsOf returns the Jobs that the controller and leadcron have made for a CronJob.
func jobsOf(t *testing.T, ns *cluster.Namespace, name string) (controllers, leadcrons []batchv1.Job) {
	t.Helper()
	list, err := ns.Client.BatchV1().Jobs(ns.Name).List(t.Context(), metav1.ListOptions{})
	must(t, err)
	for _, job := range list.Items {
		owner := metav1.GetControllerOf(&job)
		switch {
		case owner != nil && owner.Kind == "CronJob" && owner.Name == name:
			controllers = append(controllers, job)
		case job.Labels["leadcron/job"] == name:
			leadcrons = append(leadcrons, job)
		}
	}
	return controllers, leadcrons
}

// withoutAdditions returns a Job's spec without leadcron's labels and variables, and
// without the labels by which the API server ties pods to this one Job.
func withoutAdditions(job batchv1.Job) *batchv1.JobSpec {
	spec := job.Spec.DeepCopy()
	spec.Selector = nil
	for _, label := range []string{"leadcron/role", "leadcron/job", "leadcron/run", "controller-uid", "job-name", batchv1.ControllerUidLabel, batchv1.JobNameLabel} {
		delete(spec.Template.Labels, label)
	}
	for _, containers := range [][]corev1.Container{spec.Template.Spec.InitContainers, spec.Template.Spec.Containers} {
		for i := range containers {
			containers[i].Env = slices.DeleteFunc(containers[i].Env, func(v corev1.EnvVar) bool { return strings.HasPrefix(v.Name, "LEADCRON_") })
		}
	}
	return spec
}

func variable(job batchv1.Job, name string) string {
	for _, v := range job.Spec.Template.Spec.Containers[0].Env {
		if v.Name == name {
			return v.Value
		}
	}
	return ""
}

// The test follows the steps that the import prints, with the switch at the next full minute.
func TestSwitchFromCronJobsKeepsThePodsAndEachTick(t *testing.T) {
	ns := cluster.Shared(t).Namespace(t)
	daemon.Leadcron(t) // built before the time of the switch is picked
	const setUp = 10 * time.Second
	switchAt := time.Now().Add(setUp).Truncate(time.Minute).Add(time.Minute)
	lastTick := switchAt.Add(-time.Minute)
	time.Sleep(time.Until(lastTick))
	names := createCronJobs(t, ns)
	if len(names) != 3 {
		t.Fatalf("the test data has the CronJobs %q", names)
	}

	exported, err := ns.Client.BatchV1().RESTClient().Get().Namespace(ns.Name).Resource("cronjobs").SetHeader("Accept", "application/yaml").DoRaw(t.Context())
	must(t, err)
	config := runImport(t, exported, "--as", "kubernetes-job", "--switch-at", switchAt.Format(time.RFC3339))
	path := daemon.WriteConfig(t, t.TempDir(), config+"leader: {role: shop, backend: lease}\n")
	daemon.Start(t, path, "a", "--kubeconfig", ns.Kubeconfig(ns.Admin())).Await(t, "leadership granted")

	cronJobs := ns.Client.BatchV1().CronJobs(ns.Name)
	for _, name := range names {
		cluster.Eventually(t, "the last tick of the CronJob "+name, func() bool {
			cronJob, err := cronJobs.Get(t.Context(), name, metav1.GetOptions{})
			must(t, err)
			return !cronJob.Status.LastScheduleTime.Time.Before(lastTick)
		})
		_, err := cronJobs.Patch(t.Context(), name, types.MergePatchType, []byte(`{"spec":{"suspend":true}}`), metav1.PatchOptions{})
		must(t, err)
	}
	if time.Now().After(switchAt) {
		t.Fatalf("the steps took longer than %v", setUp)
	}

	time.Sleep(time.Until(switchAt.Add(time.Second))) // a doubled tick would have its Job by then
	for _, name := range names {
		var controllers, leadcrons []batchv1.Job
		cluster.Eventually(t, "leadcron's Job for "+name, func() bool {
			controllers, leadcrons = jobsOf(t, ns, name)
			return len(leadcrons) > 0
		})
		if len(controllers) != 1 || len(leadcrons) != 1 {
			t.Fatalf("%s has %d Jobs from the controller and %d from leadcron; want one from each", name, len(controllers), len(leadcrons))
		}
		wantTime(t, name+", the controller's tick", controllers[0].Annotations[batchv1.CronJobScheduledTimestampAnnotation], lastTick)
		wantTime(t, name+", leadcron's tick", variable(leadcrons[0], "LEADCRON_TICK"), switchAt)
		got, want := withoutAdditions(leadcrons[0]), withoutAdditions(controllers[0])
		want.TTLSecondsAfterFinished = new(int32(30 * 24 * 60 * 60)) // leadcron gives each Job one
		if !equality.Semantic.DeepEqual(got, want) {
			t.Errorf("%s: leadcron's Job differs from the controller's:\n%s", name, diff.Diff(want, got))
		}
	}
}

func wantTime(t *testing.T, what, text string, want time.Time) {
	t.Helper()
	if got, err := time.Parse(time.RFC3339, text); err != nil || !got.Equal(want) {
		t.Errorf("%s: got %q, want %v", what, text, want)
	}
}

func TestSpringRoleWithAnUnderscoreKeepsItsKey(t *testing.T) {
	ns := cluster.Shared(t).Namespace(t)
	config := runImport(t, []byte("spring.cloud.kubernetes.leader.role=order_api\n"))
	daemon.Start(t, daemon.WriteConfig(t, t.TempDir(), config), "a", "--kubeconfig", ns.Kubeconfig(ns.Admin())).Await(t, "leadership granted")

	leaders, err := ns.Client.CoreV1().ConfigMaps(ns.Name).Get(t.Context(), "leaders", metav1.GetOptions{})
	must(t, err)
	if len(leaders.Data) != 1 || leaders.Data["leader.id.order_api"] != "a" {
		t.Errorf("Spring's ConfigMap has %v", leaders.Data)
	}
	_, err = ns.Client.CoordinationV1().Leases(ns.Name).Get(t.Context(), "leaders-order-api", metav1.GetOptions{})
	must(t, err)
}
