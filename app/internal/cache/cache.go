// Package cache shares one read of the backend among all who ask at about the
// same time. It starts no goroutine, and reads nothing until it is asked.
package cache

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// MaxAge is how long an answer is reused, a failure too.
	MaxAge = time.Second
	// The answer of a slow read, as of very many jobs, is reused for restFactor times
	// as long as the read took, up to maxRest. Reading then takes a small share of the time.
	restFactor = 10
	maxRest    = 30 * time.Second
	// readTimeout is within the 10 s that Prometheus gives a scrape.
	readTimeout = 7 * time.Second
)

// answer is what one read returned.
type answer[T any] struct {
	value   T
	err     error
	expires time.Time
}

// ask gives read a context of its own, so that a caller who hangs up does not fail the others.
func ask[T any](read func(context.Context) (T, error)) (a answer[T]) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	began := time.Now()
	a.value, a.err = read(ctx)
	age := MaxAge
	if a.err == nil {
		age = min(max(age, restFactor*time.Since(began)), maxRest)
	}
	a.expires = time.Now().Add(age)
	return a
}

func (a answer[T]) isFresh() bool { return time.Until(a.expires) > 0 }

// Value is the latest answer of one kind of read. It is safe for concurrent use.
type Value[T any] struct {
	read    func(context.Context) (T, error)
	expired atomic.Bool

	turn   chan struct{} // guards what follows
	latest answer[T]
}

// New returns a Value that has no answer yet.
func New[T any](read func(context.Context) (T, error)) *Value[T] {
	return &Value[T]{read: read, turn: make(chan struct{}, 1)}
}

// Get returns a recent answer. It is shared: do not change it.
func (v *Value[T]) Get(ctx context.Context) (T, error) {
	select {
	case v.turn <- struct{}{}:
		defer func() { <-v.turn }()
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
	expired := v.expired.Swap(false)
	if expired || !v.latest.isFresh() {
		v.latest = ask(v.read)
	}
	return v.latest.value, v.latest.err
}

// Expire makes the next Get read again, so that a writer sees its own write.
func (v *Value[T]) Expire() { v.expired.Store(true) }
