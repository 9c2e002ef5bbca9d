package kubejob

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/leadcron/leadcron/internal/retry"
)

const (
	keyIndex = "key"
	// longestWatch ends a stream that has gone silent. An informer asks the server to end each within 10 minutes.
	longestWatch = 11 * time.Minute
)

// source says what a mirror holds.
type source[T runtime.Object] struct {
	client    *rest.RESTClient
	resource  string
	example   T
	selectors metav1.ListOptions
	// keyOf groups the objects for withKey.
	keyOf func(T) string
	// onChange, if set, gets each new state, and the last of an object that was deleted. It must not block.
	onChange func(T)
}

// mirror is an informer with types. The objects that it hands out must not be changed.
type mirror[T runtime.Object] struct {
	resource string
	store    cache.Indexer
	// isFilled reports whether the first list has arrived.
	isFilled func() bool
	lastErr  atomic.Pointer[error]
}

// startMirror lists and watches until the term ends.
func startMirror[T runtime.Object](at siteKey, from source[T]) *mirror[T] {
	m := &mirror[T]{resource: from.resource}
	fault := retry.NewFault(at.term.Log, "watch "+from.resource+" in namespace "+at.namespace)
	report := func(err error) {
		// An informer whose version is too old lists again, which is no fault.
		if at.term.Context.Err() == nil && !apierrors.IsResourceExpired(err) {
			m.lastErr.Store(&err)
			fault.Report(err)
		}
	}
	requests := cache.NewFilteredListWatchFromClient(from.client, from.resource, at.namespace, func(o *metav1.ListOptions) {
		o.LabelSelector, o.FieldSelector = from.selectors.LabelSelector, from.selectors.FieldSelector
	})
	reporting := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			return requests.ListWithContext(ctx, o)
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			ctx, cancel := context.WithTimeout(ctx, longestWatch)
			unanswered := time.AfterFunc(requestTimeout, cancel)
			defer unanswered.Stop()
			stream, err := requests.WatchWithContext(ctx, o)
			report(err)
			return stream, err
		},
	}
	changed := func(object any) {
		if missed, isMissed := object.(cache.DeletedFinalStateUnknown); isMissed {
			object = missed.Obj
		}
		if typed, ok := object.(T); ok && from.onChange != nil {
			from.onChange(typed)
		}
	}
	informer := cache.NewSharedIndexInformer(cache.ToListWatcherWithWatchListSemantics(reporting, plainLists{}), from.example, 0,
		cache.Indexers{keyIndex: func(object any) ([]string, error) { return []string{from.keyOf(object.(T))}, nil }})
	// These two calls fail only once the informer has run. The default handler of errors
	// sleeps by a clock of the whole process, which in a test's fake time is for decades.
	_ = informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) { report(err) })
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: changed, UpdateFunc: func(_, object any) { changed(object) }, DeleteFunc: changed,
	})
	m.store, m.isFilled = informer.GetIndexer(), informer.HasSynced
	at.term.Go(func() { informer.RunWithContext(quiet(at.term.Context)) })
	return m
}

// plainLists keeps an informer from first trying a streamed list, whose refusal would be reported as a fault.
type plainLists struct{}

func (plainLists) IsWatchListSemanticsUnSupported() bool { return true }

func (m *mirror[T]) withKey(key string) []T {
	objects, _ := m.store.ByIndex(keyIndex, key) // the index exists
	return typed[T](objects)
}

func (m *mirror[T]) all() []T { return typed[T](m.store.List()) }

func typed[T any](objects []any) []T {
	list := make([]T, len(objects))
	for i, object := range objects {
		list[i] = object.(T)
	}
	return list
}

// fault returns why the mirror is out of date, or nil.
func (m *mirror[T]) fault() error {
	if err := m.lastErr.Load(); err != nil && *err != nil {
		return fmt.Errorf("the watch of %s fails: %w", m.resource, *err)
	}
	return nil
}
