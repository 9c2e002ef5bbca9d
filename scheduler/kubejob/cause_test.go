package kubejob_test

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

func endedWith(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: reason, Message: message}}
}

func TestATerminationMessageCountsAsOutput(t *testing.T) {
	for name, c := range map[string]struct {
		reason          string
		discards, shows bool
	}{
		"output is kept":          {"Error", false, true},
		"output is not kept":      {"Error", true, false},
		"the container never ran": {"StartError", true, true},
	} {
		inScene(t, name+": the error", func(s *scene) {
			s.attempt.Output.Discards = c.discards
			s.lead()
			s.addPod(corev1.PodFailed, endedWith(c.reason, "last words"))
			s.changeJob(reaches(batchv1.JobFailed, batchv1.JobReasonBackoffLimitExceeded))
			s.pass(10 * time.Second)
			if text := (<-s.ended).Error(); !strings.Contains(text, "exit code 1") || strings.Contains(text, "last words") != c.shows {
				s.t.Errorf("got %s", text)
			}
		})
		inScene(t, name+": why the run is stuck", func(s *scene) {
			s.attempt.Output.Discards = c.discards
			s.lead()
			s.addPod(corev1.PodRunning, endedWith(c.reason, "last words"), func(pod *corev1.Pod) {
				pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: "proxy", State: running})
			})
			s.pass(2 * time.Minute)
			s.wantGoing("exit code 1")
			if strings.Contains(s.stuck, "last words") != c.shows {
				s.t.Errorf("got %s", s.stuck)
			}
		})
	}
}
