package kubejob

import (
	"context"
	"fmt"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/scheduler/internal/remote"
)

type siteKey struct {
	term      *remote.Term
	namespace string
}

// site is what one term knows of one namespace: the role's Jobs, their pods, and the
// Events about pods that could not be created.
type site struct {
	siteKey
	api    *api
	jobs   *mirror[*batchv1.Job]
	pods   *mirror[*corev1.Pod]
	events *mirror[*corev1.Event]

	mu sync.Mutex
	// followers has a channel for each Job that is being followed, by name.
	followers map[string]chan *batchv1.Job
	// failures has the last failure of a pod of each such Job. The pod may be deleted before the Job ends.
	failures map[string]string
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
	s := &site{
		siteKey: key, api: c.api,
		followers: map[string]chan *batchv1.Job{}, failures: map[string]string{}, checked: map[string]bool{},
	}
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
		keyOf: func(job *batchv1.Job) string { return job.Name }, onChange: s.tellFollower,
	})
	s.pods = startMirror(s.siteKey, source[*corev1.Pod]{
		client: s.api.core, resource: "pods", example: &corev1.Pod{}, selectors: ofRole,
		keyOf: func(pod *corev1.Pod) string { return pod.Labels[runLabel] }, onChange: s.noteFailure,
	})
	s.events = startMirror(s.siteKey, source[*corev1.Event]{
		client: s.api.core, resource: "events", example: &corev1.Event{},
		selectors: metav1.ListOptions{FieldSelector: "involvedObject.kind=Job,reason=FailedCreate"},
		keyOf:     func(event *corev1.Event) string { return string(event.InvolvedObject.UID) }, onChange: func(*corev1.Event) {},
	})
}

// job returns what the watch has of a Job, or nil.
func (s *site) job(name string) *batchv1.Job {
	if found := s.jobs.withKey(name); len(found) > 0 {
		return found[0]
	}
	return nil
}

func (s *site) jobWatchFault() error                      { return s.jobs.fault() }
func (s *site) podsOf(job string) []*corev1.Pod           { return s.pods.withKey(job) }
func (s *site) eventsOf(job *batchv1.Job) []*corev1.Event { return s.events.withKey(string(job.UID)) }

// subscribe returns a channel with the latest state of a Job that has changed or been deleted.
func (s *site) subscribe(name string) (_ <-chan *batchv1.Job, stop func()) {
	news := make(chan *batchv1.Job, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followers[name] = news
	return news, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.followers, name)
		delete(s.failures, name)
	}
}

func (s *site) tellFollower(job *batchv1.Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	news := s.followers[job.Name]
	if news == nil {
		return
	}
	select {
	case <-news:
	default:
	}
	news <- job
}

func (s *site) noteFailure(pod *corev1.Pod) {
	job, failure := pod.Labels[runLabel], failureOf(pod)
	s.mu.Lock()
	defer s.mu.Unlock()
	if failure != "" && s.followers[job] != nil {
		s.failures[job] = failure
	}
}

func (s *site) failureSeen(job string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failures[job]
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
