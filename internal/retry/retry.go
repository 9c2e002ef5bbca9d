// Package retry repeats requests to a backend, and keeps a lasting fault from
// filling the log.
package retry

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	firstPause = 50 * time.Millisecond
	reminder   = time.Minute
)

// Backoff yields pauses that double up to Max, each with up to half taken off
// at random.
type Backoff struct {
	// Min is the first pause; the default is 50 ms.
	Min, Max time.Duration
	last     time.Duration
}

// Next returns the next pause.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, b.Min, firstPause), b.Max)
	return b.last - rand.N(b.last/2+1)
}

// Reset starts again from Min.
func (b *Backoff) Reset() { b.last = 0 }

// Sleep pauses, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return ctx.Err() == nil
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Fault logs the failures of one activity: the first, a reminder each minute,
// and the recovery.
type Fault struct {
	log      *slog.Logger
	activity string

	mu            sync.Mutex
	since, logged time.Time
}

// NewFault returns a Fault for an activity such as "renew the lock".
func NewFault(log *slog.Logger, activity string) *Fault {
	return &Fault{log: log, activity: activity}
}

// Report takes the result of one try.
func (f *Fault) Report(err error) {
	now := time.Now()
	f.mu.Lock()
	since, remind := f.since, now.Sub(f.logged) >= reminder
	switch {
	case err == nil:
		f.since = time.Time{}
	case since.IsZero():
		f.since, f.logged = now, now
	case remind:
		f.logged = now
	}
	f.mu.Unlock()

	lasted := now.Sub(since).Round(time.Millisecond)
	switch {
	case err == nil && !since.IsZero():
		f.log.Info("backend request works again", "activity", f.activity, "after", lasted)
	case err != nil && since.IsZero():
		f.log.Error("backend request failed", "activity", f.activity, "err", err)
	case err != nil && remind:
		f.log.Error("backend request still fails", "activity", f.activity, "for", lasted, "err", err)
	}
}

type final struct{ error }

// Final marks an error as an answer, which [Policy.Do] returns at once.
func Final(err error) error {
	if err == nil {
		return nil
	}
	return final{err}
}

type again struct{ error }

// Again marks an error as an answer that is out of date. [Policy.Do] tries
// again. The answer neither begins a fault nor ends one, since another request
// of the same try may have failed.
func Again(err error) error { return again{err} }

// IsFault reports whether a try that [Policy.Do] repeats has failed.
func IsFault(err error) bool {
	_, answered := errors.AsType[again](err)
	return err != nil && !answered
}

// Policy says how a request is repeated.
type Policy struct {
	// Timeout bounds the first try. It doubles after each try that uses it up,
	// to at most four times, so that a server that is only slow still gets through.
	Timeout  time.Duration
	MaxPause time.Duration
	Fault    *Fault
}

// Do calls try until it returns nil or a [Final] error, or ctx ends.
func (p Policy) Do(ctx context.Context, try func(context.Context) error) error {
	timeout, backoff := p.Timeout, Backoff{Max: p.MaxPause}
	for ctx.Err() == nil {
		bounded, cancel := context.WithTimeout(ctx, timeout)
		err := try(bounded)
		if bounded.Err() != nil {
			timeout = min(2*timeout, 4*p.Timeout)
		}
		cancel()
		if answer, ok := errors.AsType[final](err); ok || err == nil {
			p.Fault.Report(nil)
			return answer.error
		}
		if IsFault(err) && ctx.Err() == nil {
			p.Fault.Report(err)
		}
		if !Sleep(ctx, backoff.Next()) {
			return errors.Join(context.Cause(ctx), err)
		}
	}
	return context.Cause(ctx)
}
