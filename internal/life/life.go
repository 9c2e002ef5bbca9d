// Package life gives a component one run and a graceful stop.
package life

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"
)

// StopWait is how long cancelled work gets to return. A command is killed 3 s
// after it is asked to stop.
const StopWait = 4 * time.Second

// Life joins a component's Run and Shutdown.
type Life struct {
	grace time.Duration
	log   *slog.Logger

	begun           atomic.Bool
	stopped, urgent context.Context
	stop, hurry     context.CancelFunc
	done            chan struct{}
}

// New returns a Life whose work gets grace in which to finish.
func New(grace time.Duration, log *slog.Logger) *Life {
	l := &Life{grace: grace, log: log, done: make(chan struct{})}
	l.stopped, l.stop = context.WithCancel(context.Background())
	l.urgent, l.hurry = context.WithCancel(context.Background())
	return l
}

// Run calls run with a context that Shutdown also ends.
func (l *Life) Run(ctx context.Context, run func(context.Context)) error {
	if l.begun.Swap(true) {
		return errors.New("Run was called twice")
	}
	defer close(l.done)
	if l.stopped.Err() == nil {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(l.stopped, cancel)()
		run(ctx)
	}
	return nil
}

// Grace returns a context that ends after the grace, or when Shutdown can wait no longer.
func (l *Life) Grace() (context.Context, context.CancelFunc) {
	return context.WithTimeout(l.urgent, l.grace)
}

// Shutdown stops Run and waits for it. It shortens the grace to leave time,
// before ctx's deadline, for what comes after it.
func (l *Life) Shutdown(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		grace := left - min(StopWait+time.Second/2, left/2)
		if grace < l.grace {
			l.log.Warn("shutdown grace shortened to fit the stop timeout", "grace", grace.Round(time.Millisecond), "configured", l.grace)
		}
		defer time.AfterFunc(grace, l.hurry).Stop()
	}
	l.stop()
	if !l.begun.Load() {
		return nil
	}
	select {
	case <-l.done:
		return nil
	case <-ctx.Done():
		l.hurry()
		return ctx.Err()
	}
}
