package kubejobs_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

type boundPod struct {
	Name       string
	logWasRead atomic.Bool
}

// bindToKubelet puts a Job's pod on a node whose kubelet answers each request with its path and query.
func (s site) bindToKubelet(job string) *boundPod {
	pod := &boundPod{Name: s.podOf(job).Name}
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "log of", r.URL)
		pod.logWasRead.Store(true)
	}))
	s.t.Cleanup(kubelet.Close)
	_, err := s.Client.CoreV1().Nodes().Create(s.t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: s.Name},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(kubelet.Listener.Addr().(*net.TCPAddr).Port)}},
		},
	}, metav1.CreateOptions{})
	must(s.t, err)
	s.bind(pod.Name, s.Name)
	return pod
}

func TestLogsShowsThePodsLog(t *testing.T) {
	s := newSite(t, onePod)
	leader := s.lead()
	job := s.trigger(leader, 1)
	pod := s.bindToKubelet(job)
	s.setPod(job, exits(3, "Error"))
	leader.Await(t, "run failed")
	leader.Stop(t)
	if logs := s.operate("logs", "export"); !strings.Contains(logs, "log of /containerLogs/"+s.Name+"/"+pod.Name+"/main?tailLines=") {
		t.Errorf("got %s", logs)
	}
}

func TestLogOfAPodThatRanOutOfTimeIsReadWhileItEnds(t *testing.T) {
	s := newSite(t, "timeout: 4s, "+onePod)
	leader := s.lead()
	job := s.trigger(leader, 1)
	pod := s.bindToKubelet(job)
	s.setPod(job, runs)
	daemon.Eventually(t, "a request for the log", pod.logWasRead.Load)
	s.setPod(job, exits(143, "Error"))
	leader.Await(t, "timed-out")
	leader.Stop(t)
	if logs := s.operate("logs", "export"); strings.Count(logs, "log of /containerLogs/") != 1 {
		t.Errorf("got %s", logs)
	}
}

func TestRightToPodsLogsIsLeftOutIfOutputIsNotKept(t *testing.T) {
	s := newSite(t, "keep-output: false, "+onePod)
	manifests, err := s.command("manifests", "--image", "leadcron").Output()
	must(t, err)
	if strings.Contains(string(manifests), "pods/log") {
		t.Errorf("got %s", manifests)
	}
}
