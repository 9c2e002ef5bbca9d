package operate_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

// site is real daemons with one config.
type site struct {
	t      *testing.T
	config string
	// flags say where the backend is, if the config does not.
	flags []string
	// descriptors, if not 0, is the daemons' limit on open files.
	descriptors int
}

const oneJob = "jobs:\n  report: {schedule: '* * * * * *', command: 'true'}\n"

func onFiles(t *testing.T, jobs string) site {
	return site{t: t, config: daemon.WriteConfig(t, t.TempDir(), "leader: {backend: file, role: billing}\n"+jobs)}
}

func onCluster(t *testing.T, backend string) (site, *cluster.Namespace) {
	namespace := cluster.Shared(t).Namespace(t)
	text := fmt.Sprintf("leader: {backend: %s, role: billing, lease-duration: 4s, renew-deadline: 3s, retry-period: 500ms}\n%s", backend, oneJob)
	return site{t: t, config: daemon.WriteConfig(t, t.TempDir(), text), flags: []string{"--kubeconfig", namespace.Kubeconfig(namespace.Admin())}}, namespace
}

func (s site) start(identity string) replica {
	command := daemon.Run(s.t, s.config, identity, append([]string{"--listen", "127.0.0.1:0"}, s.flags...)...)
	if s.descriptors > 0 {
		command.Args = append([]string{"-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, s.descriptors), "sh", command.Path}, command.Args...)
		command.Path = "/bin/sh"
	}
	p := command.Start(s.t)
	return replica{p, s.t, "http://" + p.Await(s.t, `"listening"`).Str("address")}
}

// settle waits for a scrape that has a line which starts with series and ends with
// value. It returns what is seen then, as if every later scrape had been the same.
func (s site) settle(r replica, series, value string) sight {
	var scrape string
	daemon.Eventually(s.t, series+" to be "+value, func() bool {
		time.Sleep(200 * time.Millisecond)
		scrape = r.call("GET /metrics", "", 200)
		return len(captured(`(?m)^(`+series+`)\{.* `+value+`$`, scrape)) > 0
	})
	seen := sight{printed: s.status(), recording: newRecording(time.Minute)}
	seen.checked, seen.checkedByURL = check(s.t, append([]string{"-c", s.config}, s.flags...)...), check(s.t, "--url", r.url)
	for range settling / time.Minute {
		seen.add(map[target]string{{name, r.Name}: scrape})
	}
	return seen
}

func springLeads(t *testing.T) sight {
	s, namespace := onCluster(t, "configmap")
	namespace.CreatePod("spring-0")
	_, err := namespace.Client.CoreV1().ConfigMaps(namespace.Name).Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "leaders"}, Data: map[string]string{"leader.id.billing": "spring-0"},
	}, metav1.CreateOptions{})
	must(t, err)
	return s.settle(s.start("a"), "leadcron_has_leader", "1")
}

func clientGoLeads(t *testing.T) sight {
	s, namespace := onCluster(t, "lease")
	leading := make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "leaders-billing"},
			Client:    namespace.Client.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: "controller-0"},
		},
		LeaseDuration: 10 * time.Minute, RenewDeadline: 5 * time.Minute, RetryPeriod: time.Second,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { close(leading) }, OnStoppedLeading: func() {}},
	})
	must(t, err)
	var wg sync.WaitGroup
	t.Cleanup(wg.Wait)
	wg.Go(func() { elector.Run(t.Context()) })
	<-leading
	return s.settle(s.start("a"), "leadcron_has_leader", "1")
}

func podInheritsName(t *testing.T) sight {
	s, namespace := onCluster(t, "configmap")
	namespace.CreatePod("a")
	namespace.CreatePod("b")
	first := s.start("a")
	first.Await(t, "run succeeded")
	first.Kill()
	namespace.RemovePod("a")
	namespace.CreatePod("a")
	return s.settle(s.start("b"), "leadcron_foreign_leader", "1")
}

// podCannotStart plays the Job controller and the scheduler. e2e/kubejobs has the real controller.
func podCannotStart(t *testing.T) sight {
	namespace := cluster.Shared(t).Namespace(t)
	s := onFiles(t, "jobs:\n  report: {fixed-rate: 1h, kubernetes: {spec: {template: {spec: {containers: [{name: main, image: report}]}}}}}\n")
	s.flags = []string{"--kubeconfig", namespace.Kubeconfig(namespace.Admin())}
	r := s.start("a")
	name := r.Await(t, "following a Kubernetes Job").Str("name")
	job, err := namespace.Client.BatchV1().Jobs(namespace.Name).Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: job.Spec.Template.Labels}, Spec: job.Spec.Template.Spec}
	_, err = namespace.Client.CoreV1().Pods(namespace.Name).Create(t.Context(), pod, metav1.CreateOptions{})
	must(t, err)
	namespace.SetStatus(name, func(status *corev1.PodStatus) {
		status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable"}}
	})
	r.Await(t, "run is stuck")
	s.awaitStatus("stuck")
	return s.settle(r, "leadcron_job_stuck", "1")
}

// awaitStatus waits until the ledger has what the leader knows.
func (s site) awaitStatus(text string) {
	daemon.Eventually(s.t, "the status to say "+text, func() bool { return strings.Contains(s.status(), text) })
}

func (s site) status() string {
	return printedBy(exec.Command(daemon.Leadcron(s.t), append([]string{"status", "-c", s.config}, s.flags...)...))
}

func backendIsAway(t *testing.T) sight {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() { // as a proxy does whose database is gone
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			conn.Close()
		}
	}()
	text := fmt.Sprintf("leader: {backend: postgres, role: billing, dsn: 'postgres://shop@%s/shop'}\n%s", listener.Addr(), oneJob)
	s := site{t: t, config: daemon.WriteConfig(t, t.TempDir(), text)}
	return s.settle(s.start("a"), "leadcron_backend_up", "0")
}

func commandsWait(t *testing.T) sight {
	var jobs strings.Builder
	jobs.WriteString("shutdown-grace: 0s\njobs:\n")
	for i := range 100 {
		fmt.Fprintf(&jobs, "  report-%d: {schedule: '@fixed-rate 1h', command: [sleep, '300']}\n", i)
	}
	s := onFiles(t, jobs.String())
	s.descriptors = 128
	r := s.start("a")
	defer r.Stop(t)
	return s.settle(r, "leadcron_job_overdue", "1")
}

func configIsRefused(t *testing.T) sight {
	s := onFiles(t, oneJob)
	r := s.start("a")
	r.Await(t, "run succeeded")
	must(t, os.WriteFile(s.config, []byte(strings.Replace(read(t, s.config), "* * * * * *", "61 * * * *", 1)), 0o600))
	r.Signal(t, syscall.SIGHUP)
	seen := s.settle(r, "leadcron_config_refused", "1")
	seen.served = r.call("GET /api/v1/status", "", 200)
	return seen
}
