package kubejob_test

import (
	"context"
	"errors"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/leadcron/leadcron/scheduler/internal/remote"
)

// crashAfterCreate has a leader create the Job, and end before its claim says so.
func (s *scene) crashAfterCreate() {
	save := s.attempt.SavePlace
	s.attempt.SavePlace = func(context.Context, string) error { return errors.New("the leader has crashed") }
	s.lead()
	s.attempt.SavePlace = save
}

func (s *scene) wantJobs(want int) {
	s.t.Helper()
	if got := len(s.jobs()); got != want {
		s.t.Fatalf("there are %d Jobs, want %d", got, want)
	}
}

func TestRunNeverTakesTheResultOfAnotherWithItsID(t *testing.T) {
	for name, origin := range map[string]string{"after a rewind": "billing", "in another service": "shipping"} {
		inScene(t, name, func(first *scene) {
			first.lead()
			first.changeJob(reaches(batchv1.JobComplete, ""))
			first.pass(time.Hour)
			old := first.job()

			second := newScene(first.t, first.cluster, origin)
			second.crashAfterCreate()
			second.wantJobs(2)
			second.remove(old)
			second.lead()
			second.pass(time.Second)
			second.wantGoing()
			second.changeJob(reaches(batchv1.JobFailed, "BackoffLimitExceeded"))
			second.pass(time.Second)
			second.wantEnd(errFailed)
		})
	}
}

func TestCreateThatTheNetworkHasResentMakesNoSecondJob(t *testing.T) {
	inScene(t, "the first copy's Job has finished", func(s *scene) {
		s.fail("POST jobs", apierrors.NewForbidden(batchv1.Resource("jobs"), "export", errors.New("exceeded quota")))
		s.lead()
		copied := s.lastCreate
		reaches(batchv1.JobComplete, "")(copied)
		s.put(copied)
		s.fail("POST jobs", nil)
		s.pass(2 * time.Second)
		s.wantJobs(1)
		s.wantEnd(nil)
	})
}

func TestClaimThatWasLostAndMadeAgainFindsItsRunningJob(t *testing.T) {
	inScene(t, "after a restore", func(first *scene) {
		first.lead()
		first.endTerm()
		first.pass(time.Second)
		second := newScene(first.t, first.cluster, first.origin)
		second.lead()
		second.lead()
		second.changeJob(reaches(batchv1.JobComplete, ""))
		second.pass(time.Second)
		second.wantEnd(nil)
	})
}

func TestJobOfTheSecondReleaseIsAdoptedAndCleanedUp(t *testing.T) {
	inScene(t, "with no note in its claim", func(s *scene) {
		s.template.Keep = -1
		s.crashAfterCreate()
		s.changeJob(func(job *batchv1.Job) {
			job.Annotations = map[string]string{"leadcron/run-id": runID, "leadcron/term": "1", "leadcron/keep": "0"}
			reaches(batchv1.JobComplete, "")(job)
		})
		if name := s.job().Name; name != "export-314b8308efd709d9" {
			s.t.Fatalf("the Job is named %s", name)
		}
		s.attempt.Target = ""
		s.lead()
		s.pass(time.Second)
		s.wantEnd(nil)
		s.term.Close(runID)
		s.pass(25 * time.Hour)
		s.wantJobs(0)
	})
}

func TestLeaderDeletesNoJobOfAnotherServiceWithItsRole(t *testing.T) {
	inScene(t, "while that has no leader", func(billing *scene) {
		billing.template.Keep = -1
		billing.lead()
		billing.endTerm()
		billing.changeJob(reaches(batchv1.JobComplete, ""))

		shipping := newScene(billing.t, billing.cluster, "shipping")
		shipping.attempt.RunID = "export@2000-01-01T01:00:00Z"
		shipping.lead()
		shipping.term.Close(runID)
		shipping.pass(time.Minute)
		billing.lead()
		billing.pass(time.Second)
		billing.wantEnd(nil)
	})
}

func TestChangeOfLeaderDuringACreateMakesNoSecondJob(t *testing.T) {
	inScene(t, "the config names another namespace", func(s *scene) {
		s.crashAfterCreate()
		s.template.Namespace = "batch"
		s.lead()
		s.wantJobs(1)
	})
	inScene(t, "someone has deleted the Job", func(s *scene) {
		s.crashAfterCreate()
		pod := s.addPod(corev1.PodRunning, running, terminating)
		s.remove(s.job())
		s.lead()
		s.pass(5 * time.Second)
		s.wantJobs(0)
		s.wantGoing()
		s.remove(pod)
		s.pass(time.Second)
		s.wantEnd(remote.ErrDeleted)
	})
}

func TestFinishedJobKeepsItsNameWhileAnEarlierCreateMayLand(t *testing.T) {
	inScene(t, "the first leader's create has no answer", func(s *scene) {
		s.template.Keep = -1
		s.fail("POST jobs", apierrors.NewTimeoutError("no answer", 0))
		s.lead()
		s.fail("POST jobs", nil)
		s.lead()
		s.changeJob(reaches(batchv1.JobComplete, ""))
		s.pass(time.Second)
		s.wantEnd(nil)
		s.term.Close(runID)
		s.pass(time.Minute)
		s.wantJobs(1)
		s.pass(25 * time.Hour)
		s.wantJobs(0)
	})
}

func TestJobThatAppearsAfterItsAttemptHasEndedIsStopped(t *testing.T) {
	inScene(t, "the next leader's was refused", func(s *scene) {
		s.fail("POST jobs", apierrors.NewTimeoutError("no answer", 0))
		s.lead()
		late := s.lastCreate
		s.fail("POST jobs", apierrors.NewBadRequest("images must be signed"))
		s.lead()
		s.wantEnd(errFailed, "images must be signed")
		s.pass(time.Minute)
		s.put(late)
		s.pass(2 * time.Second)
		s.wantStopped(true)
	})
}

func TestClusterDeletesAJobOnlyLongAfterItsEnd(t *testing.T) {
	const day = 24 * 60 * 60
	for name, ttl := range map[string]struct {
		own  *int32
		want int32
	}{"no TTL": {nil, 30 * day}, "a short one": {new(int32(0)), 7 * day}, "a long one": {new(int32(90 * day)), 90 * day}} {
		inScene(t, name, func(s *scene) {
			s.template.Spec.TTLSecondsAfterFinished = ttl.own
			s.lead()
			if got := s.job().Spec.TTLSecondsAfterFinished; got == nil || *got != ttl.want {
				s.t.Errorf("the Job is %+v, want a TTL of %d", s.job().Spec, ttl.want)
			}
		})
	}
}
