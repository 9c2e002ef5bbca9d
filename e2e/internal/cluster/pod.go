package cluster

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CreatePod makes the record of a Ready pod, by default with one container, "app".
func (n *Namespace) CreatePod(name string, containers ...string) {
	n.t.Helper()
	if len(containers) == 0 {
		containers = []string{"app"}
	}
	// A pod on a node is deleted gracefully.
	pod := &corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{NodeName: "node"}}
	for _, container := range containers {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: container, Image: "none"})
	}
	_, err := n.Client.CoreV1().Pods(n.Name).Create(n.t.Context(), pod, metav1.CreateOptions{})
	require(n.t, err)
	n.SetStatus(name, func(s *corev1.PodStatus) {
		s.Phase = corev1.PodRunning
		setReady(s, true)
		for _, container := range containers {
			s.ContainerStatuses = append(s.ContainerStatuses, corev1.ContainerStatus{Name: container, State: running()})
		}
	})
}

func running() corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
}

// SetStatus changes a pod's status, as its kubelet would.
func (n *Namespace) SetStatus(name string, change func(*corev1.PodStatus)) {
	n.t.Helper()
	pods := n.Client.CoreV1().Pods(n.Name)
	pod, err := pods.Get(n.t.Context(), name, metav1.GetOptions{})
	require(n.t, err)
	change(&pod.Status)
	_, err = pods.UpdateStatus(n.t.Context(), pod, metav1.UpdateOptions{})
	require(n.t, err)
}

// SetReady sets a pod's Ready condition.
func (n *Namespace) SetReady(name string, ready bool) {
	n.t.Helper()
	n.SetStatus(name, func(s *corev1.PodStatus) { setReady(s, ready) })
}

func setReady(s *corev1.PodStatus, ready bool) {
	s.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
	if ready {
		s.Conditions[0].Status = corev1.ConditionTrue
	}
}

// Terminate reports that a container ended at the given time, which the API cuts
// to whole seconds, and that its pod is unready.
func (n *Namespace) Terminate(name, container string, at time.Time) {
	n.t.Helper()
	n.SetStatus(name, func(s *corev1.PodStatus) {
		setReady(s, false)
		statusOf(s, container).State = terminated(at)
	})
}

// RestartContainer reports that a container ended at the given time and runs
// again, and that its pod is Ready.
func (n *Namespace) RestartContainer(name, container string, at time.Time) {
	n.t.Helper()
	n.SetStatus(name, func(s *corev1.PodStatus) {
		setReady(s, true)
		status := statusOf(s, container)
		status.State, status.LastTerminationState = running(), terminated(at)
		status.RestartCount++
	})
}

func statusOf(s *corev1.PodStatus, container string) *corev1.ContainerStatus {
	return &s.ContainerStatuses[slices.IndexFunc(s.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == container })]
}

func terminated(at time.Time) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "Error", FinishedAt: metav1.NewTime(at)}}
}

// DeletePod starts a graceful deletion: the record stays, with a deletion time.
func (n *Namespace) DeletePod(name string) {
	n.t.Helper()
	require(n.t, n.Client.CoreV1().Pods(n.Name).Delete(n.t.Context(), name, metav1.DeleteOptions{}))
}

// RemovePod removes the record at once, as a forced deletion does.
func (n *Namespace) RemovePod(name string) {
	n.t.Helper()
	require(n.t, n.Client.CoreV1().Pods(n.Name).Delete(n.t.Context(), name, *metav1.NewDeleteOptions(0)))
}
