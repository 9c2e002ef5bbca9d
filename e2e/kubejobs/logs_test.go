package kubejobs_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// serveLogs adds a node whose kubelet answers each request with the request's path and query.
func (s site) serveLogs() (node string) {
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "log of", r.URL) }))
	s.t.Cleanup(kubelet.Close)
	_, err := s.Client.CoreV1().Nodes().Create(s.t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: s.Name},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(kubelet.Listener.Addr().(*net.TCPAddr).Port)}},
		},
	}, metav1.CreateOptions{})
	must(s.t, err)
	return s.Name
}

func TestLogsShowsThePodsLog(t *testing.T) {
	s := newSite(t, onePod)
	leader := s.lead()
	job := s.trigger(leader, 1)
	pod := s.podOf(job)
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: s.serveLogs()}}
	must(t, s.Client.CoreV1().Pods(s.Name).Bind(t.Context(), binding, metav1.CreateOptions{}))
	s.setPod(job, exits(3, "Error"))
	leader.Await(t, "run failed")
	leader.Stop(t)
	if logs := s.operate("logs", "export"); !strings.Contains(logs, "log of /containerLogs/"+s.Name+"/"+pod.Name+"/main?tailLines=") {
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
