package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// jobTakes is the time from a Job's creation to its end.
const jobTakes = 500 * time.Millisecond

// cluster plays an API server with the controllers of Jobs and of their TTL, in fake time.
// It has one namespace, and no pods or Events. e2e/kubejobs has the real ones.
type cluster struct {
	world *world
	fails func(attempt) bool

	mu   sync.Mutex
	jobs map[string]*batchv1.Job
	made map[attempt]int
	// changes are the lines of a watch. A resource version counts them.
	changes [][]byte
	// changed is closed and replaced at each change.
	changed chan struct{}
}

// attempt is what a Job's container is told.
type attempt struct {
	job, runID string
	number     int
}

func newCluster(w *world, fails func(attempt) bool) *cluster {
	return &cluster{world: w, fails: fails, jobs: map[string]*batchv1.Job{}, made: map[attempt]int{}, changed: make(chan struct{})}
}

func (c *cluster) RoundTrip(r *http.Request) (*http.Response, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name, ofJobs := path.Base(r.URL.Path), strings.Contains(r.URL.Path, "/jobs")
	job, now := c.jobs[name], metav1.ListMeta{ResourceVersion: c.version()}
	switch {
	case r.URL.Query().Get("watch") == "true":
		next, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
		ctx, cancel := context.WithCancel(r.Context())
		return response(http.StatusOK, &watcher{cluster: c, ctx: ctx, cancel: cancel, silent: !ofJobs, next: next - 1}), nil
	case name == "pods":
		return reply(http.StatusOK, &corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: now})
	case name == "events":
		return reply(http.StatusOK, &corev1.EventList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "EventList"}, ListMeta: now})
	case r.Method == http.MethodPost:
		return c.create(r)
	case name == "jobs":
		list := &batchv1.JobList{TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "JobList"}, ListMeta: now}
		for _, job := range c.jobs {
			list.Items = append(list.Items, *job)
		}
		return reply(http.StatusOK, list)
	case job == nil:
		return refuse(apierrors.NewNotFound(batchv1.Resource("jobs"), name))
	case r.Method == http.MethodPatch:
		var patch batchv1.Job
		c.world.must(json.NewDecoder(r.Body).Decode(&patch))
		maps.Copy(job.Annotations, patch.Annotations)
		c.publish(watch.Modified, job)
	case r.Method == http.MethodDelete:
		var options metav1.DeleteOptions
		c.world.must(json.NewDecoder(r.Body).Decode(&options))
		if *options.Preconditions.UID != job.UID {
			return refuse(apierrors.NewConflict(batchv1.Resource("jobs"), name, nil))
		}
		c.remove(job)
	}
	return reply(http.StatusOK, job)
}

func (c *cluster) create(r *http.Request) (*http.Response, error) {
	job := &batchv1.Job{}
	c.world.must(json.NewDecoder(r.Body).Decode(job))
	if c.jobs[job.Name] != nil {
		return refuse(apierrors.NewAlreadyExists(batchv1.Resource("jobs"), job.Name))
	}
	told := map[string]string{}
	for _, variable := range job.Spec.Template.Spec.Containers[0].Env {
		told[variable.Name] = variable.Value
	}
	a := attempt{job: told["LEADCRON_JOB"], runID: told["LEADCRON_RUN_ID"]}
	a.number, _ = strconv.Atoi(told["LEADCRON_ATTEMPT"])
	c.made[a]++
	job.UID = types.UID(c.version())
	c.jobs[job.Name] = job
	c.publish(watch.Added, job)
	c.world.after(jobTakes, func() { c.finish(job, c.fails(a)) })
	return reply(http.StatusCreated, job)
}

func (c *cluster) finish(job *batchv1.Job, failed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.jobs[job.Name] != job {
		return
	}
	end := batchv1.JobCondition{Type: batchv1.JobComplete, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}
	if failed {
		end.Type = batchv1.JobFailed
	}
	job.Status.Conditions = append(job.Status.Conditions, end)
	c.publish(watch.Modified, job)
	if ttl := job.Spec.TTLSecondsAfterFinished; ttl != nil && *ttl == 0 {
		c.remove(job)
	}
}

func (c *cluster) remove(job *batchv1.Job) {
	delete(c.jobs, job.Name)
	c.publish(watch.Deleted, job)
}

// version begins at 1, since 0 means "any".
func (c *cluster) version() string { return strconv.Itoa(len(c.changes) + 1) }

func (c *cluster) publish(kind watch.EventType, job *batchv1.Job) {
	c.world.say("Job %s for %s: %s", job.Name, job.Annotations["leadcron/run-id"], kind)
	job.ResourceVersion = strconv.Itoa(len(c.changes) + 2)
	line, err := json.Marshal(struct {
		Type   watch.EventType `json:"type"`
		Object *batchv1.Job    `json:"object"`
	}{kind, job})
	c.world.must(err)
	c.changes = append(c.changes, line)
	close(c.changed)
	c.changed = make(chan struct{})
}

// watcher is the body of a watch's reply.
type watcher struct {
	cluster *cluster
	ctx     context.Context
	cancel  context.CancelFunc
	silent  bool
	next    int
	unread  bytes.Buffer
}

func (w *watcher) Read(into []byte) (int, error) {
	for w.unread.Len() == 0 {
		w.cluster.mu.Lock()
		changes, changed := w.cluster.changes, w.cluster.changed
		w.cluster.mu.Unlock()
		if !w.silent && w.next < len(changes) {
			w.unread.Write(changes[w.next])
			w.next++
			break
		}
		select {
		case <-changed:
		case <-w.ctx.Done():
			return 0, io.EOF
		}
	}
	return w.unread.Read(into)
}

func (w *watcher) Close() error {
	w.cancel()
	return nil
}

func refuse(err *apierrors.StatusError) (*http.Response, error) {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return reply(int(status.Code), &status)
}

func reply[T any](code int, object *T) (*http.Response, error) {
	body, err := json.Marshal(object)
	return response(code, io.NopCloser(bytes.NewReader(body))), err
}

func response(code int, body io.ReadCloser) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
}
