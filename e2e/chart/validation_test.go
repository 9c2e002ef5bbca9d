package chart_test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/helm"
)

// kubelet stands in for a node. It runs a pod's leadcron as a local process, and serves its log.
// The tests in e2e/node have a real one.
type kubelet struct {
	t  *testing.T
	ns *cluster.Namespace
	// log is the output of the latest pod.
	log atomic.Pointer[[]byte]
}

// startKubelet registers a node that has the name of a new namespace.
func startKubelet(t *testing.T) *kubelet {
	render(t, "") // without Helm this skips the test, which no other goroutine may do
	k := &kubelet{t: t, ns: cluster.Shared(t).Namespace(t)}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(*k.log.Load()) }))
	t.Cleanup(server.Close)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: k.ns.Name}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(server.Listener.Addr().(*net.TCPAddr).Port)
	_, err := k.ns.Client.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{})
	must(t, err)
	return k
}

func (k *kubelet) deploy(values string) error {
	return k.helm("image: a\n"+values, "upgrade", "--install", "billing", helm.Chart, "--values", "-")
}

// helm runs Helm, and meanwhile each new pod. No controller makes those of a Deployment here.
func (k *kubelet) helm(stdin string, args ...string) error {
	kubeconfig, ended := k.ns.Kubeconfig(k.ns.Admin()), make(chan error, 1)
	go func() {
		_, err := helm.Exec(k.t, stdin, append(args, "--kubeconfig", kubeconfig, "--namespace", k.ns.Name)...)
		ended <- err
	}()
	for {
		select {
		case err := <-ended:
			return err
		case <-time.After(100 * time.Millisecond):
		}
		pods, err := k.ns.Client.CoreV1().Pods(k.ns.Name).List(k.t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName="})
		must(k.t, err)
		for _, pod := range pods.Items {
			k.run(pod)
		}
	}
}

func (k *kubelet) run(pod corev1.Pod) {
	t, core, container := k.t, k.ns.Client.CoreV1(), pod.Spec.Containers[0]
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Name: k.ns.Name}}
	must(t, core.Pods(k.ns.Name).Bind(t.Context(), binding, metav1.CreateOptions{}))
	volume := pod.Spec.Volumes[0].ConfigMap
	configMap, err := core.ConfigMaps(k.ns.Name).Get(t.Context(), volume.Name, metav1.GetOptions{})
	must(t, err)

	cmd := exec.Command(daemon.Leadcron(t), container.Args...)
	cmd.Dir, cmd.Env = mount(t, volume, configMap.Data), []string{}
	if secret, err := core.Secrets(k.ns.Name).Get(t.Context(), container.EnvFrom[0].SecretRef.Name, metav1.GetOptions{}); err == nil {
		for name, value := range secret.Data {
			cmd.Env = append(cmd.Env, name+"="+string(value))
		}
	}
	printed, err := cmd.CombinedOutput()
	k.log.Store(&printed)
	phase := corev1.PodSucceeded
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		phase = corev1.PodFailed
	} else {
		must(t, err)
	}
	// The Job controller may write to the pod meanwhile, so this is a patch.
	patch := fmt.Appendf(nil, `{"status": {"phase": %q}}`, phase)
	_, err = core.Pods(k.ns.Name).Patch(t.Context(), pod.Name, "application/merge-patch+json", patch, metav1.PatchOptions{}, "status")
	must(t, err)
}

// versions changes with each write of the release's ConfigMap or Deployment.
func (k *kubelet) versions() string {
	configMap, err := k.ns.Client.CoreV1().ConfigMaps(k.ns.Name).Get(k.t.Context(), "billing", metav1.GetOptions{})
	must(k.t, err)
	deployment, err := k.ns.Client.AppsV1().Deployments(k.ns.Name).Get(k.t.Context(), "billing", metav1.GetOptions{})
	must(k.t, err)
	return configMap.ResourceVersion + " " + deployment.ResourceVersion
}

func TestAnUpgradeThatWouldStopTheDaemonFailsWithTheCauseAndChangesNothing(t *testing.T) {
	t.Parallel()
	k := startKubelet(t)
	must(t, k.deploy(`config: {jobs: {a: {schedule: "@hourly", command: a}}}`))
	before := k.versions()
	const needsSecret = `config: {jobs: {a: {schedule: "@hourly", http: {url: "${WEBHOOK}"}}}}`
	for values, cause := range map[string]string{
		`config: {log: {level: debug}, jobs: {a: {schedule: "@hourli", command: a}}}`:     "@hourli",
		"config: {include: a.yaml}\nfiles: {a.yaml: 'jobs: {b: {at: 2099-01-01T09:00}}'}": "has no command",
		needsSecret: "WEBHOOK is not set",
	} {
		if err := k.deploy(values); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", values, err, cause)
		}
		equal(t, "the objects' versions", k.versions(), before)
	}

	if err := k.helm("", "rollback", "billing", "2"); err == nil || !strings.Contains(err.Error(), "would not start") {
		t.Errorf("a rollback to a revision that failed gave %v", err)
	}
	equal(t, "the objects' versions", k.versions(), before)
	must(t, k.helm("", "rollback", "billing", "1")) // until then, Helm takes the release for pending
	before = k.versions()

	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "billing"}, StringData: map[string]string{"WEBHOOK": "http://localhost"}}
	_, err := k.ns.Client.CoreV1().Secrets(k.ns.Name).Create(t.Context(), secret, metav1.CreateOptions{})
	must(t, err)
	must(t, k.deploy(needsSecret))
	if k.versions() == before {
		t.Error("the mended upgrade changed nothing")
	}
	must(t, k.deploy(strings.Replace(needsSecret, "WEBHOOK", "STILL_TO_COME", 1)+"\nvalidation: {requireSecrets: false}"))
}

func TestAnInstallWithAMistakeFailsAndMakesNoDeployment(t *testing.T) {
	t.Parallel()
	k := startKubelet(t)
	if err := k.deploy(`config: {jobs: {a: {schedule: "@hourli", command: a}}}`); err == nil || !strings.Contains(err.Error(), "@hourli") {
		t.Errorf("got %v", err)
	}
	deployments, err := k.ns.Client.AppsV1().Deployments(k.ns.Name).List(t.Context(), metav1.ListOptions{})
	must(t, err)
	equal(t, "Deployments", len(deployments.Items), 0)
}

func TestAnInstallMayComeBeforeItsSecret(t *testing.T) {
	t.Parallel()
	must(t, startKubelet(t).deploy(`config: {jobs: {a: {schedule: "@hourly", http: {url: "${SECRET_TO_COME}"}}}}`))
}

func TestTheCheckIsNoReplicaAndWaitsForNothingThatTheUpgradeBrings(t *testing.T) {
	stream := render(t, usualValues+"envSecret: later\nmountedSecrets: [later]")
	check := ofKind[batchv1.Job](t, stream, "Job")["shop/cron-validate"].Spec.Template
	pod, container := check.Spec, check.Spec.Containers[0]
	equal(t, "labels", []string{check.Labels["app.kubernetes.io/name"], check.Labels["tier"]}, []string{"leadcron-validate", "batch"})
	equal(t, "containers", len(pod.InitContainers)+len(pod.Containers), 1)
	equal(t, "the token, without which the daemon cannot be put together, is mounted", pod.AutomountServiceAccountToken, new(true))
	equal(t, "the rules about other pods", pod.Affinity.PodAntiAffinity, nil)
	equal(t, "the claim", pod.Volumes[3].VolumeSource, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	for i, optional := range []*bool{
		pod.Volumes[2].Secret.Optional, pod.Volumes[4].ConfigMap.Optional,
		container.EnvFrom[0].SecretRef.Optional, container.EnvFrom[1].ConfigMapRef.Optional, container.Env[2].ValueFrom.SecretKeyRef.Optional,
	} {
		equal(t, fmt.Sprint("source ", i, " is optional"), optional, new(true))
	}
	equal(t, "Jobs with no validation", len(ofKind[batchv1.Job](t, render(t, "validation: {enabled: false}"), "Job")), 0)
}
