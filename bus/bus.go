// Package bus delivers typed events inside one process.
//
// An event's topic is its Go type. Each subscriber has a queue and a goroutine
// of its own, and sees events in the order they were published, across topics.
// So a publisher never waits for a handler, and one subscriber cannot delay
// another. A handler may publish, subscribe and unsubscribe. If it panics, the
// panic is logged and the next event is delivered.
//
// A handler that takes more than 5 s is reported. A subscriber that falls
// 65,536 events behind is dropped, with an error in the log.
package bus

import (
	"cmp"
	"context"
	"log/slog"
	"reflect"
	"slices"
	"strconv"
	"sync"

	"github.com/asaskevich/EventBus"
)

// Bus carries events from publishers to subscribers. It is safe for concurrent use.
type Bus struct {
	log *slog.Logger

	// EventBus holds a mutex while it calls a handler, lets a panic escape, and
	// cannot tell two closures apart. So it gets one handler a topic, for good,
	// and that handler only appends to queues.
	events EventBus.Bus

	mu       sync.Mutex // gives all events one order; guards what follows
	topics   map[reflect.Type]*topic
	retained []envelope // in publication order, one a topic at most
}

type topic struct {
	name        string
	subscribers []*Subscription
}

// envelope is an event on its way.
type envelope struct {
	topic   reflect.Type
	event   any
	pending *receipt
}

// New returns an empty Bus. A nil logger means [slog.Default].
func New(log *slog.Logger) *Bus {
	return &Bus{log: cmp.Or(log, slog.Default()), events: EventBus.New(), topics: map[reflect.Type]*topic{}}
}

// Publish queues event for every subscriber of type E, and does not wait.
func Publish[E any](b *Bus, event E) Receipt {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.publish(reflect.TypeFor[E](), event)
}

// Retain is like [Publish], and also gives the event to later subscribers,
// until another of its type is retained or [Retract] withdraws it.
func Retain[E any](b *Bus, event E) Receipt {
	b.mu.Lock()
	defer b.mu.Unlock()
	t := reflect.TypeFor[E]()
	b.forget(t)
	b.retained = append(b.retained, envelope{topic: t, event: event})
	return b.publish(t, event)
}

// Retract withdraws the retained event of type Old and publishes event, in one
// step: a subscriber to both types gets both events or neither.
func Retract[Old, E any](b *Bus, event E) Receipt {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.forget(reflect.TypeFor[Old]())
	return b.publish(reflect.TypeFor[E](), event)
}

func (b *Bus) forget(t reflect.Type) {
	b.retained = slices.DeleteFunc(b.retained, func(e envelope) bool { return e.topic == t })
}

func (b *Bus) publish(t reflect.Type, event any) Receipt {
	top := b.topics[t]
	if top == nil || len(top.subscribers) == 0 {
		return Receipt{}
	}
	r := newReceipt(len(top.subscribers))
	b.events.Publish(top.name, envelope{t, event, r})
	return Receipt{r}
}

func (b *Bus) topic(t reflect.Type) *topic {
	if top := b.topics[t]; top != nil {
		return top
	}
	// Two types can print alike, so the name gets a number.
	top := &topic{name: t.String() + "#" + strconv.Itoa(len(b.topics))}
	b.topics[t] = top
	// Subscribe fails only for a handler that is not a function.
	_ = b.events.Subscribe(top.name, func(e envelope) {
		for _, s := range slices.Clone(top.subscribers) {
			s.enqueue(e)
		}
	})
	return top
}

// Receipt tells when an event has been handled.
type Receipt struct{ r *receipt }

// Wait returns once each subscriber that the event was queued for has handled
// it or has gone, or else with ctx's error. A handler must not wait for an
// event that is queued for its own subscriber.
func (r Receipt) Wait(ctx context.Context) error {
	if r.r == nil {
		return nil
	}
	select {
	case <-r.r.handled:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type receipt struct {
	left    int // guarded by Bus.mu
	handled chan struct{}
}

func newReceipt(subscribers int) *receipt {
	return &receipt{left: subscribers, handled: make(chan struct{})}
}

func (r *receipt) sign() {
	if r == nil { // a retained event, replayed
		return
	}
	if r.left--; r.left == 0 {
		close(r.handled)
	}
}
