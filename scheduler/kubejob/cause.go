package kubejob

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// This file reads from a Job and its pods whether they have ended, and why they have failed.

// finishOf returns the condition that says how a Job has ended, or nil.
func finishOf(job *batchv1.Job) *batchv1.JobCondition {
	return trueCondition(job, batchv1.JobComplete, batchv1.JobFailed)
}

// isEnding reports whether a Job's outcome is decided. Since Kubernetes 1.31, it finishes only when its pods have ended.
func isEnding(job *batchv1.Job) bool {
	return finishOf(job) != nil || trueCondition(job, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet) != nil
}

func trueCondition(job *batchv1.Job, kinds ...batchv1.JobConditionType) *batchv1.JobCondition {
	for i, c := range job.Status.Conditions {
		if slices.Contains(kinds, c.Type) && c.Status == corev1.ConditionTrue {
			return &job.Status.Conditions[i]
		}
	}
	return nil
}

// failedOfDeletion reports whether a Job began to fail only after someone had deleted it. A
// deletion in the foreground takes the pods first, and the controller counts them as failed.
func failedOfDeletion(job *batchv1.Job) bool {
	failure := trueCondition(job, batchv1.JobFailureTarget, batchv1.JobFailed)
	return failure != nil && job.DeletionTimestamp != nil && !failure.LastTransitionTime.Before(job.DeletionTimestamp)
}

func isSuspended(job *batchv1.Job) bool { return job.Spec.Suspend != nil && *job.Spec.Suspend }

// isStopped reports whether a leader has ended the Job.
func isStopped(job *batchv1.Job) bool {
	deadline := job.Spec.ActiveDeadlineSeconds
	return job.Annotations[stopAnnotation] != "" || deadline != nil && *deadline == 0
}

// isParked reports whether a Job that was stopped has been suspended again, as Kueue does with one
// that it has not admitted. It does not finish until it is resumed, but can start no pod even then.
func isParked(job *batchv1.Job) bool { return isStopped(job) && isSuspended(job) }

// livePods returns the pods that run or may yet, in order of name.
func livePods(pods []*corev1.Pod) []*corev1.Pod {
	live := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	})
	slices.SortFunc(live, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return live
}

// lastFailure returns the failure of the newest pod that has one, or "".
func lastFailure(pods []*corev1.Pod, withOutput bool) string {
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	for _, pod := range pods {
		if failure := failureOf(pod, withOutput); failure != "" {
			return failure
		}
	}
	return ""
}

// reasonsOfTheNode are those of a container whose message comes from its runtime or the kubelet.
// Any other's is what the program wrote to its termination log, or the end of what it printed.
var reasonsOfTheNode = []string{"StartError", "ContainerCannotRun", "ContainerStatusUnknown"}

// failureOf says why a pod or one of its containers has failed, or returns "".
// It quotes the program only if withOutput is set.
func failureOf(pod *corev1.Pod, withOutput bool) string {
	if c := conditionOf(pod, corev1.DisruptionTarget); c != nil && c.Status == corev1.ConditionTrue {
		return fmt.Sprintf("pod %s was evicted: %s", pod.Name, joinReasons(c.Reason, c.Message))
	}
	if pod.Status.Reason == "Evicted" {
		return fmt.Sprintf("pod %s was evicted: %s", pod.Name, pod.Status.Message)
	}
	for _, container := range workersOf(pod) {
		if end := failedEnd(&container); end != nil {
			text := fmt.Sprintf("container %s of pod %s ended with exit code %d", container.Name, pod.Name, end.ExitCode)
			if end.Reason == "OOMKilled" {
				text += ", having run out of memory"
			}
			if !withOutput && !slices.Contains(reasonsOfTheNode, end.Reason) {
				return joinReasons(text, end.Reason)
			}
			return joinReasons(text, end.Reason, strings.TrimSpace(end.Message))
		}
	}
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" {
		return joinReasons("pod "+pod.Name, pod.Status.Reason, pod.Status.Message)
	}
	return ""
}

// containersOf returns all of a pod's containers, in the order in which they start.
func containersOf(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// workersOf leaves out the sidecars. They are killed when the pod ends, and have no say in its outcome.
func workersOf(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.DeleteFunc(containersOf(pod), func(c corev1.ContainerStatus) bool { return isSidecar(pod, c.Name) })
}

func isSidecar(pod *corev1.Pod, container string) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool {
		return c.Name == container && c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
	})
}

// failedEnd returns how a container has failed, or nil. One that was restarted and then succeeded has not.
func failedEnd(c *corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	if end := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); end != nil && end.ExitCode != 0 {
		return end
	}
	return nil
}

func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == kind {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

// joinReasons leaves out the parts that are empty.
func joinReasons(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}
