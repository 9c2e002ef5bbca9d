package rows

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
)

// This file checks in the background that no resting entry has been lost or put back.

const (
	// A term's first check comes after firstCheck. The next waits for checkPeriod, and for restFactor times as long as the last took.
	firstCheck, checkPeriod = time.Minute, 5 * time.Minute
	restFactor              = 200
	checkTimeout            = time.Hour
)

// census is what a term's reads and writes share with that check.
type census struct {
	// isNeeded says that entries rest, or have in this term.
	isNeeded atomic.Bool
	// damage is what a check has found, until a read has passed it on.
	damage atomic.Pointer[jobstate.Damage]
	// soon is signalled when there is a sign of damage.
	soon chan struct{}
}

func (c *census) hurry() {
	select {
	case c.soon <- struct{}{}:
	default:
	}
}

func (w *writer) keepChecking(ctx context.Context) {
	fault := retry.NewFault(w.config.Log, "check the ledger's rows")
	for wait := firstCheck; ; {
		select {
		case <-time.After(wait):
		case <-w.census.soon:
		case <-ctx.Done():
			return
		}
		if !w.census.isNeeded.Load() {
			continue
		}
		began := time.Now()
		damage, err := w.check(ctx)
		if ctx.Err() != nil {
			return
		}
		fault.Report(err)
		if damage != nil {
			w.census.damage.Store(damage)
			w.config.OnNews()
		}
		took := time.Since(began)
		wait = max(checkPeriod, restFactor*took)
		retry.Sleep(ctx, max(restFactor/10*took, time.Second)) // however many signs there are
	}
}

// check compares the rows with their tallies, as both were at one instant.
func (w *writer) check(ctx context.Context) (*jobstate.Damage, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	snapshot, found, err := w.backend.Rows.Load(ctx, resting.Selection{Held: true, Census: true})
	if err != nil {
		return nil, err
	}
	l, err := ledger.Decode(snapshot)
	if err != nil {
		return nil, err
	}
	contents, _, err := join(l, found.Held, nil)
	if err != nil {
		return nil, err
	}
	want, isKnown := contents.State.Census()
	switch got := found.Census; {
	case !isKnown:
	case got.Rows != want.Rows:
		return head.AllOutdated(fmt.Sprintf("it has %d resting entries, and its totals say %d", got.Rows, want.Rows)), nil
	case got.Sum != want.Sum:
		return head.AllOutdated(fmt.Sprintf("one of its %d resting entries is not as its leader wrote it", want.Rows)), nil
	case got.WakesLacking:
		return jobstate.Miscounted("some of its resting entries had lost their wakes"), nil
	}
	return nil, nil
}
