package kube

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// This file lets the roles of one process share their watches.

const (
	// listTimeout keeps a list that hangs from holding up those who subscribe later.
	listTimeout = 10 * time.Second
	// wideRetry is how long a replica watches by name after a wider watch was refused.
	wideRetry = 10 * time.Minute
)

var errListHangs = errors.New("no answer within " + listTimeout.String())

// selection is the objects that one watch follows. With neither selector, that is
// all of the resource in the namespace.
type selection struct {
	resource, namespace string
	fields, labels      string
}

// feeds has a client's shared watches. It is safe for concurrent use.
type feeds struct {
	mu sync.Mutex
	// running has the feeds that have subscribers.
	running map[selection]*feed
	// refused has when a selection was last refused.
	refused map[selection]time.Time
}

// feed is one watch, for as long as it has subscribers and works.
type feed struct {
	selection
	client    *client
	rest      *rest.RESTClient
	emptyList func() list

	stop context.CancelFunc
	done chan struct{}
	// err is set before done is closed. It is nil after an ordinary end.
	err error

	// The mutex of feeds guards these. joined is signalled for a subscriber who needs a list.
	subscribers map[*subscriber]bool
	joined      chan struct{}
}

// subscriber follows one object of a feed.
type subscriber struct {
	name string
	// latest has the last state that the subscriber has yet to take, which is nil for a missing object.
	latest chan runtime.Object

	// Only the feed's goroutine uses this.
	state runtime.Object
}

// report replaces a state that was not taken, so a slow subscriber delays nobody.
func (s *subscriber) report(state runtime.Object) {
	s.state = state
	select {
	case <-s.latest:
	default:
	}
	s.latest <- state
}

// watchShared is object.watch for a process with several roles.
func (o *object[T]) watchShared(ctx context.Context, seen func(T) bool) error {
	if o.watchTogether != nil {
		served, err := o.watchTogether(ctx, seen)
		if served {
			return err
		}
	}
	return o.watchIn(ctx, selection{resource: o.resource, namespace: o.namespace, fields: o.nameSelector()}, seen)
}

// watchIn is object.watch by way of the feed of a selection. An object that is
// outside the selection is reported as missing.
func (o *object[T]) watchIn(ctx context.Context, chosen selection, seen func(T) bool) error {
	sub := &subscriber{name: o.name, latest: make(chan runtime.Object, 1)}
	f := o.client.feeds.join(sub, &feed{selection: chosen, client: o.client, rest: o.rest, emptyList: o.emptyList})
	defer o.client.feeds.leave(sub, f)
	for {
		select {
		case found := <-sub.latest:
			state := o.empty()
			if found != nil {
				state = found.(T).DeepCopy()
			}
			o.rememberIfNewer(state)
			if !seen(state) {
				return nil
			}
		case <-f.done:
			if f.err != nil {
				return o.fault("list and watch", f.err)
			}
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// join adds a subscriber to the feed of a selection. If none is running, it starts fresh.
func (fs *feeds) join(sub *subscriber, fresh *feed) *feed {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f := fs.running[fresh.selection]
	if f == nil {
		f = fresh
		var ctx context.Context
		ctx, f.stop = context.WithCancel(context.Background())
		f.done, f.joined, f.subscribers = make(chan struct{}), make(chan struct{}, 1), map[*subscriber]bool{}
		set(&fs.running, f.selection, f)
		go fs.run(ctx, f)
	}
	f.subscribers[sub] = true
	select {
	case f.joined <- struct{}{}:
	default:
	}
	return f
}

// leave ends a feed with its last subscriber, and waits for that.
func (fs *feeds) leave(sub *subscriber, f *feed) {
	fs.mu.Lock()
	delete(f.subscribers, sub)
	last := len(f.subscribers) == 0
	if last && fs.running[f.selection] == f {
		delete(fs.running, f.selection)
	}
	fs.mu.Unlock()
	if last {
		f.stop()
		<-f.done
	}
}

// mayTry is false for a selection that was refused lately.
func (fs *feeds) mayTry(chosen selection) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	at, wasRefused := fs.refused[chosen]
	return !wasRefused || time.Since(at) >= wideRetry
}

func (fs *feeds) noteRefusal(chosen selection) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	set(&fs.refused, chosen, time.Now())
}

// run lists and watches anew whenever someone joins, since each subscriber's first
// report must come from a read that began after it asked.
func (fs *feeds) run(ctx context.Context, f *feed) {
	defer close(f.done)
	for again := true; again; {
		subscribers := fs.subscribersOf(f)
		var version string
		version, f.err = f.list(ctx, subscribers)
		if f.err != nil {
			break
		}
		again, f.err = f.follow(ctx, version, subscribers)
	}
	if apierrors.IsResourceExpired(f.err) || apierrors.IsGone(f.err) {
		f.err = nil
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.running[f.selection] == f {
		delete(fs.running, f.selection)
	}
}

// subscribersOf takes the signal of those who have joined, since it returns them too.
func (fs *feeds) subscribersOf(f *feed) []*subscriber {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	select {
	case <-f.joined:
	default:
	}
	return slices.Collect(maps.Keys(f.subscribers))
}

func (f *feed) request() *rest.Request {
	r := f.rest.Get().Namespace(f.namespace).Resource(f.resource).MaxRetries(0)
	if f.fields != "" {
		r = r.Param("fieldSelector", f.fields)
	}
	if f.labels != "" {
		r = r.Param("labelSelector", f.labels)
	}
	return r
}

// list reports to each subscriber, and returns the version to watch from.
func (f *feed) list(ctx context.Context, subscribers []*subscriber) (version string, _ error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(listTimeout, func() { cancel(errListHangs) }).Stop()
	found := f.emptyList()
	if err := f.client.send(ctx, f.request(), found); err != nil {
		if errors.Is(context.Cause(ctx), errListHangs) {
			return "", errListHangs
		}
		return "", err
	}
	items, err := meta.ExtractList(found)
	if err != nil {
		return "", err
	}
	byName := map[string]runtime.Object{}
	for _, item := range items {
		byName[item.(metav1.Object).GetName()] = item
	}
	for _, sub := range subscribers {
		sub.report(byName[sub.name])
	}
	return found.GetResourceVersion(), nil
}

// follow reports each change after version, until the stream ends or someone joins.
func (f *feed) follow(ctx context.Context, version string, subscribers []*subscriber) (joined bool, _ error) {
	stream, cancel := context.WithCancel(ctx)
	defer cancel()
	var err error // is set before ended is closed
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err = f.relay(stream, version, subscribers)
	}()
	select {
	case <-ended:
		return false, err
	case <-f.joined:
		cancel()
		<-ended
		return true, nil
	}
}

func (f *feed) relay(ctx context.Context, version string, subscribers []*subscriber) error {
	stream, err := f.request().Param("watch", "true").Param("allowWatchBookmarks", "true").Param("resourceVersion", version).Watch(quiet(ctx))
	if err != nil {
		return err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		changed, ok := event.Object.(metav1.Object)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		for _, sub := range subscribers {
			switch {
			case event.Type == watch.Bookmark: // it shows that the stream lives
				sub.report(sub.state)
			case changed.GetName() != sub.name:
			case event.Type == watch.Deleted:
				sub.report(nil)
			default:
				sub.report(event.Object)
			}
		}
	}
	return nil
}
