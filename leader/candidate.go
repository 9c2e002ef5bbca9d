package leader

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/internal/retry"
)

// Candidate holds the latest [Context] that was granted on a bus. It is safe
// for concurrent use.
type Candidate struct {
	latest atomic.Pointer[grant]
}

// grant is a term, with a channel that is closed when the next is granted.
type grant struct {
	term     *Context
	replaced chan struct{}
}

// NewCandidate subscribes to events. It holds no goroutine, and needs no closing.
func NewCandidate(events *bus.Bus) *Candidate {
	c := &Candidate{}
	c.latest.Store(&grant{replaced: make(chan struct{})})
	// OnRevoked needs no handler: a Context knows when it has ended.
	events.Subscribe(bus.On(func(e OnGranted) {
		previous := c.latest.Swap(&grant{e.Context, make(chan struct{})})
		close(previous.replaced)
	}))
	return c
}

// Context returns the latest term, which may have ended, or nil before the
// first. The methods of a nil Context work. A listener should use its event's
// Context instead: it may hear of a grant before the Candidate does.
func (c *Candidate) Context() *Context { return c.latest.Load().term }

// IsLeader reports whether this replica leads now. It takes no lock and allocates nothing.
func (c *Candidate) IsLeader() bool { return c.Context().IsLeader() }

// Wait returns the current term as soon as there is one, or else ctx's error.
func (c *Candidate) Wait(ctx context.Context) (*Context, error) {
	for ctx.Err() == nil {
		g := c.latest.Load()
		if g.term.IsLeader() {
			return g.term, nil
		}
		select {
		case <-g.replaced:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// Work runs fn for the length of each term, until ctx ends. It suits a queue
// consumer or a watcher.
//
// fn's context ends when the term does, and the lock is held until fn returns,
// as by [Context.Hold]. If fn returns, panics or exits during a term, that is logged
// under name and fn starts again, after a pause that doubles from 1 s to 1 min.
func (c *Candidate) Work(ctx context.Context, name string, fn func(context.Context) error) {
	for {
		term, err := c.Wait(ctx)
		if err != nil {
			return
		}
		_, release, ok := term.holdMovably()
		if ok {
			term.work(ctx, name, fn)
			release()
		}
	}
}

func (c *Context) work(until context.Context, name string, fn func(context.Context) error) {
	ctx, cancel := context.WithCancel(&c.active)
	defer cancel()
	defer context.AfterFunc(until, cancel)()
	backoff := retry.Backoff{Min: time.Second, Max: time.Minute}
	for c.IsLeader() {
		began := time.Now()
		err := callSafely(ctx, fn)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > backoff.Max {
			backoff.Reset()
		}
		pause := backoff.Next()
		c.log.Warn("leader-only work ended early", "work", name, "err", err, "restart", pause.Round(time.Millisecond))
		if !retry.Sleep(ctx, pause) {
			return
		}
	}
}

// callSafely turns a panic into an error. fn gets a goroutine of its own, so
// that runtime.Goexit is an error too.
func callSafely(ctx context.Context, fn func(context.Context) error) error {
	result := make(chan error, 1)
	go func() {
		err := errors.New("the function called runtime.Goexit")
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
			}
			result <- err
		}()
		err = fn(ctx)
	}()
	return <-result
}
