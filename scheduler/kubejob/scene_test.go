package kubejob_test

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/leadcron/leadcron/internal/runoutput"
	"github.com/leadcron/leadcron/scheduler/internal/remote"
	"github.com/leadcron/leadcron/scheduler/kubejob"
)

const runID = "export@2000-01-01T00:00:00Z"

// scene is one service with one run, whose claim is in the fields of attempt.
type scene struct {
	*cluster
	t *testing.T
	// A test may change these before a leader starts.
	origin   string
	template kubejob.Template
	attempt  remote.Attempt

	term    *remote.Term
	endTerm func()
	cancel  func()
	ended   chan error
	events  int

	stuckMu sync.Mutex
	stuck   string
}

func inScene(t *testing.T, name string, play func(*scene)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			c := &cluster{objects: map[string]object{}, changed: make(chan struct{}), faults: map[string]*apierrors.StatusError{}}
			play(newScene(t, c, "billing"))
		})
	})
}

func newScene(t *testing.T, c *cluster, origin string) *scene {
	s := &scene{cluster: c, t: t, origin: origin, template: kubejob.Template{Namespace: "shop", Spec: &batchv1.JobSpec{}}}
	s.template.Spec.Template.Spec.Containers = []corev1.Container{{Name: "main", Image: "export"}}
	cancelled := make(chan struct{})
	s.cancel = func() { close(cancelled) }
	s.attempt = remote.Attempt{Job: "export", RunID: runID, Number: 1, Output: &runoutput.Tail{}, Cancelled: cancelled}
	s.attempt.ClaimedAt, s.attempt.Target = time.Now(), "shop"
	s.attempt.SaveTarget = func(_ context.Context, target string) error { s.attempt.Target = target; return nil }
	s.attempt.SavePlace = func(_ context.Context, place string) error { s.attempt.Place = place; return nil }
	s.attempt.SetObstacle = func(reason string) {
		s.stuckMu.Lock()
		defer s.stuckMu.Unlock()
		s.stuck = reason
	}
	return s
}

// lead ends the term that there is, and has a new leader follow the run.
func (s *scene) lead() {
	number := uint64(1)
	if s.term != nil {
		s.endTerm()
		number, s.attempt.Adopted = s.term.Number+1, true
	}
	client, err := kubejob.NewClient(&rest.Config{Host: "http://cluster.invalid", Transport: s.cluster}, "default")
	s.must(err)
	action, err := client.Remote(s.template)
	s.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	term, ended := remote.NewTerm(ctx, "exports", number, slog.New(slog.NewTextHandler(s.t.Output(), nil))), make(chan error, 1)
	term.SetOrigin(s.origin)
	term.Open(runID)
	s.term, s.ended = term, ended
	s.endTerm = func() { cancel(); term.Wait() }
	s.t.Cleanup(s.endTerm)
	attempt := s.attempt
	attempt.Term = term
	term.Go(func() { ended <- action.Follow(ctx, &attempt) })
	synctest.Wait()
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// job returns the only one.
func (s *scene) job() *batchv1.Job {
	s.t.Helper()
	jobs := s.jobs()
	if len(jobs) != 1 {
		s.t.Fatalf("there are %d Jobs", len(jobs))
	}
	return jobs[0]
}

func (s *scene) changeJob(change func(*batchv1.Job)) {
	s.t.Helper()
	job := s.job()
	change(job)
	s.put(job)
}

func reaches(kind batchv1.JobConditionType, reason string) func(*batchv1.Job) {
	return func(job *batchv1.Job) {
		reached := batchv1.JobCondition{Type: kind, Status: corev1.ConditionTrue, Reason: reason, LastTransitionTime: metav1.Now()}
		job.Status.Conditions = append(job.Status.Conditions, reached)
	}
}

var (
	running  = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	creating = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}
)

func exited(code int32) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code}}
}

// addPod gives the Job the pod "export-1" on "node-1", whose container "main" is in a state.
func (s *scene) addPod(phase corev1.PodPhase, main corev1.ContainerState, changes ...func(*corev1.Pod)) *corev1.Pod {
	job := s.job()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: "export-1", Labels: job.Spec.Template.Labels}, Spec: job.Spec.Template.Spec}
	pod.Spec.NodeName = "node-1"
	pod.Status = corev1.PodStatus{Phase: phase, ContainerStatuses: []corev1.ContainerStatus{{Name: "main", State: main}}}
	for _, change := range changes {
		change(pod)
	}
	s.put(pod)
	s.tell(job, corev1.EventTypeNormal, "SuccessfulCreate", "Created pod: export-1")
	return pod
}

func withSidecar(state corev1.ContainerState) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.InitContainers = []corev1.Container{{Name: "proxy", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "proxy", State: state}}
	}
}

// terminating is a pod that has just been deleted, with the default grace period.
func terminating(pod *corev1.Pod) {
	pod.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(30 * time.Second)))
}

// tell adds an Event.
func (s *scene) tell(about object, kind, reason, message string) {
	s.events++
	s.put(&corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: about.GetNamespace(), Name: strconv.Itoa(s.events)},
		InvolvedObject: corev1.ObjectReference{Kind: about.GetObjectKind().GroupVersionKind().Kind, Name: about.GetName(), UID: about.GetUID()},
		Type:           kind, Reason: reason, Message: message, LastTimestamp: metav1.Now(),
	})
}

// wantGoing checks that the attempt has not ended, and is stuck with all the texts, or with none not at all.
func (s *scene) wantGoing(stuck ...string) {
	s.t.Helper()
	if len(s.ended) > 0 {
		s.t.Fatalf("the attempt has ended: %v", <-s.ended)
	}
	s.stuckMu.Lock()
	defer s.stuckMu.Unlock()
	if len(stuck) == 0 && s.stuck != "" {
		s.t.Fatalf("the run is stuck: %s", s.stuck)
	}
	s.wantTexts("the reason why the run is stuck", s.stuck, stuck)
}

// errFailed stands for any error that package remote does not name.
var errFailed = errors.New("a failure")

// wantEnd checks that the attempt has ended, with all the texts in its error.
func (s *scene) wantEnd(want error, texts ...string) {
	s.t.Helper()
	if len(s.ended) == 0 {
		s.t.Fatal("the attempt has not ended")
	}
	err := <-s.ended
	var got error
	var text string
	if err != nil {
		got, text = errFailed, err.Error()
	}
	for _, named := range []error{remote.ErrLeft, remote.ErrTimedOut, remote.ErrCancelled, remote.ErrDeleted} {
		if errors.Is(err, named) {
			got = named
		}
	}
	if !errors.Is(got, want) {
		s.t.Fatalf("the attempt has ended with %v, want %v", err, want)
	}
	s.wantTexts("the error", text, texts)
}

func (s *scene) wantTexts(what, got string, texts []string) {
	s.t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			s.t.Fatalf("%s is %.400q, and lacks %q", what, got, text)
		}
	}
}
