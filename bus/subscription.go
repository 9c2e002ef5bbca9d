package bus

import (
	"reflect"
	"runtime/debug"
	"slices"
	"time"
)

const (
	maxQueue    = 1 << 16
	slowHandler = 5 * time.Second
)

// Handler is a function for events of one type. [On] makes one.
type Handler struct {
	topic reflect.Type
	call  func(event any)
}

// On returns a Handler that calls fn with each event published as type E.
func On[E any](fn func(E)) Handler {
	return Handler{reflect.TypeFor[E](), func(event any) {
		e, _ := event.(E) // a nil interface value stays nil
		fn(e)
	}}
}

// Subscription is one subscriber. Its handlers run one at a time.
type Subscription struct {
	bus      *Bus
	handlers []Handler

	// Guarded by bus.mu.
	queue    []envelope
	draining bool
}

// Subscribe adds one subscriber with the given handlers. It first gets the
// retained events that it has a handler for. An idle subscriber holds no goroutine.
func (b *Bus) Subscribe(handlers ...Handler) *Subscription {
	s := &Subscription{bus: b, handlers: slices.Clone(handlers)}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, h := range handlers {
		if top := b.topic(h.topic); !slices.Contains(top.subscribers, s) {
			top.subscribers = append(top.subscribers, s)
		}
	}
	for _, e := range b.retained {
		if slices.ContainsFunc(handlers, func(h Handler) bool { return h.topic == e.topic }) {
			s.enqueue(e)
		}
	}
	return s
}

// Close ends the subscription and discards its queue. It does not wait for an
// event that is being handled, so a handler may call it.
func (s *Subscription) Close() {
	s.bus.mu.Lock()
	defer s.bus.mu.Unlock()
	s.close()
}

func (s *Subscription) close() {
	for _, h := range s.handlers {
		top := s.bus.topics[h.topic]
		top.subscribers = slices.DeleteFunc(top.subscribers, func(o *Subscription) bool { return o == s })
	}
	for _, e := range s.queue {
		e.pending.sign()
	}
	s.queue = nil
}

func (s *Subscription) enqueue(e envelope) {
	s.queue = append(s.queue, e)
	if len(s.queue) > maxQueue {
		s.close()
		// A log handler is user code too, and may publish.
		go s.bus.log.Error("subscriber dropped: its queue overflowed", "topic", e.topic.String(), "limit", maxQueue)
	} else if !s.draining {
		s.draining = true
		go s.drain(nil)
	}
}

// drain signs for the event handled last, and handles the queue until it is empty.
func (s *Subscription) drain(handled *receipt) {
	defer func() {
		if handled != nil { // a handler called runtime.Goexit, as t.Fatal does
			go s.drain(handled)
		}
	}()
	for {
		e, ok := s.next(handled)
		if handled = e.pending; !ok {
			return
		}
		if handled == nil {
			handled = newReceipt(1)
		}
		for _, h := range s.handlers {
			if h.topic == e.topic {
				s.deliver(h, e)
			}
		}
	}
}

func (s *Subscription) next(handled *receipt) (e envelope, ok bool) {
	s.bus.mu.Lock()
	defer s.bus.mu.Unlock()
	handled.sign()
	if s.draining = len(s.queue) > 0; s.draining {
		e, s.queue[0] = s.queue[0], envelope{}
		s.queue = s.queue[1:]
	}
	return e, s.draining
}

func (s *Subscription) deliver(h Handler, e envelope) {
	slow := time.AfterFunc(slowHandler, func() {
		s.bus.log.Warn("subscriber is slow", "topic", e.topic.String(), "after", slowHandler)
	})
	defer slow.Stop()
	defer func() {
		if p := recover(); p != nil {
			s.bus.log.Error("subscriber panicked", "topic", e.topic.String(), "panic", p, "stack", string(debug.Stack()))
		}
	}()
	h.call(e.event)
}
