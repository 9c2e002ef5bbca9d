// Package lifecycle gives a component one run at a time, and a graceful stop.
package lifecycle

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/defaults"
)

// Lifecycle joins a component's Run and Shutdown.
type Lifecycle struct {
	grace time.Duration
	log   *slog.Logger

	stopped, urgent context.Context
	stop, hurry     context.CancelFunc

	mu   sync.Mutex
	done chan struct{} // of the Run that is going, or nil
}

// New returns a Lifecycle whose work gets grace in which to finish.
func New(grace time.Duration, log *slog.Logger) *Lifecycle {
	l := &Lifecycle{grace: grace, log: log}
	l.stopped, l.stop = context.WithCancel(context.Background())
	l.urgent, l.hurry = context.WithCancel(context.Background())
	return l
}

// Run calls run with a context that Shutdown also ends.
func (l *Lifecycle) Run(ctx context.Context, run func(context.Context)) error {
	l.mu.Lock()
	if l.done != nil {
		l.mu.Unlock()
		return errors.New("it is running already")
	}
	l.done = make(chan struct{})
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		close(l.done)
		l.done = nil
	}()
	if l.stopped.Err() == nil {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(l.stopped, cancel)()
		run(ctx)
	}
	return nil
}

// Grace returns a context that ends after the grace, or when Shutdown can wait no longer.
func (l *Lifecycle) Grace() (context.Context, context.CancelFunc) {
	return context.WithTimeout(l.urgent, l.grace)
}

// Shutdown stops Run for good, and waits for it. It shortens the grace to leave time,
// before ctx's deadline, for what comes after it.
func (l *Lifecycle) Shutdown(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		grace := left - min(defaults.StopWait+time.Second/2, left/2)
		if grace < l.grace {
			l.log.Warn("shutdown grace shortened to fit the stop timeout", "grace", grace.Round(time.Millisecond), "configured", l.grace)
		}
		defer time.AfterFunc(grace, l.hurry).Stop()
	}
	l.stop()
	l.mu.Lock()
	done := l.done
	l.mu.Unlock()
	if done == nil {
		return nil
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		l.hurry()
		return ctx.Err()
	}
}
