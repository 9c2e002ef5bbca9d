// Package cache shares one read of the backend among all who ask at about the
// same time. It starts no goroutine, and reads nothing until it is asked.
package cache

import (
	"context"
	"maps"
	"sync/atomic"
	"time"

	"github.com/leadcron/leadcron/internal/retry"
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

// Queries has the latest answers of a read that takes parameters. However many different ones
// are asked for, they take turns, at up to four a second. It is safe for concurrent use.
type Queries[T any] struct {
	// pause is the least time from one read to the next.
	pause   time.Duration
	expired atomic.Bool

	turn     chan struct{} // guards what follows
	answers  map[string]answer[T]
	nextRead time.Time
}

// NewQueries returns a Queries that has no answer yet.
func NewQueries[T any]() *Queries[T] { return newQueries[T](MaxAge / 4) }

// NewUnpaced is NewQueries for a read that is cheap. Different ones still take turns, with no pause between them.
func NewUnpaced[T any]() *Queries[T] { return newQueries[T](0) }

func newQueries[T any](pause time.Duration) *Queries[T] {
	return &Queries[T]{pause: pause, turn: make(chan struct{}, 1), answers: map[string]answer[T]{}}
}

// Get returns a recent answer, which is shared: do not change it. key stands for the parameters that read uses.
func (q *Queries[T]) Get(ctx context.Context, key string, read func(context.Context) (T, error)) (T, error) {
	select {
	case q.turn <- struct{}{}:
		defer func() { <-q.turn }()
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
	expired := q.expired.Swap(false)
	maps.DeleteFunc(q.answers, func(_ string, a answer[T]) bool { return expired || time.Until(a.expires) <= 0 })
	a, known := q.answers[key]
	if !known {
		if !retry.Sleep(ctx, time.Until(q.nextRead)) {
			return *new(T), ctx.Err()
		}
		q.nextRead = time.Now().Add(q.pause)
		a = ask(read)
		q.answers[key] = a
	}
	return a.value, a.err
}

// Expire makes the next Get of each query read again, so that a writer sees its own write.
func (q *Queries[T]) Expire() { q.expired.Store(true) }

// Value is a [Queries] with one query, and no pause between its reads.
type Value[T any] struct {
	*Queries[T]
	read func(context.Context) (T, error)
}

// New returns a Value that has no answer yet.
func New[T any](read func(context.Context) (T, error)) *Value[T] {
	return &Value[T]{NewUnpaced[T](), read}
}

// Get is [Queries.Get] for the one query.
func (v *Value[T]) Get(ctx context.Context) (T, error) { return v.Queries.Get(ctx, "", v.read) }
