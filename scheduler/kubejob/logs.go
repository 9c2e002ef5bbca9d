package kubejob

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// This file copies the end of a Job's log into its run's output.

const (
	// logTimeout bounds how long that may delay the run's result.
	logTimeout = 5 * time.Second
	// logLines is how much is asked for. The server's limit on bytes would cut off the end.
	logLines = "2000"
)

// isEnding reports whether a Job has finished or is about to fail. A Job that has run out
// of time finishes only when its pods are gone, and their logs with them.
func isEnding(job *batchv1.Job) bool {
	return finishOf(job) != nil || slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobFailureTarget && c.Status == corev1.ConditionTrue
	})
}

// keepLog reads the Job's newest pod. A fault is noted in the output, and does not fail the run.
func (f *follower) keepLog(ctx context.Context) {
	output := f.attempt.Output
	if output.Discards {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	pods, err := f.site.api.listPods(ctx, f.job)
	if err != nil {
		output.Note(fmt.Sprintf("the pods of %s cannot be read: %v", f, err))
		return
	}
	if len(pods) == 0 {
		return
	}
	pod := slices.MaxFunc(pods, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	containers := containersToRead(&pod)
	for _, container := range containers {
		if len(containers) > 1 {
			output.Note("container " + container.Name)
		}
		if err := f.site.api.copyLog(ctx, output, &pod, container.Name); err != nil {
			output.Note(fmt.Sprintf("the log of pod %s cannot be read: %v", pod.Name, err))
			return
		}
	}
}

// containersToRead returns those that have started. The ones that failed come last, since only the end is kept.
func containersToRead(pod *corev1.Pod) []corev1.ContainerStatus {
	containers := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	containers = slices.DeleteFunc(containers, func(c corev1.ContainerStatus) bool {
		return c.State.Terminated == nil && c.State.Running == nil && c.LastTerminationState.Terminated == nil
	})
	rank := func(c corev1.ContainerStatus) int {
		if end := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); end != nil && end.ExitCode != 0 {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(containers, func(a, b corev1.ContainerStatus) int { return cmp.Compare(rank(a), rank(b)) })
	return containers
}

func (a *api) copyLog(ctx context.Context, to io.Writer, pod *corev1.Pod, container string) error {
	if err := a.limiter.Wait(ctx); err != nil {
		return err
	}
	request := a.core.Get().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("log")
	log, err := request.Param("container", container).Param("tailLines", logLines).MaxRetries(0).Stream(quiet(ctx))
	if err != nil {
		return err
	}
	defer log.Close()
	_, err = io.Copy(to, log)
	return err
}
