// Package kubejobs_test runs jobs as Kubernetes Jobs, on a real API server with its
// controllers. There is no kubelet, so the tests set the statuses of pods.
package kubejobs_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// site is a namespace, and a config whose daemons have only the rights that leadcron manifests gives them.
type site struct {
	*cluster.Namespace
	t                  *testing.T
	config, kubeconfig string
}

const (
	podTemplate = "template: {spec: {containers: [{name: main, image: export}]}}"
	// onePod is an action whose Job fails with its first pod.
	onePod = "kubernetes: {spec: {backoffLimit: 0, " + podTemplate + "}}"
)

// newSite has a job "export" with these keys. It runs only when it is triggered, unless they say otherwise.
func newSite(t *testing.T, keys string) site {
	if !strings.Contains(keys, "schedule:") {
		keys = `schedule: "-", ` + keys
	}
	return newSiteOf(t, "leader: {role: exports, backend: lease, lease-duration: 6s, renew-deadline: 5s, retry-period: 1s}\njobs: {export: {"+keys+"}}")
}

func newSiteOf(t *testing.T, config string) site {
	t.Parallel()
	s := site{Namespace: cluster.Shared(t).Namespace(t), t: t, config: daemon.WriteConfig(t, t.TempDir(), config)}
	var rules []rbacv1.PolicyRule
	manifests, err := s.command("manifests", "--image", "leadcron").Output()
	must(t, err)
	documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests))
	for {
		var role rbacv1.Role
		err := documents.Decode(&role)
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		rules = append(rules, role.Rules...)
	}
	s.kubeconfig = s.Kubeconfig(s.ServiceAccount("leadcron", rules...))
	return s
}

func (s site) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), daemon.Leadcron(s.t), append(args, "-c", s.config)...)
	cmd.Env = []string{"HOME=/nonexistent"}
	return cmd
}

// operate returns both streams of a command.
func (s site) operate(args ...string) string {
	s.t.Helper()
	printed, err := s.command(append(args, "--kubeconfig", s.kubeconfig, "--timeout", "1m")...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("leadcron %s: %v\n%s", args[0], err, printed)
	}
	return string(printed)
}

func (s site) start(identity string) *daemon.Process {
	return daemon.Start(s.t, s.config, identity, "--kubeconfig", s.kubeconfig)
}

// lead starts the first replica, and waits until it knows its job.
func (s site) lead() *daemon.Process {
	s.t.Helper()
	p := s.start("a")
	p.Await(s.t, "leadership granted")
	s.awaitStatus("idle")
	return p
}

func (s site) awaitStatus(text string) {
	s.t.Helper()
	daemon.Eventually(s.t, "the status to say "+text, func() bool { return strings.Contains(s.operate("status"), text) })
}

// trigger starts the leader's nth Job, and returns its name.
func (s site) trigger(leader *daemon.Process, n int) string {
	s.t.Helper()
	s.operate("trigger", "export")
	return s.followed(leader, n)
}

func (s site) followed(leader *daemon.Process, n int) string {
	s.t.Helper()
	return leader.AwaitNth(s.t, n, "following a Kubernetes Job").Str("name")
}

func (s site) jobs() []batchv1.Job {
	s.t.Helper()
	list, err := s.Client.BatchV1().Jobs(s.Name).List(s.t.Context(), metav1.ListOptions{})
	must(s.t, err)
	return list.Items
}

func (s site) awaitDeletion(job string) {
	s.t.Helper()
	daemon.Eventually(s.t, "the deletion of "+job, func() bool {
		_, err := s.Client.BatchV1().Jobs(s.Name).Get(s.t.Context(), job, metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
}

func (s site) podsOf(job string) []corev1.Pod {
	s.t.Helper()
	list, err := s.Client.CoreV1().Pods(s.Name).List(s.t.Context(), metav1.ListOptions{LabelSelector: "leadcron/run=" + job})
	must(s.t, err)
	return list.Items
}

// podOf waits until the controller has made a pod for the Job.
func (s site) podOf(job string) (pod corev1.Pod) {
	s.t.Helper()
	daemon.Eventually(s.t, "a pod of "+job, func() bool { return len(s.podsOf(job)) > 0 })
	return s.podsOf(job)[0]
}

func (s site) setPod(job string, change func(*corev1.PodStatus)) {
	s.t.Helper()
	s.SetStatus(s.podOf(job).Name, change)
}

func succeeds(status *corev1.PodStatus) { status.Phase = corev1.PodSucceeded }

func exits(code int32, reason string) func(*corev1.PodStatus) {
	return func(status *corev1.PodStatus) {
		status.Phase = corev1.PodFailed
		status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: "main", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason}},
		}}
	}
}
