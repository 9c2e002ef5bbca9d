package kubejob

import (
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// This file reads from a Job, its pods and its Events why it has failed or does not get on.

// finishOf returns the condition that says how a Job has ended, or nil.
func finishOf(job *batchv1.Job) *batchv1.JobCondition {
	for i, c := range job.Status.Conditions {
		if (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue {
			return &job.Status.Conditions[i]
		}
	}
	return nil
}

func anyAlive(pods []*corev1.Pod) bool {
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
	})
}

// obstacle keeps a Job from getting on, and may pass. The zero value is none.
type obstacle struct{ kind, text string }

// waitingFaults has the kind of obstacle for each reason that a kubelet gives for a container that cannot start.
var waitingFaults = map[string]string{
	"ErrImagePull": "pull its image", "ImagePullBackOff": "pull its image", "ErrImageNeverPull": "pull its image",
	"InvalidImageName": "pull its image", "ImageInspectError": "pull its image", "RegistryUnavailable": "pull its image",
	"CreateContainerConfigError": "start its container", "CreateContainerError": "start its container",
}

func obstacleOf(job *batchv1.Job, pods []*corev1.Pod) obstacle {
	if job.Spec.Suspend != nil && *job.Spec.Suspend {
		return obstacle{"suspended", "Job " + job.Name + " is suspended"}
	}
	cannot := func(pod *corev1.Pod, what, reason, message string) obstacle {
		return obstacle{what, fmt.Sprintf("pod %s cannot %s: %s", pod.Name, what, joinReasons(reason, message))}
	}
	for _, pod := range pods {
		if pod.Status.Phase != corev1.PodPending && pod.Status.Phase != corev1.PodRunning {
			continue
		}
		if c := conditionOf(pod, corev1.PodScheduled); c != nil && c.Status == corev1.ConditionFalse {
			return cannot(pod, "be scheduled", c.Reason, c.Message)
		}
		for _, container := range containersOf(pod) {
			if w := container.State.Waiting; w != nil && waitingFaults[w.Reason] != "" {
				return cannot(pod, waitingFaults[w.Reason], w.Reason, w.Message)
			}
		}
	}
	return obstacle{}
}

// refusalOfPod returns the words with which a quota or an admission policy refuses the
// pod that a Job is waiting for, or "". The Job controller tells that only in an Event.
func refusalOfPod(job *batchv1.Job, pods []*corev1.Pod, events []*corev1.Event) string {
	if job.Status.Active > 0 || anyAlive(pods) {
		return ""
	}
	for _, event := range events {
		outdated := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !pod.CreationTimestamp.Before(&event.LastTimestamp) })
		isRefusal := slices.ContainsFunc([]string{"forbidden", "denied", "is invalid"}, func(word string) bool {
			return strings.Contains(event.Message, word)
		})
		if isRefusal && !outdated {
			return event.Message
		}
	}
	return ""
}

// lastFailure returns the failure of the newest pod that has one, or "".
func lastFailure(pods []corev1.Pod) string {
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	for i := range pods {
		if failure := failureOf(&pods[i]); failure != "" {
			return failure
		}
	}
	return ""
}

// failureOf says why a pod or one of its containers has failed, or returns "".
func failureOf(pod *corev1.Pod) string {
	if c := conditionOf(pod, corev1.DisruptionTarget); c != nil && c.Status == corev1.ConditionTrue {
		return fmt.Sprintf("pod %s was evicted: %s", pod.Name, joinReasons(c.Reason, c.Message))
	}
	if pod.Status.Reason == "Evicted" {
		return fmt.Sprintf("pod %s was evicted: %s", pod.Name, pod.Status.Message)
	}
	for _, container := range containersOf(pod) {
		for _, end := range []*corev1.ContainerStateTerminated{container.State.Terminated, container.LastTerminationState.Terminated} {
			if end == nil || end.ExitCode == 0 {
				continue
			}
			text := fmt.Sprintf("container %s of pod %s ended with exit code %d", container.Name, pod.Name, end.ExitCode)
			if end.Reason == "OOMKilled" {
				text += ", having run out of memory"
			}
			return joinReasons(text, end.Reason, strings.TrimSpace(end.Message))
		}
	}
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" {
		return joinReasons("pod "+pod.Name, pod.Status.Reason, pod.Status.Message)
	}
	return ""
}

// containersOf has the init containers last, since a sidecar among them is killed when the pod ends.
func containersOf(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses)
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
