package scheduler

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/leadcron/leadcron/internal/budget"
	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler/internal/history"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/layout"
	"github.com/leadcron/leadcron/scheduler/internal/mailbox"
)

const (
	// After a write that took slowWrite, the next waits for restAfterSlowWrite. Short
	// runs that the first has started then end in time to be claimed again by the
	// second. Otherwise a job could start only with every other write.
	slowWrite, restAfterSlowWrite = 250 * time.Millisecond, 50 * time.Millisecond

	// largeLedgerPeriod is the least time from one write of a large ledger to
	// the next. Many spread ticks would otherwise each have a transaction of their own.
	largeLedgerPeriod = 10 * time.Millisecond

	// damagedRetry is how often a damaged base is read again. No watch shows its repair.
	damagedRetry = 10 * time.Second
)

// roleHistoryWriter leaves a result to the write that settles it, if that stores results.
type roleHistoryWriter struct {
	*history.Recorder
	ledgerKeepsResults atomic.Bool
}

func (h *roleHistoryWriter) AddResult(r *jobstate.Result) {
	if !h.ledgerKeepsResults.Load() {
		h.Recorder.AddResult(r)
	}
}

// ledgerSession reads and writes a term's ledger. Read, Commit and Status must be called one at a time.
type ledgerSession struct {
	// outputs bounds the output that goes into the history's rows.
	outputs *rate.Limiter

	session   *ledger.Session
	writer    layout.Writer
	headPacer *budget.Pacer
	inbox     *mailbox.Inbox
	history   *roleHistoryWriter
	// retention is Config.HistoryRetention, with its default.
	retention time.Duration
	log       *slog.Logger

	// ctx ends on Close, and background holds the goroutines that end with it.
	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup

	// rereadAt is when to read a damaged ledger again, or zero.
	rereadAt time.Time
	// restUntil is the earliest time for the next write.
	restUntil time.Time
}

func (s *Scheduler) openSession(r *role, session *ledger.Session) *ledgerSession {
	log := r.reporter.Log
	c := &ledgerSession{
		session: session, inbox: mailbox.NewInbox(r.store, session, r.table.signal, log), history: r.history, headPacer: r.headPacer,
		retention: cmp.Or(s.config.HistoryRetention, defaults.HistoryRetention), log: log, outputs: history.NewOutputLimiter(),
	}
	c.writer = layout.NewWriter(layout.Config{
		Store: r.store, Session: session, HeadPacer: r.headPacer, BasePacer: r.basePacer, OnNews: r.table.signal, Log: log,
	})
	c.ctx, c.cancel = context.WithCancel(session.Context())
	c.background.Go(func() { c.writer.Run(c.ctx) })
	c.background.Go(func() { c.inbox.Run(c.ctx) })
	if r.store.Rows != nil {
		c.background.Go(func() { history.KeepExpiring(c.ctx, r.store, c.retention, log) })
	}
	return c
}

// Close ends a Read that is in flight. unwritten returns the results that no Commit has stored.
// It is called once AddResult no longer leaves results to a Commit, so none falls between the two.
func (c *ledgerSession) Close(unwritten func() []*jobstate.Result) {
	if c.history.ledgerKeepsResults.Swap(false) {
		for _, r := range unwritten() {
			c.history.AddResult(r)
		}
	}
	c.cancel()
	c.background.Wait()
}

// Changed is signalled when Status may have changed.
func (c *ledgerSession) Changed() <-chan struct{} { return c.session.Changed() }

// Requests returns those in the mailbox and, once, the answers that can be dropped.
func (c *ledgerSession) Requests() ([]jobstate.Request, []string) { return c.inbox.Take() }

// Status returns at once.
func (c *ledgerSession) Status() jobstate.StoreStatus {
	status := c.writer.Status()
	delay := max(c.headPacer.Pause(), time.Until(c.restUntil), 0)
	if status.Crowded {
		delay = time.Second // the copy that makes room wakes the loop
	}
	return jobstate.StoreStatus{
		MustRead:         status.Stale || !c.rereadAt.IsZero() && time.Until(c.rereadAt) <= 0,
		WantsWrite:       status.WantsWrite || status.Writer != c.note(status),
		ConsumesRequests: status.KeepsHistory, Delay: delay, Limits: status.Limits,
	}
}

// Read reads the mailbox too, since no plan may come before a request that waits there.
func (c *ledgerSession) Read() (_ *jobstate.State, outage bool, _ error) {
	began := time.Now()
	c.rereadAt = time.Time{}
	state, effort, err := c.writer.Read(c.ctx)
	if err == nil {
		var mailEffort ledger.Effort
		mailEffort, err = c.inbox.Load(c.ctx, state)
		effort.Outage = effort.Outage || mailEffort.Outage
	}
	if errors.Is(err, ledger.ErrUnreadable) && c.session.Read().HasBase {
		c.rereadAt = time.Now().Add(damagedRetry)
	}
	return state, wasOutage(effort, began), err
}

func wasOutage(effort ledger.Effort, began time.Time) bool {
	return effort.Outage && time.Since(began) > jobstate.Tolerance
}

// note is what the head should say of this leader.
func (c *ledgerSession) note(status layout.Status) layout.WriterNote {
	note := layout.WriterNote{Term: c.session.Read().Term}
	if status.KeepsHistory {
		note.HistoryRetention = c.retention
	}
	return note
}

// Commit returns [ledger.ErrStale] if nothing was written. After any other error, the write may have landed or not.
func (c *ledgerSession) Commit(batch *jobstate.Batch) (outage bool, _ error) {
	began, status := time.Now(), c.writer.Status()
	note := c.note(status)
	change := layout.Change{Entries: batch.Entries, Notes: layout.Notes{Writer: note, Answers: batch.Answers}, Consumed: batch.Consumed}
	change.Recheck = func(ctx context.Context) error { return c.inbox.Recheck(ctx, batch) }
	if status.KeepsHistory {
		change.History = history.RowsOf(batch.Results, c.outputs)
	}
	effort, err := c.writer.Write(change)
	if err == nil {
		c.inbox.Acknowledged(batch.Answers)
		c.inbox.Consumed(batch.Consumed)
		c.history.ledgerKeepsResults.Store(c.writer.Status().KeepsHistory)
	}
	switch {
	case time.Since(began) >= slowWrite:
		c.restUntil = time.Now().Add(restAfterSlowWrite)
	case c.writer.Status().IsLarge && len(batch.Consumed) == 0: // the callers of puts and deletes may have more
		c.restUntil = began.Add(largeLedgerPeriod)
	}
	return wasOutage(effort, began), err
}
