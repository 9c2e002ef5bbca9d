package kubejob_test

import (
	"errors"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

var errWebhook = apierrors.NewInternalError(errors.New(`failed calling webhook "policy": permission denied`))

func inQueue(job *batchv1.Job) {
	job.Labels["kueue.x-k8s.io/queue-name"], job.Spec.Suspend = "nightly", new(true)
}

func withSecond(state corev1.ContainerState) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: "proxy", State: state})
	}
}

func unready(pod *corev1.Pod) {
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}, {Type: corev1.ContainersReady, Status: corev1.ConditionTrue}}
}

// The table of states in docs/long-runs.md promises these.
func TestEachStateThatLastsMakesTheRunStuckWithItsCause(t *testing.T) {
	const podAndNode = "pod export-1 on node node-1"
	for name, state := range map[string]struct {
		enter func(*scene)
		after time.Duration
		says  string
	}{
		"suspended":     {func(s *scene) { s.changeJob(func(j *batchv1.Job) { j.Spec.Suspend = new(true) }) }, 0, "is suspended"},
		"parallelism 0": {func(s *scene) { s.changeJob(func(j *batchv1.Job) { j.Spec.Parallelism = new(int32(0)) }) }, 0, "parallelism is 0"},
		"no controller": {func(*scene) {}, time.Minute, "has no pod, and its controller kubernetes.io/job-controller"},
		"no pod after a failed one": {func(s *scene) {
			s.addPod(corev1.PodFailed, exited(1))
		}, 11 * time.Minute, "no pod since its last one failed"},
		"a webhook on pods is down": {func(s *scene) {
			s.tell(s.job(), corev1.EventTypeWarning, "FailedCreate", errWebhook.Error())
		}, 10 * time.Second, `failed calling webhook "policy"`},
		"no scheduler": {func(s *scene) {
			s.addPod(corev1.PodPending, creating, func(p *corev1.Pod) { p.Spec.NodeName, p.Spec.SchedulerName = "", "batch" })
		}, time.Minute, "has no node, and its scheduler batch"},
		"a volume is missing": {func(s *scene) {
			s.tell(s.addPod(corev1.PodPending, creating), corev1.EventTypeWarning, "FailedMount", "no such secret")
		}, 10 * time.Second, podAndNode + " cannot start: FailedMount: no such secret"},
		"a sidecar never gets ready": {func(s *scene) {
			s.tell(s.addPod(corev1.PodPending, creating, withSidecar(running)), corev1.EventTypeWarning, "Unhealthy", "Startup probe failed")
		}, 10 * time.Second, "Startup probe failed"},
		"a pull hangs after a warning that has passed": {func(s *scene) {
			pod := s.addPod(corev1.PodPending, creating, withSecond(running))
			s.tell(pod, corev1.EventTypeWarning, "FailedMount", "timed out")
			s.tell(pod, corev1.EventTypeNormal, "Pulling", "Pulling image")
		}, 5 * time.Minute, podAndNode + " has not started: Pulling: Pulling image"},
		"a hook fails": {func(s *scene) {
			s.addPod(corev1.PodPending, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "PostStartHookError"}})
		}, 0, "cannot start its container: PostStartHookError"},
		"an added proxy outlasts the work": {func(s *scene) {
			s.addPod(corev1.PodRunning, exited(0), withSecond(running))
		}, time.Minute, "cannot end while its container proxy runs"},
		"a container outlasts one that failed": {func(s *scene) {
			s.addPod(corev1.PodRunning, running, withSecond(exited(3)))
		}, time.Minute, "cannot end while its container main runs: container proxy of pod export-1 ended with exit code 3"},
		"the node is not ready": {func(s *scene) { s.addPod(corev1.PodRunning, running, unready) }, 0, podAndNode + " may be lost"},
		"an evicted pod stays":  {func(s *scene) { s.addPod(corev1.PodRunning, running, terminating) }, 34 * time.Second, podAndNode + " was told to stop"},
		"the pod of a failed Job stays": {func(s *scene) {
			s.addPod(corev1.PodRunning, running, terminating)
			s.changeJob(reaches(batchv1.JobFailed, "DeadlineExceeded"))
		}, 34 * time.Second, podAndNode + " was told to stop"},
		"the pod of a deleted Job is orphaned": {func(s *scene) {
			s.addPod(corev1.PodRunning, running)
			s.pass(time.Millisecond)
			s.remove(s.job())
		}, 10 * time.Second, "nothing has stopped its " + podAndNode},
		"no controller acts on a stop": {func(s *scene) {
			s.addPod(corev1.PodRunning, running)
			s.cancel()
		}, 10 * time.Second, "nothing has stopped its " + podAndNode},
		"no controller finishes the Job": {func(s *scene) { s.changeJob(reaches(batchv1.JobSuccessCriteriaMet, "")) }, 10 * time.Second, "has not finished it"},
		"a stop is refused": {func(s *scene) {
			s.addPod(corev1.PodRunning, running)
			s.pass(time.Millisecond)
			s.fail("PATCH jobs", errWebhook)
			s.cancel()
		}, 4 * time.Second, "permission denied. It still has " + podAndNode},
		"pods cannot be watched": {func(s *scene) {
			s.fail("GET pods", apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("no right")))
			s.lead()
		}, 10 * time.Second, "the watch of pods fails"},
	} {
		inScene(t, name, func(s *scene) {
			s.lead()
			state.enter(s)
			if state.after > 0 {
				s.pass(state.after - time.Second)
				s.wantGoing()
			}
			s.pass(3 * time.Second)
			s.wantGoing(state.says)
			s.pass(time.Minute)
			s.wantGoing(state.says)
		})
	}
}

func TestSoundJobIsNeverStuck(t *testing.T) {
	for name, enter := range map[string]func(*scene){
		"it runs":             func(s *scene) { s.addPod(corev1.PodRunning, running, withSidecar(running), withSecond(exited(0))) },
		"it waits in a queue": func(s *scene) { s.changeJob(inQueue) },
		"its pod waits in a queue": func(s *scene) {
			s.addPod(corev1.PodPending, creating, func(p *corev1.Pod) {
				p.Spec.NodeName, p.Spec.SchedulingGates = "", []corev1.PodSchedulingGate{{Name: "kueue.x-k8s.io/admission"}}
				p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "SchedulingGated"}}
			})
		},
		"an init container works": func(s *scene) {
			s.addPod(corev1.PodPending, creating, func(p *corev1.Pod) {
				p.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "download", State: running}}
			})
		},
		"a readiness gate is closed": func(s *scene) {
			s.addPod(corev1.PodRunning, running, unready, func(p *corev1.Pod) { p.Spec.ReadinessGates = make([]corev1.PodReadinessGate, 1) })
		},
		"it runs in another cluster": func(s *scene) {
			s.changeJob(func(j *batchv1.Job) { j.Spec.ManagedBy, j.Status.Active = new("kueue.x-k8s.io/multikueue"), 1 })
		},
	} {
		inScene(t, name, func(s *scene) {
			s.lead()
			enter(s)
			s.pass(15 * time.Minute)
			s.wantGoing()
		})
	}
}
