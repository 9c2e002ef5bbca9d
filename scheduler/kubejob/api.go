package kubejob

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"
)

const (
	// A client's requests are limited to these many a second, after a burst.
	requestRate  = 100
	requestBurst = 200

	requestTimeout = 30 * time.Second
)

// api makes the requests. client-go's typed clients would link every API group.
type api struct {
	batch, core *rest.RESTClient
	limiter     flowcontrol.RateLimiter
}

func newAPI(base *rest.Config) (*api, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(batchv1.SchemeGroupVersion, &batchv1.Job{}, &batchv1.JobList{}, &batchv1.CronJob{})
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Pod{}, &corev1.PodList{}, &corev1.Event{}, &corev1.EventList{})
	metav1.AddToGroupVersion(scheme, batchv1.SchemeGroupVersion)
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)

	c := rest.CopyConfig(base)
	c.Timeout = 0 // it would end watches
	c.QPS, c.RateLimiter = -1, nil
	c.WarningHandler, c.WarningHandlerWithContext = rest.NoWarnings{}, nil
	c.UserAgent = cmp.Or(c.UserAgent, "leadcron")
	c.ContentConfig = rest.ContentConfig{
		ContentType: runtime.ContentTypeJSON, NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}
	connection, err := rest.HTTPClientFor(c)
	if err != nil {
		return nil, err
	}
	group := func(path string, version schema.GroupVersion) (*rest.RESTClient, error) {
		c.APIPath, c.GroupVersion = path, &version
		return rest.RESTClientForConfigAndClient(c, connection)
	}
	batch, batchErr := group("/apis", batchv1.SchemeGroupVersion)
	core, coreErr := group("/api", corev1.SchemeGroupVersion)
	limiter := flowcontrol.NewTokenBucketRateLimiter(requestRate, requestBurst)
	return &api{batch: batch, core: core, limiter: limiter}, cmp.Or(batchErr, coreErr)
}

// send makes a request once. answer may be nil.
func (a *api) send(ctx context.Context, request *rest.Request, answer runtime.Object) error {
	if err := a.limiter.Wait(ctx); err != nil {
		return err
	}
	// This reads the clock, in case the term has ended while the process was frozen.
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(quiet(ctx), requestTimeout)
	defer cancel()
	result := request.MaxRetries(0).Do(ctx)
	if answer == nil {
		return result.Error()
	}
	return result.Into(answer)
}

func (a *api) createJob(ctx context.Context, job *batchv1.Job) (*batchv1.Job, error) {
	created := &batchv1.Job{}
	return created, a.send(ctx, a.batch.Post().Namespace(job.Namespace).Resource("jobs").Body(job), created)
}

func (a *api) getJob(ctx context.Context, namespace, name string) (*batchv1.Job, error) {
	job := &batchv1.Job{}
	return job, a.send(ctx, a.batch.Get().Namespace(namespace).Resource("jobs").Name(name), job)
}

// jobPatch is what a leader changes in a Job that exists.
type jobPatch struct {
	Metadata struct {
		// UID makes the server refuse the patch for another Job of that name.
		UID         types.UID         `json:"uid"`
		Annotations map[string]string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		ActiveDeadlineSeconds *int64 `json:"activeDeadlineSeconds,omitempty"`
		Suspend               *bool  `json:"suspend,omitempty"`
	} `json:"spec,omitzero"`
}

func (a *api) patchJob(ctx context.Context, namespace, name string, patch jobPatch) (*batchv1.Job, error) {
	body, _ := json.Marshal(patch) // text and numbers always encode
	job := &batchv1.Job{}
	return job, a.send(ctx, a.batch.Patch(types.MergePatchType).Namespace(namespace).Resource("jobs").Name(name).Body(body), job)
}

// stopJob makes the Job controller end the Job and its pods, through a deadline that has passed.
// Unlike a deletion, that leaves the name taken and the reason for an adopter. why is empty for a timeout.
func (a *api) stopJob(ctx context.Context, job *batchv1.Job, why string) error {
	var patch jobPatch
	patch.Metadata.UID = job.UID
	if why != "" {
		patch.Metadata.Annotations = map[string]string{stopAnnotation: why}
	}
	// The deadline of a suspended Job does not count.
	patch.Spec.ActiveDeadlineSeconds, patch.Spec.Suspend = new(int64(0)), new(false)
	_, err := a.patchJob(ctx, job.Namespace, job.Name, patch)
	return err
}

// deleteJob deletes the Job's pods too, and never another Job of its name.
func (a *api) deleteJob(ctx context.Context, job *batchv1.Job) error {
	options := &metav1.DeleteOptions{
		PropagationPolicy: new(metav1.DeletePropagationBackground), Preconditions: metav1.NewUIDPreconditions(string(job.UID)),
	}
	err := a.send(ctx, a.batch.Delete().Namespace(job.Namespace).Resource("jobs").Name(job.Name).Body(options), nil)
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

func (a *api) getCronJob(ctx context.Context, namespace, name string) (*batchv1.CronJob, error) {
	cronJob := &batchv1.CronJob{}
	return cronJob, a.send(ctx, a.batch.Get().Namespace(namespace).Resource("cronjobs").Name(name), cronJob)
}

func (a *api) listPods(ctx context.Context, namespace, job string) ([]*corev1.Pod, error) {
	list := &corev1.PodList{}
	err := a.send(ctx, a.core.Get().Namespace(namespace).Resource("pods").Param("labelSelector", runLabel+"="+job), list)
	pods := make([]*corev1.Pod, len(list.Items))
	for i := range pods {
		pods[i] = &list.Items[i]
	}
	return pods, err
}

// listJobEvents returns the Events of each Job that has or had this name.
func (a *api) listJobEvents(ctx context.Context, namespace, name string) ([]corev1.Event, error) {
	events := &corev1.EventList{}
	request := a.core.Get().Namespace(namespace).Resource("events").Param("fieldSelector", "involvedObject.kind=Job,involvedObject.name="+name)
	err := a.send(ctx, request, events)
	return events.Items, err
}

// wasNotSent reports whether a request has failed for want of a connection.
func wasNotSent(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "dial"
}

// isRefusal reports whether the server has answered a request with a no that a
// repetition would get too, as from a quota, an admission policy or a missing right.
func isRefusal(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return false
	}
	switch code := int(status.ErrStatus.Code); code {
	case http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return false
	default:
		return code/100 == 4
	}
}

// quiet keeps client-go from logging a fault that it also returns.
func quiet(ctx context.Context) context.Context { return klog.NewContext(ctx, klog.Logger{}) }
