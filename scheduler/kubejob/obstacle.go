package kubejob

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// This file names what keeps a Job from getting on, or from ending. docs/long-runs.md has it as a table.

// obstacle holds up an attempt, and may pass. The zero value is none.
type obstacle struct {
	// kind stays the same while the obstacle does, though its text may change.
	kind, text string
	// patience is how long it may last before the run is stuck.
	patience time.Duration
}

const (
	// faultPatience is for requests that fail, warnings in Events, and a stop that the cluster has yet to act on.
	faultPatience = 10 * time.Second
	// exitPatience is how long after its grace period a kubelet may report a pod's end.
	exitPatience = 4 * time.Second
	// idlePatience is for a Job that has no pod, and a pod that outlasts its work.
	idlePatience = time.Minute
	// backoffPatience is for a Job whose pod has failed. Its controller waits up to 10 minutes with the next.
	backoffPatience = 10*time.Minute + idlePatience
	// startPatience is for a pod that starts with no warning, and may be pulling a large image.
	startPatience = 5 * time.Minute
	// endlessPatience is for a wait that is no fault.
	endlessPatience = time.Duration(math.MaxInt64)
)

// isGuess reports whether the obstacle is a state that sound Jobs pass through as well.
func (o obstacle) isGuess() bool { return o.patience >= idlePatience && o.patience != endlessPatience }

const (
	kueuePrefix = "kueue.x-k8s.io/"
	queueLabel  = kueuePrefix + "queue-name"
)

// view is what the watches have of an attempt at one moment.
type view struct {
	now  time.Time
	name string
	// job is nil if it was deleted before any leader saw it.
	job *batchv1.Job
	// live are the pods that have not ended, and podHasFailed says that one has failed.
	live         []*corev1.Pod
	podHasFailed bool
	// failedCreate is the Event in which the Job controller says why the Job lacks a pod, or nil.
	failedCreate *corev1.Event
	// lastEventOf returns nil for a pod that has none.
	lastEventOf func(*corev1.Pod) *corev1.Event
	// keepsOutput says that an obstacle, which is stored, may quote what a container wrote.
	keepsOutput bool
}

// obstacleToWork is for a Job that should be running.
func (v *view) obstacleToWork() obstacle {
	switch queue := v.job.Labels[queueLabel]; {
	case isSuspended(v.job) && queue != "":
		queued := obstacle{"queued", fmt.Sprintf("Job %s waits in Kueue's queue %s", v.name, queue), endlessPatience}
		return cmp.Or(v.firstOfPods(v.lostPod), queued)
	case isSuspended(v.job):
		return obstacle{"suspended", "Job " + v.name + " is suspended", 0}
	case len(v.live) > 0:
		return cmp.Or(v.firstOfPods(v.lostPod), v.firstOfPods(v.blockedPod), v.firstOfPods(v.lingeringPod), v.firstOfPods(v.slowPod))
	case v.failedCreate != nil:
		return obstacle{"create", fmt.Sprintf("Job %s cannot create its pod: %s", v.name, v.failedCreate.Message), faultPatience}
	case v.job.Status.Active > 0 && controllerOf(v.job) != batchv1.JobControllerName:
		return obstacle{} // its pods may be in another cluster
	case v.podHasFailed:
		return obstacle{"backoff", fmt.Sprintf("Job %s has had no pod since its last one failed", v.name), backoffPatience}
	case v.job.Spec.Parallelism != nil && *v.job.Spec.Parallelism == 0:
		return obstacle{"parallelism", fmt.Sprintf("Job %s has no pod, since its parallelism is 0", v.name), 0}
	}
	return obstacle{"idle", fmt.Sprintf("Job %s has no pod, and its controller %s does not say why", v.name, controllerOf(v.job)), idlePatience}
}

// obstacleToEnd is for a Job that has finished, was deleted, or should be ending.
func (v *view) obstacleToEnd() obstacle {
	if len(v.live) == 0 {
		return obstacle{"unfinished", fmt.Sprintf("Job %s should have ended, and its controller %s has not finished it", v.name, controllerOf(v.job)), faultPatience}
	}
	return cmp.Or(v.firstOfPods(v.lostPod), v.firstOfPods(func(pod *corev1.Pod) obstacle {
		if pod.DeletionTimestamp != nil {
			return obstacle{}
		}
		return obstacle{"undeleted", fmt.Sprintf("Job %s should have ended, and nothing has stopped its %s", v.name, describe(pod)), faultPatience}
	}))
}

func controllerOf(job *batchv1.Job) string {
	if job == nil || job.Spec.ManagedBy == nil {
		return batchv1.JobControllerName
	}
	return *job.Spec.ManagedBy
}

func (v *view) firstOfPods(obstacleOf func(*corev1.Pod) obstacle) obstacle {
	for _, pod := range v.live {
		if found := obstacleOf(pod); found.kind != "" {
			return found
		}
	}
	return obstacle{}
}

func describe(pod *corev1.Pod) string {
	if pod.Spec.NodeName == "" {
		return "pod " + pod.Name
	}
	return "pod " + pod.Name + " on node " + pod.Spec.NodeName
}

// lostPod finds a pod that no kubelet looks after. It may still be running, so it is waited for.
func (v *view) lostPod(pod *corev1.Pod) obstacle {
	const advice = "If the node is down for good, delete the pod with --force"
	switch {
	// The time of a deletion is the end of the grace period.
	case pod.DeletionTimestamp != nil && v.now.Sub(pod.DeletionTimestamp.Time) >= exitPatience:
		return obstacle{"overdue " + pod.Name, fmt.Sprintf("%s was told to stop, and has outlasted its grace period. %s", describe(pod), advice), 0}
	case isOnSilentNode(pod):
		return obstacle{"silent " + pod.Name, fmt.Sprintf("%s may be lost, since the node is not ready. %s", describe(pod), advice), 0}
	}
	return obstacle{}
}

// isOnSilentNode needs no right to read nodes. A kubelet turns Ready and ContainersReady false
// together, unless a readiness gate is closed. The controller of nodes turns only Ready false.
func isOnSilentNode(pod *corev1.Pod) bool {
	ready, containers := conditionOf(pod, corev1.PodReady), conditionOf(pod, corev1.ContainersReady)
	onlyPodIsUnready := ready != nil && ready.Status == corev1.ConditionFalse && containers != nil && containers.Status == corev1.ConditionTrue
	return pod.Status.Phase == corev1.PodUnknown || onlyPodIsUnready && len(pod.Spec.ReadinessGates) == 0
}

const pullImage, startContainer = "pull its image", "start its container"

// waitingFaults says what a pod cannot do, for each reason that a kubelet gives for a container that cannot start.
var waitingFaults = map[string]string{
	"ErrImagePull": pullImage, "ImagePullBackOff": pullImage, "ErrImageNeverPull": pullImage, "InvalidImageName": pullImage,
	"ImageInspectError": pullImage, "RegistryUnavailable": pullImage, "SignatureValidationFailed": pullImage,
	"CreateContainerConfigError": startContainer, "CreateContainerError": startContainer, "RunContainerError": startContainer,
	"PreCreateHookError": startContainer, "PreStartHookError": startContainer, "PostStartHookError": startContainer,
}

// blockedPod finds a pod whose status or last Event says why it cannot start.
func (v *view) blockedPod(pod *corev1.Pod) obstacle {
	cannot := func(what, reason, message string) obstacle {
		return obstacle{what, fmt.Sprintf("%s cannot %s: %s", describe(pod), what, joinReasons(reason, message)), 0}
	}
	if isGatedByKueue(pod) {
		return obstacle{}
	}
	if c := conditionOf(pod, corev1.PodScheduled); c != nil && c.Status == corev1.ConditionFalse {
		return cannot("be scheduled", c.Reason, c.Message)
	}
	for _, container := range containersOf(pod) {
		if w := container.State.Waiting; w != nil && waitingFaults[w.Reason] != "" {
			return cannot(waitingFaults[w.Reason], w.Reason, w.Message)
		}
	}
	// Most pods have started by then, and need no watch of Events.
	if isStarting(pod) && v.now.Sub(pod.CreationTimestamp.Time) >= faultPatience {
		if event := v.lastEventOf(pod); event != nil && event.Type == corev1.EventTypeWarning {
			return cannot("start", event.Reason, event.Message)
		}
	}
	return obstacle{}
}

func isGatedByKueue(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.SchedulingGates, func(gate corev1.PodSchedulingGate) bool { return strings.HasPrefix(gate.Name, kueuePrefix) })
}

// isStarting is false while an init container works.
func isStarting(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodPending && !slices.ContainsFunc(pod.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool {
		return isRunning(c) && !isSidecar(pod, c.Name)
	})
}

func isRunning(c corev1.ContainerStatus) bool { return c.State.Running != nil }

// slowPod finds a pod that has not started, and of which nothing is known to be wrong.
func (v *view) slowPod(pod *corev1.Pod) obstacle {
	switch {
	case isGatedByKueue(pod):
		return obstacle{"queued", describe(pod) + " waits in Kueue's queue", endlessPatience}
	case !isStarting(pod):
		return obstacle{}
	case pod.Spec.NodeName == "":
		return obstacle{"unassigned " + pod.Name, fmt.Sprintf("%s has no node, and its scheduler %s does not say why", describe(pod), pod.Spec.SchedulerName), idlePatience}
	}
	text := describe(pod) + " has not started"
	if v.now.Sub(pod.CreationTimestamp.Time) >= faultPatience {
		if event := v.lastEventOf(pod); event != nil {
			text = joinReasons(text, event.Reason, event.Message)
		}
	}
	return obstacle{"slow " + pod.Name, text, startPatience}
}

// lingeringPod finds a pod that goes on after its work has failed, or after all the containers
// of the Job's template have ended. A proxy that a webhook has added never exits by itself.
func (v *view) lingeringPod(pod *corev1.Pod) obstacle {
	var running []string
	var hasFailed, hasWork bool
	for _, c := range pod.Status.ContainerStatuses {
		inTemplate := slices.ContainsFunc(v.job.Spec.Template.Spec.Containers, func(own corev1.Container) bool { return own.Name == c.Name })
		end := c.State.Terminated
		hasWork = hasWork || inTemplate && end == nil
		hasFailed = hasFailed || end != nil && end.ExitCode != 0 && pod.Spec.RestartPolicy == corev1.RestartPolicyNever
		if isRunning(c) {
			running = append(running, c.Name)
		}
	}
	if len(running) == 0 || hasWork && !hasFailed {
		return obstacle{}
	}
	text := fmt.Sprintf("%s cannot end while its container %s runs", describe(pod), running[0])
	return obstacle{"lingering " + pod.Name, joinReasons(text, failureOf(pod, v.keepsOutput)), idlePatience}
}
