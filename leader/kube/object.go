package kube

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/leadcron/leadcron/internal/backend"
)

// kind is a pointer to one of the API's object types.
type kind[T any] interface {
	runtime.Object
	metav1.Object
	DeepCopy() T
}

// list is the API's list of a kind.
type list interface {
	runtime.Object
	GetResourceVersion() string
}

// object is one named API object. A missing one is an empty T, so it has no
// resource version. The values that it hands out are shared: copy before changing.
type object[T kind[T]] struct {
	client                    *client
	rest                      *rest.RESTClient
	resource, namespace, name string
	empty                     func() T
	emptyList                 func() list
	// watchTogether, unless it is nil, is watch by way of a feed that has other roles' objects
	// too. It reports false if it cannot go on with that.
	watchTogether func(ctx context.Context, seen func(T) bool) (served bool, _ error)

	mu   sync.Mutex
	last *T // saves the read before a write; may be out of date
}

func exists(o metav1.Object) bool { return o.GetResourceVersion() != "" }

func (o *object[T]) request(r *rest.Request) *rest.Request {
	return r.Namespace(o.namespace).Resource(o.resource).MaxRetries(0)
}

// byName narrows a list or watch in the way that RBAC's resourceNames allow.
func (o *object[T]) byName() *rest.Request {
	return o.request(o.rest.Get()).Param("fieldSelector", o.nameSelector())
}

func (o *object[T]) nameSelector() string {
	return fields.OneTermEqualSelector("metadata.name", o.name).String()
}

// isTargetOf reports whether r gets or updates this object.
func (o *object[T]) isTargetOf(r *http.Request) bool {
	return strings.HasSuffix(r.URL.Path, "/"+o.resource+"/"+o.name)
}

// fault names the request in the words of an RBAC rule.
func (o *object[T]) fault(verb string, err error) error {
	if apierrors.IsForbidden(err) {
		err = backend.Denied(err)
	}
	return fmt.Errorf("%s %s %s/%s: %w", verb, o.resource, o.namespace, o.name, err)
}

// get reads the latest state.
func (o *object[T]) get(ctx context.Context) (T, error) {
	got := o.empty()
	err := o.client.send(ctx, o.request(o.rest.Get()).Name(o.name), got)
	if err != nil && !apierrors.IsNotFound(err) {
		return got, o.fault("get", err)
	}
	o.remember(got)
	return got, nil
}

// put writes a changed copy of a state that was read, if that state is still
// the latest, and otherwise returns backend.ErrConflict.
func (o *object[T]) put(ctx context.Context, next T) (T, error) {
	next.SetName(o.name)
	// An update carries the UID as well as the version. Without it, the server
	// would answer the update of a deleted Lease by creating one.
	verb, request := "update", o.request(o.rest.Put()).Name(o.name)
	if !exists(next) {
		verb, request = "create", o.request(o.rest.Post())
	}
	got := o.empty()
	err := o.client.send(ctx, request.Body(next), got)
	switch {
	case err == nil:
		o.remember(got)
		return got, nil
	case apierrors.IsConflict(err) && exists(next), apierrors.IsNotFound(err) && exists(next), apierrors.IsAlreadyExists(err):
		err = backend.ErrConflict
	}
	return got, o.fault(verb, err)
}

// watch reports the state from a consistent read, and then each change, until
// ctx ends, the stream ends or seen returns false. An expired version is an
// ordinary end, since the next call reads afresh. The server's bookmarks, about
// one a minute, repeat the state: they show that the stream lives, at no cost.
func (o *object[T]) watch(ctx context.Context, seen func(T) bool) error {
	if o.client.sharesWatches.Load() {
		return o.watchShared(ctx, seen)
	}
	found := o.emptyList()
	if err := o.client.send(ctx, o.byName(), found); err != nil {
		return o.fault("list", err)
	}
	items, err := meta.ExtractList(found)
	if err != nil {
		return o.fault("list", err)
	}
	state := o.empty()
	if len(items) > 0 {
		state = items[0].(T)
	}
	o.rememberIfNewer(state)
	if !seen(state) {
		return nil
	}

	err = o.follow(ctx, found.GetResourceVersion(), state, seen)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil, apierrors.IsResourceExpired(err), apierrors.IsGone(err):
		return nil
	}
	return o.fault("watch", err)
}

// follow reports each change after version. state is the object at that version.
func (o *object[T]) follow(ctx context.Context, version string, state T, seen func(T) bool) error {
	stream, err := o.byName().Param("watch", "true").Param("allowWatchBookmarks", "true").Param("resourceVersion", version).Watch(quiet(ctx))
	if err != nil {
		return err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		next, ok := event.Object.(T)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		if event.Type == watch.Deleted {
			next = o.empty()
		}
		if event.Type != watch.Bookmark { // a bookmark carries only a version
			state = next
			o.rememberIfNewer(state)
		}
		if !seen(state) {
			break
		}
	}
	return nil
}

// remember keeps the answer to a read or a write, for the next write.
func (o *object[T]) remember(state T) {
	state.SetManagedFields(nil) // the server keeps them when an update has none
	o.mu.Lock()
	defer o.mu.Unlock()
	o.last = &state
}

// rememberIfNewer is remember for what a watch reports, since a watch can lag
// behind this process's own writes.
func (o *object[T]) rememberIfNewer(state T) {
	state.SetManagedFields(nil)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last != nil {
		order, err := resourceversion.CompareResourceVersion(state.GetResourceVersion(), (*o.last).GetResourceVersion())
		if err == nil && order <= 0 {
			return
		}
	}
	o.last = &state
}

// remembered returns the last state seen, or else an empty one.
func (o *object[T]) remembered() T {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last == nil {
		return o.empty()
	}
	return *o.last
}
