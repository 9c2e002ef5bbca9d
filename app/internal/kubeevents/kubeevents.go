// Package kubeevents reports grants, revocations and failed runs as Kubernetes
// Events. They are best effort: nothing waits for one, and none is sent twice.
package kubeevents

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
)

const (
	// Terms and failures each get a burst, and then one Event a refill.
	burst  = 20
	refill = 30 * time.Second
	// jobQuiet keeps a job that fails often from using up the others' share.
	jobQuiet = 5 * time.Minute

	// delay lets a new leader's first claims reach the API server first.
	delay        = 500 * time.Millisecond
	sendTimeout  = 5 * time.Second
	lastSend     = time.Second
	maxErrorText = 500

	// The right to create Events is optional, so a refusal usually says that the
	// Role lacks it. But an API server that has just started also refuses, for a
	// moment, those who have the right. So Events are off only once nothing but
	// refusals has come for offAfter. Then one is tried in each refusalPause.
	offAfter     = time.Minute
	refusalPause = 10 * time.Minute
)

// Reporter queues Events and sends them. It is safe for concurrent use.
type Reporter struct {
	send     func(context.Context, backend.Event) error
	identity string
	log      *slog.Logger
	queue    chan backend.Event

	terms, failures *rate.Limiter

	mu       sync.Mutex
	reported map[string]time.Time // by job

	// Only Run uses these.
	fault *retry.Fault
	// refusedSince is the first refusal after the last other result, or zero.
	refusedSince time.Time
	// offUntil is when the next Event may be tried.
	offUntil time.Time
}

// New returns a Reporter that sends nothing until it runs.
func New(send func(context.Context, backend.Event) error, identity string, log *slog.Logger) *Reporter {
	return &Reporter{
		send: send, identity: identity, log: log, queue: make(chan backend.Event, 2*burst),
		terms: rate.NewLimiter(rate.Every(refill), burst), failures: rate.NewLimiter(rate.Every(refill), burst),
		reported: map[string]time.Time{}, fault: retry.NewFault(log, "create an Event"),
	}
}

// Handlers report grants and revocations. They never block.
func (r *Reporter) Handlers() []bus.Handler {
	return []bus.Handler{
		bus.On(func(e leader.OnGranted) {
			r.add(r.terms, "LeadershipGranted", false, "%s leads role %s in term %d", r.identity, e.Context.Role(), e.Context.Term())
		}),
		bus.On(func(e leader.OnRevoked) {
			r.add(r.terms, "LeadershipRevoked", errors.Is(e.Reason, leader.ErrLost),
				"%s no longer leads role %s, after term %d: %.*s", r.identity, e.Context.Role(), e.Context.Term(), maxErrorText, e.Reason)
		}),
	}
}

// Observe reports a run that failed, timed out or was interrupted. It never blocks. The error is
// left out, since it quotes the run's output, and far more people may read Events than the ledger.
func (r *Reporter) Observe(result scheduler.Result) {
	if !result.Outcome.IsFailure() {
		return
	}
	reason := "RunFailed"
	if result.Outcome == scheduler.Interrupted {
		reason = "RunInterrupted"
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if at, ok := r.reported[result.Job]; ok && time.Since(at) < jobQuiet {
		return
	}
	queued := r.add(r.failures, reason, true, "run %s %s on %s: leadcron history %s says why", result.ID, result.Outcome, result.Identity, result.Job)
	if queued {
		maps.DeleteFunc(r.reported, func(_ string, at time.Time) bool { return time.Since(at) >= jobQuiet })
		r.reported[result.Job] = time.Now()
	}
}

func (r *Reporter) add(limit *rate.Limiter, reason string, warning bool, format string, args ...any) (queued bool) {
	if !limit.Allow() {
		return false
	}
	select {
	case r.queue <- backend.Event{Identity: r.identity, At: time.Now(), Reason: reason, Warning: warning, Message: fmt.Sprintf(format, args...)}:
		return true
	default:
		return false
	}
}

// Run sends Events until ctx ends, and then for at most a second more.
func (r *Reporter) Run(ctx context.Context) {
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		retry.Sleep(sending, lastSend)
		cancel()
	})()
	for sending.Err() == nil && (ctx.Err() == nil || len(r.queue) > 0) {
		select {
		case event := <-r.queue:
			if wait := delay - time.Since(event.At); wait > 0 {
				retry.Sleep(ctx, wait)
			}
			r.deliver(sending, event)
		case <-ctx.Done():
		}
	}
}

func (r *Reporter) deliver(ctx context.Context, event backend.Event) {
	if time.Now().Before(r.offUntil) {
		return
	}
	bounded, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	err := r.send(bounded, event)
	switch {
	case errors.Is(err, backend.ErrNoEvents):
		r.refused(err)
	case ctx.Err() == nil:
		r.refusedSince = time.Time{}
		r.fault.Report(err)
	}
}

// refused logs the first of a run of refusals, and turns Events off if the run lasts.
func (r *Reporter) refused(err error) {
	if r.refusedSince.IsZero() {
		r.refusedSince = time.Now()
		r.log.Info("Kubernetes Events are off while they are refused", "err", err)
	}
	if time.Since(r.refusedSince) >= offAfter {
		r.offUntil = time.Now().Add(refusalPause)
	}
}
