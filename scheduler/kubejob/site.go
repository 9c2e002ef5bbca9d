package kubejob

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/leadcron/leadcron/scheduler/internal/remote"
)

type siteKey struct {
	term      *remote.Term
	namespace string
}

// site is what one term knows of one namespace: the role's Jobs, their pods, and Events.
type site struct {
	siteKey
	api       *api
	jobs      *mirror[*batchv1.Job]
	pods      *mirror[*corev1.Pod]
	jobEvents *mirror[*corev1.Event]
	// podEvents starts its watch on first use. Events have no labels, so it gets those of all the namespace's pods.
	podEvents func() *mirror[*corev1.Event]

	mu sync.Mutex
	// subscriptions has those of the followers, by their Job's name.
	subscriptions map[string][]*subscription
	late          []lateJob
	// checked names the CronJobs that were looked at in this term.
	checked map[string]bool
}

// siteOf starts a site on first use. It ends with the term.
func (c *Client) siteOf(term *remote.Term, namespace string) *site {
	key := siteKey{term, namespace}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.sites[key]; s != nil {
		return s
	}
	s := &site{siteKey: key, api: c.api, subscriptions: map[string][]*subscription{}, checked: map[string]bool{}}
	c.sites[key] = s
	s.startWatches()
	term.Go(func() {
		s.keepCleaning(term.Context)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.sites, key)
	})
	return s
}

func (s *site) startWatches() {
	ofRole := metav1.ListOptions{LabelSelector: roleLabel + "=" + s.term.Role}
	s.jobs = startMirror(s.siteKey, source[*batchv1.Job]{
		client: s.api.batch, resource: "jobs", example: &batchv1.Job{}, selectors: ofRole,
		keyOf: func(job *batchv1.Job) string { return job.Name }, onChange: s.tellFollowers,
	})
	s.pods = startMirror(s.siteKey, source[*corev1.Pod]{
		client: s.api.core, resource: "pods", example: &corev1.Pod{}, selectors: ofRole,
		keyOf: func(pod *corev1.Pod) string { return pod.Labels[runLabel] }, onChange: s.noteFailure,
	})
	s.jobEvents = s.watchEvents("Job")
	s.podEvents = sync.OnceValue(func() *mirror[*corev1.Event] { return s.watchEvents("Pod") })
}

func (s *site) watchEvents(kind string) *mirror[*corev1.Event] {
	return startMirror(s.siteKey, source[*corev1.Event]{
		client: s.api.core, resource: "events", example: &corev1.Event{},
		selectors: metav1.ListOptions{FieldSelector: "involvedObject.kind=" + kind},
		keyOf:     func(event *corev1.Event) string { return string(event.InvolvedObject.UID) },
	})
}

// job returns what the watch has of a Job, or nil.
func (s *site) job(name string) *batchv1.Job {
	if found := s.jobs.withKey(name); len(found) > 0 {
		return found[0]
	}
	return nil
}

// isOurs tells this service's Jobs from those of another with the same role.
func (s *site) isOurs(job *batchv1.Job) bool {
	origin := job.Annotations[originAnnotation]
	return origin == "" || origin == s.term.Origin()
}

func (s *site) podsOf(job string) []*corev1.Pod { return s.pods.withKey(job) }

// lastJobEvent and lastPodEvent return nil if there is none.
func (s *site) lastJobEvent(job *batchv1.Job) *corev1.Event {
	return lastWritten(s.jobEvents.withKey(string(job.UID)))
}

func (s *site) lastPodEvent(pod *corev1.Pod) *corev1.Event {
	return lastWritten(s.podEvents().withKey(string(pod.UID)))
}

// lastWritten goes by versions, since the times of Events are whole seconds on several clocks.
func lastWritten(events []*corev1.Event) *corev1.Event {
	if len(events) == 0 {
		return nil
	}
	return slices.MaxFunc(events, func(a, b *corev1.Event) int {
		order, _ := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion) // the server's are well formed
		return order
	})
}

// subscription is what a site tells a follower about the Jobs of one name.
type subscription struct {
	// news has the latest state of a Job that has changed or been deleted.
	news chan *batchv1.Job
	// failedPod is the last of its pods to fail, or nil. It may be deleted before the Job ends.
	failedPod atomic.Pointer[corev1.Pod]
}

func (s *subscription) lastFailure(withOutput bool) string {
	if pod := s.failedPod.Load(); pod != nil {
		return failureOf(pod, withOutput)
	}
	return ""
}

func (s *site) subscribe(name string) (_ *subscription, stop func()) {
	added := &subscription{news: make(chan *batchv1.Job, 1)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscriptions[name] = append(s.subscriptions[name], added)
	return added, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.subscriptions[name] = slices.DeleteFunc(s.subscriptions[name], func(other *subscription) bool { return other == added })
		if len(s.subscriptions[name]) == 0 {
			delete(s.subscriptions, name)
		}
	}
}

func (s *site) tellFollowers(job *batchv1.Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, to := range s.subscriptions[job.Name] {
		select {
		case <-to.news:
		default:
		}
		to.news <- job
	}
}

func (s *site) noteFailure(pod *corev1.Pod) {
	if failureOf(pod, false) == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, to := range s.subscriptions[pod.Labels[runLabel]] {
		to.failedPod.Store(pod)
	}
}

// readCronJob warns of a CronJob that starts Jobs of its own.
func (s *site) readCronJob(ctx context.Context, name string) (*batchv1.CronJob, error) {
	cronJob, err := s.api.getCronJob(ctx, s.namespace, name)
	if err != nil {
		return nil, fmt.Errorf("reading CronJob %s/%s: %w", s.namespace, name, err)
	}
	if suspend := cronJob.Spec.Suspend; suspend == nil || !*suspend {
		s.term.Log.Warn("the CronJob is not suspended, so both it and leadcron start Jobs: set its spec.suspend to true", "name", name, "namespace", s.namespace)
	}
	return cronJob, nil
}

// checkCronJobOnce reports what is wrong with a CronJob before a run needs it.
func (s *site) checkCronJobOnce(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.checked[name] {
		return
	}
	s.checked[name] = true
	s.term.Go(func() {
		_, err := s.readCronJob(s.term.Context, name)
		if isRefusal(err) {
			s.term.Log.Warn("runs will fail while their CronJob cannot be read", "err", err)
		}
	})
}
