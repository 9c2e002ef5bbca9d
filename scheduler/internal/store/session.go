package store

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/mailbox"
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

	// storedPercent is the part of a ledger that stored jobs may take.
	storedPercent = 70
)

// Writer is the part of a [Session] that each kind of Store has of its own.
// Run and Fetch work beside the other methods, which are called one at a time.
type Writer interface {
	// Read makes one try to read the held entries that belong to a head, and those of some
	// jobs. isDurable says that the head is safe from a crash of the backend.
	Read(ctx context.Context, l ledger.Head, isDurable bool, jobs []string) (*jobstate.State, error)
	// Fetch makes one try to read resting entries.
	Fetch(context.Context, resting.Selection) (*jobstate.Fetched, error)
	// Write completes an update so that it stores a batch, carries it out, and returns the head's new body.
	Write(*jobstate.Batch, ledger.Update) (body []byte, _ ledger.Effort, _ error)
	// Status returns at once.
	Status() WriterStatus
	// Run works until ctx ends.
	Run(context.Context)
	// Close is [Session.Close].
	Close(unwritten func() []*jobstate.Result)
}

// WriterStatus describes a ledger as it was last read or written.
type WriterStatus struct {
	jobstate.StoreStatus
	// IsLarge says that the ledger has outgrown what is small.
	IsLarge bool
	// MustConfirm says that the head may not grow before it has been written as it is.
	MustConfirm bool
}

// Limits returns those of a ledger whose entries may take maxBytes.
func Limits(b *backend.Store, maxBytes int) jobstate.Limits {
	return jobstate.Limits{
		Jobs: backend.MaxJobsInHead(b.MaxBytes), Bytes: maxBytes, Record: b.MaxBytes,
		StoredJobs: b.MaxJobs, StoredBytes: maxBytes / 100 * storedPercent,
	}
}

// Session is one term's use of a Store. Read, Commit and Status must be called one at a time.
//
// Read, Fetch and Commit ride out faults until the leader has to step down. Their outage says
// that faults have held them up for long enough to miss a tick.
type Session struct {
	head   *ledger.Session
	writer Writer
	inbox  *mailbox.Inbox

	// ctx ends on Close, and background holds the goroutines that end with it.
	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup

	// body is the head's as it was last read or written.
	body []byte
	// hasWritten says that the head is in the current format, and shows senders a Scheduler at work.
	hasWritten bool
	// rereadAt is when to read a damaged ledger again, or zero.
	rereadAt time.Time
	// restUntil is the earliest time for the next write.
	restUntil time.Time
}

// NewSession starts the work that goes on beside a term's reads and writes.
func NewSession(head *ledger.Session, writer Writer, inbox *mailbox.Inbox) *Session {
	s := &Session{head: head, writer: writer, inbox: inbox}
	s.ctx, s.cancel = context.WithCancel(head.Context())
	s.background.Go(func() { writer.Run(s.ctx) })
	s.background.Go(func() { inbox.Run(s.ctx) })
	return s
}

// Close ends a Read that is in flight. unwritten returns the results that no Commit has stored. If it is
// called, that is once [Leader.AddResult] no longer leaves results to a Commit, so none falls between the two.
func (s *Session) Close(unwritten func() []*jobstate.Result) {
	s.writer.Close(unwritten)
	s.cancel()
	s.background.Wait()
}

// Changed is signalled when someone else has changed the ledger.
func (s *Session) Changed() <-chan struct{} { return s.head.Changed() }

// Requests returns those in the mailbox and, once, the answers that can be dropped. It returns at once.
func (s *Session) Requests() (waiting []jobstate.Request, spentAnswers []string) {
	return s.inbox.Take()
}

// Status returns at once.
func (s *Session) Status() jobstate.StoreStatus {
	status := s.writer.Status().StoreStatus
	retryIsDue := !s.rereadAt.IsZero() && time.Until(s.rereadAt) <= 0
	status.MustRead = status.MustRead || retryIsDue || !bytes.Equal(s.head.LastSeen().Body, s.body)
	status.WantsWrite = status.WantsWrite || !s.hasWritten
	status.Delay = max(status.Delay, time.Until(s.restUntil), 0)
	return status
}

// Read reads the held entries and those of some jobs, and then the mailbox, since no plan may come before a request that waits there.
// After [ledger.ErrUnreadable] or [ledger.ErrStale] it can be called again. Any other error ends the term.
func (s *Session) Read(jobs []string) (state *jobstate.State, outage bool, _ error) {
	began := time.Now()
	s.rereadAt = time.Time{}
	effort, err := s.head.Fetch(s.ctx, func(ctx context.Context) (err error) {
		l, isDurable := s.head.LastSeenDurable()
		s.body = l.Body
		state, err = s.writer.Read(ctx, l, isDurable, jobs)
		if !errors.Is(err, ledger.ErrUnreadable) {
			return err
		}
		if l.HasBase {
			s.rereadAt = time.Now().Add(damagedRetry)
		}
		return retry.Final(err)
	})
	if err != nil {
		return nil, wasOutage(effort, began), err
	}
	mailEffort, err := s.inbox.Load(s.ctx, state)
	effort.Outage = effort.Outage || mailEffort.Outage
	if err == nil && s.writer.Status().MustConfirm {
		_, err = s.write(&jobstate.Batch{Answers: maps.Clone(state.Answers)})
	}
	return state, wasOutage(effort, began), err
}

// Fetch reads resting entries, and may be called at any time. An error ends the term.
func (s *Session) Fetch(selection resting.Selection) (found *jobstate.Fetched, outage bool, _ error) {
	began := time.Now()
	effort, err := s.head.Fetch(s.ctx, func(ctx context.Context) (err error) {
		found, err = s.writer.Fetch(ctx, selection)
		return err
	})
	return found, wasOutage(effort, began), err
}

func wasOutage(effort ledger.Effort, began time.Time) bool {
	return effort.Outage && time.Since(began) > jobstate.Tolerance
}

// Commit stores a batch, all or none, unless a later term has begun. After [ledger.ErrStale] nothing
// was written, and Read must come next. After any other error, the write may have landed or not.
func (s *Session) Commit(batch *jobstate.Batch) (outage bool, _ error) {
	began := time.Now()
	effort, err := s.write(batch)
	switch {
	case time.Since(began) >= slowWrite:
		s.restUntil = time.Now().Add(restAfterSlowWrite)
	case s.writer.Status().IsLarge && len(batch.Consumed) == 0: // the callers of puts and deletes may have more
		s.restUntil = began.Add(largeLedgerPeriod)
	}
	return wasOutage(effort, began), err
}

func (s *Session) write(batch *jobstate.Batch) (ledger.Effort, error) {
	recheck := func(ctx context.Context) error { return s.inbox.Recheck(ctx, batch) }
	body, effort, err := s.writer.Write(batch, ledger.Update{Old: s.body, Recheck: recheck})
	if err != nil {
		return effort, err
	}
	s.body, s.hasWritten = body, true
	s.inbox.Acknowledged(batch.Answers)
	s.inbox.Consumed(batch.Consumed)
	return effort, nil
}
