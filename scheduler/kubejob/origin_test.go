package kubejob_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestRunKeepsItsJobWhenTheLedgerLosesItsOrigin(t *testing.T) {
	inScene(t, "with the role's entry", func(s *scene) {
		s.lead()
		s.addPod(corev1.PodRunning, running)
		s.origin = "made anew"
		s.lead()
		s.pass(time.Minute)
		s.wantGoing()
		s.addPod(corev1.PodSucceeded, exited(0))
		s.changeJob(reaches(batchv1.JobComplete, ""))
		s.pass(time.Second)
		s.wantEnd(nil)
	})
}
