package scheduler

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/budget"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler/internal/history"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/layout"
	"github.com/leadcron/leadcron/scheduler/internal/mailbox"
)

const (
	// gatherTime is how long results wait for others to share their write.
	gatherTime = 50 * time.Millisecond

	// slowWrite is how long a write must take for the next to wait gatherTime. Short
	// runs that the first has started then end in time to be claimed again by the
	// second. Otherwise a job could start only with every other write.
	slowWrite = 5 * gatherTime

	// largeLedgerPeriod is the least time from one write of a large ledger to
	// the next. Many spread ticks would otherwise each have a transaction of their own.
	largeLedgerPeriod = 10 * time.Millisecond

	// damagedRetry is how often a damaged base is read again. No watch shows its repair.
	damagedRetry = 10 * time.Second
)

// ledgerCommitter writes a term's ledger.
type ledgerCommitter struct {
	// outputs bounds the output that goes into the history's rows.
	outputs *rate.Limiter

	store     *backend.Store
	headPacer *budget.Pacer
	session   *ledger.Session
	writer    layout.Writer
	inbox     *mailbox.Inbox
	identity  string
	// retention is Config.HistoryRetention, with its default.
	retention time.Duration
	log       *slog.Logger
	results   chan commitResult

	// ctx ends with the loop, and background holds the goroutines that end with it.
	ctx        context.Context
	background sync.WaitGroup

	// current is false until the first read, and after a write that was refused.
	current bool
	// rereadAt is when to read a damaged ledger again, or zero.
	rereadAt time.Time
	// change is what take has taken, and takeErr why it could not.
	change  layout.Change
	takeErr error
	// consumed says that the last write took puts or deletes, whose callers may have more.
	consumed bool
	// began is when the last write began, or zero during a read. restUntil is the
	// earliest time for the next.
	began, restUntil time.Time
}

// start begins the work that goes on beside the loop. stop ends it, and waits for it.
func (c *ledgerCommitter) start() (stop func()) {
	ctx, cancel := context.WithCancel(c.session.Context())
	c.ctx = ctx
	c.background.Go(func() { c.writer.Run(ctx) })
	c.background.Go(func() { c.inbox.Run(ctx) })
	if store := c.store; store.Rows != nil {
		c.background.Go(func() { history.KeepExpiring(ctx, store, c.retention, c.log) })
	}
	return func() {
		cancel()
		c.background.Wait()
	}
}

func (c *ledgerCommitter) needsRead() bool {
	retryIsDue := !c.rereadAt.IsZero() && time.Until(c.rereadAt) <= 0
	return !c.current || retryIsDue || c.writer.Status().Stale
}

func (c *ledgerCommitter) changed() <-chan struct{} { return c.session.Changed() }

// beginRead reads the mailbox too, since no plan may come before a request that waits there.
func (c *ledgerCommitter) beginRead() {
	c.current, c.rereadAt, c.began = true, time.Time{}, time.Time{}
	c.background.Go(func() {
		began := time.Now()
		state, effort, err := c.writer.Read(c.ctx)
		if err == nil {
			var mailEffort ledger.Effort
			mailEffort, err = c.inbox.Load(c.ctx)
			effort.Outage = effort.Outage || mailEffort.Outage
		}
		c.results <- commitResult{err: err, outage: wasOutage(effort, began), state: state}
	})
}

func wasOutage(effort ledger.Effort, began time.Time) bool {
	return effort.Outage && time.Since(began) > jobstate.Tolerance
}

// note is what the head should say of this leader.
func (c *ledgerCommitter) note(status layout.Status) layout.WriterNote {
	note := layout.WriterNote{Term: c.session.Read().Term, Mailbox: c.inbox.MissingRight() == nil}
	if status.KeepsHistory {
		note.HistoryRetention = c.retention
	}
	return note
}

func (c *ledgerCommitter) wantsWrite() bool {
	status := c.writer.Status()
	return status.WantsWrite || status.Writer != c.note(status)
}

func (c *ledgerCommitter) pause() time.Duration {
	if c.writer.Status().Crowded {
		return clockCheck // the copy that makes room wakes the loop
	}
	return max(c.headPacer.Pause(), time.Until(c.restUntil))
}

// lazyWriteTime allows one such write in each second.
func (c *ledgerCommitter) lazyWriteTime(now, last time.Time) time.Time {
	if second := now.Truncate(time.Second); last.Truncate(time.Second).Equal(second) {
		return second.Add(time.Second + gatherTime)
	}
	return now.Add(gatherTime)
}

func (c *ledgerCommitter) limits() jobstate.Limits { return c.writer.Status().Limits }

func (c *ledgerCommitter) consumesLetters() bool { return c.writer.Status().KeepsHistory }

func (c *ledgerCommitter) take(state *jobstate.State) {
	status := c.writer.Status()
	note := c.note(status)
	state.SetIdentity(c.identity)
	c.change = layout.Change{Notes: layout.Notes{Writer: note, Answers: maps.Clone(state.Answers)}, Consumed: state.TakeConsumed()}
	c.consumed = len(c.change.Consumed) > 0
	c.change.Entries, c.takeErr = state.TakeChanges(status.Limits)
}

func (c *ledgerCommitter) beginWrite(results []*jobstate.Result) {
	change := c.change
	c.change, c.began = layout.Change{}, time.Now()
	if c.takeErr != nil {
		c.results <- commitResult{err: c.takeErr}
		return
	}
	began := c.began
	c.background.Go(func() {
		if c.writer.Status().KeepsHistory {
			change.History = history.RowsOf(results, c.outputs)
		}
		effort, err := c.writer.Write(change)
		if err == nil {
			c.inbox.Acknowledged(change.Notes.Answers)
			c.inbox.Consumed(change.Consumed)
		}
		keepsResults := c.writer.Status().KeepsHistory
		c.results <- commitResult{err: err, outage: wasOutage(effort, began), keepsResults: keepsResults}
	})
}

func (c *ledgerCommitter) done() <-chan commitResult { return c.results }

func (c *ledgerCommitter) finish(r commitResult) {
	switch {
	case errors.Is(r.err, ledger.ErrStale):
		c.current = false
	case errors.Is(r.err, ledger.ErrUnreadable) && c.session.Read().HasBase:
		c.rereadAt = time.Now().Add(damagedRetry)
	}
	switch {
	case c.began.IsZero():
	case time.Since(c.began) >= slowWrite:
		c.restUntil = time.Now().Add(gatherTime)
	case c.writer.Status().IsLarge && !c.consumed:
		c.restUntil = c.began.Add(largeLedgerPeriod)
	}
}
