package kubejobs_test

import (
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

func TestJobOutlastsADeployACrashAndATimeWithNoLeader(t *testing.T) {
	s := newSite(t, "kubernetes: {spec: {ttlSecondsAfterFinished: 0, "+podTemplate+"}}")
	first := s.lead()
	job := s.trigger(first, 1)
	pod := s.podOf(job)

	second := s.start("b")
	first.Stop(t)
	second.Await(t, job, `"adopted":true`)
	second.Kill()
	s.SetStatus(pod.Name, succeeds)
	daemon.Eventually(t, "the Job's end", func() bool { return s.jobs()[0].Status.CompletionTime != nil })

	third := s.start("c")
	third.Await(t, "run succeeded")
	s.awaitDeletion(job)
	if history := s.operate("history", "export"); strings.Count(history, "succeeded") != 1 || strings.Contains(history, "interrupted") {
		t.Errorf("the history is:\n%s", history)
	}
	if jobs := s.jobs(); len(jobs) > 0 {
		t.Errorf("there is a Job %s", jobs[0].Name)
	}
}

func TestAdoptedJobCountsForOverlap(t *testing.T) {
	s := newSite(t, `schedule: "* * * * * *", `+onePod)
	first := s.start("a")
	s.followed(first, 1)
	second := s.start("b")
	first.Stop(t)
	second.AwaitNth(t, 2, "skipped", "overlap")
	if jobs := s.jobs(); len(jobs) != 1 {
		t.Errorf("there are %d Jobs", len(jobs))
	}
}

func TestExamplesRunAJob(t *testing.T) {
	config, err := os.ReadFile("../../examples/kubernetes-job/leadcron.yaml")
	must(t, err)
	for kind, start := range map[string]func(site) *daemon.Process{
		"YAML": func(s site) *daemon.Process { return s.start("a") },
		"Go": func(s site) *daemon.Process {
			program := daemon.Build(s.t, "examples/kubernetes-job")
			return daemon.Command{Name: "a", Path: program, Dir: s.t.TempDir(), Args: []string{"--kubeconfig", s.kubeconfig}}.Start(s.t)
		},
	} {
		t.Run(kind, func(t *testing.T) {
			s := newSiteOf(t, string(config))
			leader := start(s)
			leader.Await(t, "following a Kubernetes Job")
			job := s.jobs()[0]
			if *job.Spec.ActiveDeadlineSeconds != 600 || variable(s.podOf(job.Name), "LEADCRON_TICK") == "" {
				t.Errorf("the Job is %+v", job.Spec)
			}
			s.setPod(job.Name, succeeds)
			leader.Await(t, "run succeeded")
		})
	}
}

func TestJobThatIsDeletedWithNoLeaderEndsOnlyWithItsPod(t *testing.T) {
	s := newSite(t, onePod)
	first := s.lead()
	job := s.trigger(first, 1)
	pod := s.podOf(job)
	first.Stop(t)
	orphan := metav1.DeletePropagationOrphan
	must(t, s.Client.BatchV1().Jobs(s.Name).Delete(t.Context(), job, metav1.DeleteOptions{PropagationPolicy: &orphan}))
	s.awaitDeletion(job)

	second := s.start("b")
	s.followed(second, 1)
	if printed, err := s.command("trigger", "export", "--kubeconfig", s.kubeconfig, "--timeout", "1m").CombinedOutput(); err == nil || !strings.Contains(string(printed), "is skipped") {
		t.Errorf("a trigger during the run gives %v: %s", err, printed)
	}
	second.Await(t, "skipped", "overlap")
	s.SetStatus(pod.Name, succeeds)
	second.Await(t, "it was deleted before it had finished")
}
