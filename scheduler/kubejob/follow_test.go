package kubejob_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/internal/secret"
	"github.com/leadcron/leadcron/scheduler/internal/remote"
)

func (s *scene) wantStopped(want bool) {
	s.t.Helper()
	deadline := s.job().Spec.ActiveDeadlineSeconds
	if stopped := deadline != nil && *deadline == 0; stopped != want {
		s.t.Fatalf("the Job's being stopped is %t: %v", stopped, s.job().Annotations)
	}
}

func TestTimeoutCountsFromTheStart(t *testing.T) {
	inScene(t, "the Job is never created", func(s *scene) {
		s.attempt.Timeout = 5 * time.Second
		s.fail("POST jobs", errWebhook)
		s.lead()
		s.pass(5 * time.Second)
		s.wantEnd(remote.ErrTimedOut, "failed calling webhook")
	})
	inScene(t, "the Job is created late", func(s *scene) {
		s.attempt.Timeout = time.Minute
		s.fail("POST jobs", errWebhook)
		s.lead()
		s.pass(40 * time.Second)
		s.fail("POST jobs", nil)
		s.pass(6 * time.Second)
		if left := *s.job().Spec.ActiveDeadlineSeconds; left < 15 || left > 20 {
			s.t.Errorf("the Job may take %d s", left)
		}
	})
	inScene(t, "the Job waits in a queue, under two leaders", func(s *scene) {
		s.attempt.Timeout = time.Minute
		s.lead()
		s.changeJob(inQueue)
		s.pass(40 * time.Second)
		s.lead()
		s.pass(19 * time.Second)
		s.wantStopped(false)
		s.pass(time.Second)
		s.wantStopped(true)

		s.changeJob(inQueue) // Kueue suspends it again
		s.pass(time.Second)
		s.wantEnd(remote.ErrTimedOut, "waits in Kueue's queue nightly")
		s.term.Close(runID)
		s.pass(2 * time.Second)
		if len(s.jobs()) > 0 {
			s.t.Error("the Job keeps its place in the queue")
		}
	})
}

func TestRefusalEndsARunOnlyWhileItHolds(t *testing.T) {
	const quota = `pods "export-1" is forbidden: exceeded quota: team`
	// refuse has the controller try at once, and again after each pause.
	refuse := func(s *scene, pauses ...time.Duration) {
		for _, pause := range append([]time.Duration{0}, pauses...) {
			s.pass(pause * time.Second)
			s.tell(s.job(), corev1.EventTypeWarning, "FailedCreate", quota)
		}
	}
	inScene(t, "the quota is full for 3.7 s", func(s *scene) {
		s.lead()
		refuse(s, 1, 2)
		s.pass(4 * time.Second)
		s.addPod(corev1.PodRunning, running)
		s.pass(time.Minute)
		s.wantStopped(false)
	})
	inScene(t, "the pod is drained later", func(s *scene) {
		s.lead()
		refuse(s)
		s.pass(time.Second)
		pod := s.addPod(corev1.PodRunning, running)
		s.pass(time.Minute)
		s.remove(pod)
		s.pass(30 * time.Second)
		s.wantGoing()
		refuse(s, 1)
		s.pass(2 * time.Second)
		s.wantStopped(false)
	})
	inScene(t, "a new leader finds old refusals", func(s *scene) {
		s.lead()
		s.endTerm()
		refuse(s, 1, 2, 4, 8, 16)
		s.lead()
		s.pass(30 * time.Second)
		s.wantStopped(false)
		s.wantGoing("exceeded quota")
	})
	inScene(t, "the quota stays full", func(s *scene) {
		s.lead()
		refuse(s, 1, 2, 4)
		s.pass(time.Second)
		s.wantStopped(true)
		s.changeJob(reaches(batchv1.JobFailed, "DeadlineExceeded"))
		s.pass(time.Second)
		s.wantEnd(errFailed, "its pod was refused", quota)
	})
	inScene(t, "a quota on Jobs is full for 3.7 s", func(s *scene) {
		s.fail("POST jobs", apierrors.NewForbidden(batchv1.Resource("jobs"), "export", errors.New("exceeded quota")))
		s.lead()
		s.pass(3700 * time.Millisecond)
		s.fail("POST jobs", nil)
		s.pass(6 * time.Second)
		s.wantGoing()
		s.wantStopped(false)
	})
}

func TestAttemptEndsOnlyWithItsPods(t *testing.T) {
	for name, end := range map[string]struct {
		come func(*batchv1.Job)
		want error
	}{
		"the Job has failed, as before Kubernetes 1.31": {reaches(batchv1.JobFailed, "DeadlineExceeded"), remote.ErrTimedOut},
		"a finalizer keeps the deleted Job":             {func(job *batchv1.Job) { job.DeletionTimestamp = new(metav1.Now()) }, remote.ErrDeleted},
		"the Job fails of its deletion": {func(job *batchv1.Job) {
			job.DeletionTimestamp = new(metav1.Now())
			reaches(batchv1.JobFailed, "BackoffLimitExceeded")(job)
		}, remote.ErrDeleted},
	} {
		inScene(t, name, func(s *scene) {
			s.lead()
			pod := s.addPod(corev1.PodRunning, running, terminating)
			s.pass(time.Second)
			s.changeJob(end.come)
			s.pass(10 * time.Second)
			s.wantGoing()
			s.lead()
			s.pass(10 * time.Second)
			s.wantGoing()
			s.remove(pod)
			s.pass(time.Second)
			s.wantEnd(end.want)
		})
	}
}

func TestSidecarsExitIsNotTheCauseOfAFailure(t *testing.T) {
	inScene(t, "an init container has failed", func(s *scene) {
		s.lead()
		s.addPod(corev1.PodFailed, creating, withSidecar(exited(143)), func(pod *corev1.Pod) {
			pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, corev1.ContainerStatus{Name: "migrate", State: exited(3)})
		})
		s.changeJob(reaches(batchv1.JobFailed, "BackoffLimitExceeded"))
		s.pass(time.Second)
		s.wantEnd(errFailed, "container migrate of pod export-1 ended with exit code 3")
	})
	inScene(t, "the pod's own deadline has passed", func(s *scene) {
		s.lead()
		s.addPod(corev1.PodFailed, exited(0), withSidecar(exited(143)), func(pod *corev1.Pod) { pod.Status.Reason = "DeadlineExceeded" })
		s.changeJob(reaches(batchv1.JobFailed, "BackoffLimitExceeded"))
		s.pass(time.Second)
		s.wantEnd(errFailed, "failed: pod export-1: DeadlineExceeded")
	})
}

func TestEachContainerGetsItsShareOfTheOutput(t *testing.T) {
	lines := func(line string) string { return strings.Repeat(line+"\n", 2000) }
	for name, c := range map[string]struct {
		logs map[string]string
		// least has the bytes that must be kept of each line.
		least map[string]int
	}{
		"the sidecar prints much": {map[string]string{"proxy": lines("GET /healthz"), "main": "exported\n"}, map[string]int{"exported": 9, "GET /healthz": 16000}},
		"both do":                 {map[string]string{"proxy": lines("GET /healthz"), "main": lines("exported")}, map[string]int{"exported": 8000, "GET /healthz": 8000}},
		"one cannot be read":      {map[string]string{"main": "exported\n"}, map[string]int{"exported": 9, "no such log": 1}},
	} {
		inScene(t, name, func(s *scene) {
			s.logs = c.logs
			s.lead()
			s.addPod(corev1.PodSucceeded, exited(0), withSidecar(exited(143)))
			s.changeJob(reaches(batchv1.JobComplete, ""))
			s.pass(time.Second)
			s.wantEnd(nil)
			output, _ := s.attempt.Output.Text()
			for line, least := range c.least {
				if kept := strings.Count(output, line+"\n") * (len(line) + 1); kept < least {
					s.t.Errorf("the output has %d bytes of %q, want %d", kept, line, least)
				}
			}
			if !strings.HasPrefix(output, "[leadcron] container proxy") || !strings.HasSuffix(output, "exported\n") {
				s.t.Errorf("the output is %.80q…%q", output, output[max(0, len(output)-80):])
			}
		})
	}
}

func TestSecretIsMaskedBeforeAContainersShareIsCut(t *testing.T) {
	const password = "zzzzzzzzzzzzzzzz-zzzzzzzzzzzzzzzz"
	inScene(t, "two containers print it", func(s *scene) {
		s.attempt.Output.Secrets = &secret.Set{}
		s.attempt.Output.Secrets.Use([]string{password})
		printed := strings.Repeat(password+"\n", 500)
		s.logs = map[string]string{"proxy": printed, "main": printed}
		s.lead()
		s.addPod(corev1.PodSucceeded, exited(0), withSidecar(exited(143)))
		s.changeJob(reaches(batchv1.JobComplete, ""))
		s.pass(time.Second)
		if output, _ := s.attempt.Output.Text(); strings.Contains(output, "z") || !strings.Contains(output, "***") {
			s.t.Errorf("the output is %.200q", output)
		}
	})
}
