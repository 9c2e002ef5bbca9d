package kubejob_test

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

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// cluster is an API server in fake time. It has no controllers, so a test can hold Jobs
// and pods in any state for as long as it likes. e2e/kubejobs has the real ones.
type cluster struct {
	mu      sync.Mutex
	objects map[string]object // by resource, namespace and name
	changes []change          // a resource version counts them
	changed chan struct{}     // is closed and replaced at each change
	// logs has each container's. One that is missing cannot be read.
	logs map[string]string
	// faults has the answer to a method on a resource, such as "POST jobs".
	faults map[string]*apierrors.StatusError
	// lastCreate is the last Job that was asked for, even in vain.
	lastCreate *batchv1.Job
}

type object interface {
	metav1.Object
	runtime.Object
}

type change struct {
	Type   watch.EventType `json:"type"`
	Object object          `json:"object"`
}

var listTypes = map[string]metav1.TypeMeta{
	"jobs": {APIVersion: "batch/v1", Kind: "JobList"}, "pods": {APIVersion: "v1", Kind: "PodList"}, "events": {APIVersion: "v1", Kind: "EventList"},
}

func resourceOf(o object) string {
	switch o.(type) {
	case *batchv1.Job:
		return "jobs"
	case *corev1.Pod:
		return "pods"
	}
	return "events"
}

func keyOf(o object) string { return path.Join(o.GetNamespace(), resourceOf(o), o.GetName()) }

func (c *cluster) put(o object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.publish(watch.Modified, o)
}

func (c *cluster) remove(o object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.publish(watch.Deleted, o)
}

// fail makes such requests fail, or work again with nil.
func (c *cluster) fail(request string, err *apierrors.StatusError) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults[request] = err
}

func (c *cluster) publish(kind watch.EventType, o object) {
	o.SetResourceVersion(strconv.Itoa(len(c.changes) + 2))
	if o.GetUID() == "" {
		o.SetUID(types.UID(o.GetResourceVersion()))
		o.SetCreationTimestamp(metav1.Now())
	}
	list := listTypes[resourceOf(o)]
	o.GetObjectKind().SetGroupVersionKind(list.GroupVersionKind().GroupVersion().WithKind(strings.TrimSuffix(list.Kind, "List")))
	stored := o.DeepCopyObject().(object)
	c.objects[keyOf(o)] = stored
	if kind == watch.Deleted {
		delete(c.objects, keyOf(o))
	}
	c.changes = append(c.changes, change{kind, stored})
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *cluster) jobs() (jobs []*batchv1.Job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, o := range c.objects {
		if job, ok := o.(*batchv1.Job); ok {
			jobs = append(jobs, job.DeepCopy())
		}
	}
	return jobs
}

func (c *cluster) RoundTrip(r *http.Request) (*http.Response, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, key, _ := strings.Cut(r.URL.Path, "/namespaces/")
	resource, query := strings.Split(key, "/")[1], r.URL.Query()
	sent := &batchv1.Job{}
	if r.Method == http.MethodPost || r.Method == http.MethodPatch {
		if err := json.NewDecoder(r.Body).Decode(sent); err != nil {
			return nil, err
		}
	}
	if r.Method == http.MethodPost {
		c.lastCreate = sent
	}
	switch fault := c.faults[r.Method+" "+resource]; {
	case fault != nil:
		return refuse(fault)
	case path.Base(key) == "log":
		if log, found := c.logs[query.Get("container")]; found {
			return respond(http.StatusOK, io.NopCloser(strings.NewReader(log))), nil
		}
		return refuse(apierrors.NewBadRequest("no such log"))
	case query.Get("watch") == "true":
		version, _ := strconv.Atoi(query.Get("resourceVersion"))
		return respond(http.StatusOK, c.watch(r.Context(), version-1, matcher(key, query.Get("fieldSelector")))), nil
	case r.Method == http.MethodPost && c.objects[keyOf(sent)] != nil:
		return refuse(apierrors.NewAlreadyExists(batchv1.Resource("jobs"), sent.Name))
	case r.Method == http.MethodPost:
		c.publish(watch.Added, sent)
		return reply(http.StatusCreated, sent)
	case path.Base(key) == resource:
		return c.list(resource, matcher(key, query.Get("fieldSelector")))
	case c.objects[key] == nil:
		return refuse(apierrors.NewNotFound(batchv1.Resource(resource), path.Base(key)))
	}
	job := c.objects[key].(*batchv1.Job).DeepCopy()
	switch r.Method {
	case http.MethodPatch:
		maps.Copy(job.Annotations, sent.Annotations)
		if sent.Spec.ActiveDeadlineSeconds != nil {
			job.Spec.ActiveDeadlineSeconds, job.Spec.Suspend = sent.Spec.ActiveDeadlineSeconds, sent.Spec.Suspend
		}
		c.publish(watch.Modified, job)
	case http.MethodDelete:
		c.publish(watch.Deleted, job)
	}
	return reply(http.StatusOK, job)
}

// matcher ignores labels, since a test has the Jobs and pods of one role only.
func matcher(collection, fieldSelector string) func(object) bool {
	selector := fields.ParseSelectorOrDie(fieldSelector)
	return func(o object) bool {
		has := fields.Set{}
		if event, ok := o.(*corev1.Event); ok {
			has = fields.Set{"involvedObject.kind": event.InvolvedObject.Kind, "involvedObject.name": event.InvolvedObject.Name, "reason": event.Reason}
		}
		return path.Dir(keyOf(o)) == collection && selector.Matches(has)
	}
}

func (c *cluster) list(resource string, matches func(object) bool) (*http.Response, error) {
	list := &metav1.List{TypeMeta: listTypes[resource], ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(len(c.changes) + 1)}}
	for _, o := range c.objects {
		if matches(o) {
			list.Items = append(list.Items, runtime.RawExtension{Object: o})
		}
	}
	return reply(http.StatusOK, list)
}

// watch streams the changes from the next'th on.
func (c *cluster) watch(ctx context.Context, next int, matches func(object) bool) io.ReadCloser {
	body, stream := io.Pipe()
	context.AfterFunc(ctx, func() { _ = stream.Close() })
	go func() {
		for ctx.Err() == nil {
			c.mu.Lock()
			changes, changed := c.changes, c.changed
			c.mu.Unlock()
			for ; next < len(changes); next++ {
				if matches(changes[next].Object) && json.NewEncoder(stream).Encode(changes[next]) != nil {
					return
				}
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}()
	return body
}

func refuse(err *apierrors.StatusError) (*http.Response, error) {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return reply(int(status.Code), &status)
}

func reply(code int, answer runtime.Object) (*http.Response, error) {
	body, err := json.Marshal(answer)
	return respond(code, io.NopCloser(bytes.NewReader(body))), err
}

func respond(code int, body io.ReadCloser) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
}
