package kubejobs_test

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

// awaitStuck waits until status says that the run is stuck, with all the texts.
func (s site) awaitStuck(texts ...string) {
	s.t.Helper()
	for _, text := range append(texts, "stuck") {
		s.awaitStatus(text)
	}
}

// bind puts a pod on a node. It then stays when it is deleted, until the test ends it as a kubelet would.
func (s site) bind(pod, node string) {
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod}, Target: corev1.ObjectReference{Kind: "Node", Name: node}}
	must(s.t, s.Client.CoreV1().Pods(s.Name).Bind(s.t.Context(), binding, metav1.CreateOptions{}))
}

func runs(status *corev1.PodStatus) {
	status.Phase = corev1.PodRunning
	status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
}

func TestPodOnADeadNodeMakesTheRunStuckUntilItIsRemoved(t *testing.T) {
	const action = "kubernetes: {spec: {template: {spec: {terminationGracePeriodSeconds: 1, nodeName: dead-node, containers: [{name: main, image: export}]}}}}"
	for outcome, keys := range map[string]string{"timed-out": "timeout: 10s, ", "cancelled": "", "interrupted": ""} {
		t.Run(outcome, func(t *testing.T) {
			s := newSite(t, keys+action)
			leader := s.lead()
			job := s.trigger(leader, 1)
			pod := s.podOf(job).Name
			s.SetStatus(pod, runs)
			switch outcome {
			case "cancelled":
				s.operate("cancel", "export")
			case "interrupted":
				background := metav1.DeletePropagationBackground
				must(t, s.Client.BatchV1().Jobs(s.Name).Delete(t.Context(), job, metav1.DeleteOptions{PropagationPolicy: &background}))
			}
			s.awaitStuck(pod, "dead-node")
			s.RemovePod(pod)
			s.awaitStatus(outcome)
		})
	}
}

func TestTimeoutEndsASuspendedJob(t *testing.T) {
	s := newSite(t, "timeout: 3s, kubernetes: {spec: {suspend: true, "+podTemplate+"}}")
	leader := s.lead()
	job := s.trigger(leader, 1)
	leader.Await(t, "timed-out", "is suspended")
	if pods := s.podsOf(job); len(pods) > 0 {
		t.Errorf("there is a pod %s", pods[0].Name)
	}
}

func TestPodThatStaysInContainerCreatingIsStuckWithItsEvent(t *testing.T) {
	s := newSite(t, onePod)
	job := s.trigger(s.lead(), 1)
	pod := s.podOf(job)
	s.bind(pod.Name, "node-1")
	s.SetStatus(pod.Name, func(status *corev1.PodStatus) {
		status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}}}
	})
	_, err := s.Client.CoreV1().Events(s.Name).Create(t.Context(), &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: "mount"},
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: s.Name, Name: pod.Name, UID: pod.UID},
		Type:           corev1.EventTypeWarning, Reason: "FailedMount", Message: "secret keys not found",
	}, metav1.CreateOptions{})
	must(t, err)
	s.awaitStuck(pod.Name, "FailedMount: secret keys not found")
	s.SetStatus(pod.Name, runs)
	daemon.Eventually(t, "the run not to be stuck", func() bool { return !strings.Contains(s.operate("status"), "stuck") })
}

// The test plays the Job controller of Kubernetes 1.30, which does not wait for a pod that it has deleted.
func TestRetryWaitsForThePodOfAJobThatHasFailed(t *testing.T) {
	s := newSite(t, "retries: 1, retry-backoff: 10ms, kubernetes: {spec: {managedBy: example.com/older-controller, "+podTemplate+"}}")
	leader := s.lead()
	s.trigger(leader, 1)
	job := s.jobs()[0]
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "slow", Labels: job.Spec.Template.Labels}, Spec: plainPod()}
	pod.Spec.NodeName, pod.Spec.TerminationGracePeriodSeconds = "node-1", new(int64(1))
	_, err := s.Client.CoreV1().Pods(s.Name).Create(t.Context(), pod, metav1.CreateOptions{})
	must(t, err)
	s.SetStatus(pod.Name, runs)
	s.DeletePod(pod.Name)
	job.Status.StartTime = new(metav1.Now())
	for _, kind := range []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed} {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{Type: kind, Status: corev1.ConditionTrue, Reason: "DeadlineExceeded"})
	}
	_, err = s.Client.BatchV1().Jobs(s.Name).UpdateStatus(t.Context(), &job, metav1.UpdateOptions{})
	must(t, err)

	daemon.Eventually(t, "a stuck run, or a retry", func() bool { return len(leader.Find("run is stuck", pod.Name)) > 0 || len(s.jobs()) > 1 })
	if len(s.jobs()) > 1 {
		t.Fatal("the second attempt began beside the pod of the first")
	}
	s.SetStatus(pod.Name, exits(143, "Error"))
	s.followed(leader, 2)
}
