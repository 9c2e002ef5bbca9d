package kubejobs_test

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

func TestFailureNamesItsCause(t *testing.T) {
	s := newSite(t, onePod)
	leader, n := s.lead(), 0
	for cause, end := range map[string]func(*corev1.PodStatus){
		"exit code 3": exits(3, "Error"),
		"exit code 137, having run out of memory": exits(137, "OOMKilled"),
		"evicted: The node was low on memory": func(status *corev1.PodStatus) {
			status.Phase, status.Reason, status.Message = corev1.PodFailed, "Evicted", "The node was low on memory"
		},
		"evicted: PreemptionByScheduler": func(status *corev1.PodStatus) {
			exits(143, "Error")(status)
			status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "PreemptionByScheduler"}}
		},
	} {
		n++
		s.setPod(s.trigger(leader, n), end)
		if line := leader.AwaitNth(t, n, "run failed"); !strings.Contains(line.Str("err"), cause) {
			t.Errorf("the error %q lacks %q", line.Str("err"), cause)
		}
	}
}

func TestTimeoutEndsTheJobAndItsPod(t *testing.T) {
	s := newSite(t, "timeout: 3s, "+onePod)
	leader := s.lead()
	job := s.trigger(leader, 1)
	leader.Await(t, "timed-out", "DeadlineExceeded")
	daemon.Eventually(t, "the pod's end", func() bool { return len(s.podsOf(job)) == 0 })
}

func TestPodThatCannotStartMakesTheRunStuckUntilItDoes(t *testing.T) {
	s := newSite(t, onePod)
	leader := s.lead()
	job := s.trigger(leader, 1)
	s.setPod(job, func(status *corev1.PodStatus) {
		status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable", Message: "Insufficient cpu"}}
	})
	s.awaitStatus("cannot be scheduled: Unschedulable: Insufficient cpu")
	s.setPod(job, func(status *corev1.PodStatus) {
		status.Conditions = nil
		status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}}}
	})
	s.awaitStatus("cannot pull its image: ImagePullBackOff")
	s.setPod(job, func(status *corev1.PodStatus) { status.Phase, status.ContainerStatuses = corev1.PodRunning, nil })
	daemon.Eventually(t, "the run not to be stuck", func() bool { return !strings.Contains(s.operate("status"), "stuck") })
	s.setPod(job, succeeds)
	leader.Await(t, "run succeeded")
}

func TestDeletedJobIsInterruptedAndNotMadeAgain(t *testing.T) {
	s := newSite(t, onePod)
	leader := s.lead()
	job := s.trigger(leader, 1)
	s.podOf(job)
	background := metav1.DeletePropagationBackground
	must(t, s.Client.BatchV1().Jobs(s.Name).Delete(t.Context(), job, metav1.DeleteOptions{PropagationPolicy: &background}))
	leader.Await(t, "it was deleted before it had finished")
	s.awaitStatus("interrupted")
	if jobs := s.jobs(); len(jobs) > 0 {
		t.Errorf("there is a Job %s", jobs[0].Name)
	}
}

func TestEachAttemptIsAJob(t *testing.T) {
	s := newSite(t, "retries: 1, retry-backoff: 10ms, "+onePod)
	leader := s.lead()
	first := s.trigger(leader, 1)
	s.setPod(first, exits(1, "Error"))
	second := s.followed(leader, 2)
	if attempt := variable(s.podOf(second), "LEADCRON_ATTEMPT"); second != first+"-2" || attempt != "2" {
		t.Errorf("after %s came %s, as attempt %s", first, second, attempt)
	}
	s.setPod(second, succeeds)
	leader.Await(t, "run succeeded")
}

func variable(pod corev1.Pod, name string) string {
	for _, v := range pod.Spec.Containers[0].Env {
		if v.Name == name {
			return v.Value
		}
	}
	return ""
}

func TestReplaceEndsTheJobBeforeTheNextBegins(t *testing.T) {
	s := newSite(t, `schedule: "*/3 * * * * *", overlap: replace, `+onePod)
	leader := s.start("a")
	first := s.followed(leader, 1)
	s.followed(leader, 2)
	leader.Await(t, "run cancelled")
	job, err := s.Client.BatchV1().Jobs(s.Name).Get(t.Context(), first, metav1.GetOptions{})
	must(t, err)
	last := job.Status.Conditions[len(job.Status.Conditions)-1]
	if pods := s.podsOf(first); last.Type != batchv1.JobFailed || len(pods) > 0 && pods[0].DeletionTimestamp == nil {
		t.Errorf("the first Job has %+v and %d pods", job.Status, len(pods))
	}
}

func TestOnlyTheLastFinishedJobsStay(t *testing.T) {
	s := newSite(t, "kubernetes: {keep: 1, spec: {backoffLimit: 0, "+podTemplate+"}}")
	leader := s.lead()
	failed := s.trigger(leader, 1)
	s.setPod(failed, exits(1, "Error"))
	leader.Await(t, "run failed")
	older := s.trigger(leader, 2)
	s.setPod(older, succeeds)
	leader.Await(t, "run succeeded")
	newer := s.trigger(leader, 3)
	s.setPod(newer, succeeds)
	s.awaitDeletion(older)
	daemon.Eventually(t, "the deletion of its pod", func() bool { return len(s.podsOf(older)) == 0 })
	if jobs := s.jobs(); len(jobs) != 2 || len(s.podsOf(failed)) != 1 || len(s.podsOf(newer)) != 1 {
		t.Errorf("%d Jobs are left", len(jobs))
	}
}

func TestCronJobGivesItsTemplateAndMustBeSuspended(t *testing.T) {
	s := newSite(t, "kubernetes: {from-cron-job: nightly}")
	leader := s.lead()
	s.operate("trigger", "export")
	leader.Await(t, "run failed", `cronjobs.batch \"nightly\" not found`)

	cronJob := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "nightly"}, Spec: batchv1.CronJobSpec{Schedule: "0 0 29 2 *"}}
	cronJob.Spec.JobTemplate.Spec.Template.Spec = corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyOnFailure, Containers: []corev1.Container{{Name: "main", Image: "nightly:7"}},
	}
	_, err := s.Client.BatchV1().CronJobs(s.Name).Create(t.Context(), cronJob, metav1.CreateOptions{})
	must(t, err)
	if image := s.podOf(s.trigger(leader, 1)).Spec.Containers[0].Image; image != "nightly:7" {
		t.Errorf("the image is %s", image)
	}
	leader.Await(t, "WARN", "the CronJob is not suspended")
}

func TestPayloadReachesAPodAsText(t *testing.T) {
	s := newSiteOf(t, "leader: {role: exports, backend: lease}\ntasks: {export: {"+onePod+"}}")
	leader := s.start("a")
	s.operate("put", "once", "--task", "export", "--at", "2020-01-01T00:00:00Z", "--payload", "$(SECRET)")
	// The kubelet reads $$ as a plain $.
	if pod := s.podOf(s.followed(leader, 1)); variable(pod, "LEADCRON_PAYLOAD") != "$$(SECRET)" || pod.Labels["leadcron/task"] != "export" {
		t.Errorf("the pod has %v and %v", pod.Spec.Containers[0].Env, pod.Labels)
	}
}

func TestCancelEndsTheJobAndItsPodWithNoRetry(t *testing.T) {
	s := newSite(t, "retries: 1, retry-backoff: 10ms, "+onePod)
	first := s.lead()
	job := s.trigger(first, 1)
	s.podOf(job)
	first.Stop(t)
	s.operate("cancel", "export")
	s.start("b").Await(t, "run cancelled")
	daemon.Eventually(t, "the pod's end", func() bool { return len(s.podsOf(job)) == 0 })
	if jobs := s.jobs(); len(jobs) != 1 {
		t.Errorf("there are %d Jobs", len(jobs))
	}
}
