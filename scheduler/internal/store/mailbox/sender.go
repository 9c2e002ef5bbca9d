package mailbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/budget"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// maxBatch leaves room in the mailbox for other senders.
const (
	maxBatch = backend.MaxLetters / 4
	// maxBatchBulk is for payloads.
	maxBatchBulk = 64 << 10
)

// NewID returns the ID for a request.
func NewID() string { return rand.Text()[:12] }

// sender is safe for concurrent use. Requests that are made at about the same time share their reads and writes.
type sender struct {
	client *Client
	// pacer is nil unless the sender is for puts and deletes.
	pacer *budget.Pacer
	// sawLeader is when the head last showed a leader that takes letters from rows.
	// It is nil if letters have been posted since.
	sawLeader atomic.Pointer[time.Time]
	// turn is held by the batch that is writing, so that a process does not conflict with itself.
	turn chan struct{}

	mu sync.Mutex
	// open is the batch that a new request joins, or nil.
	open *batch
}

// batch is requests that travel together.
type batch struct {
	// cancel is called when no caller waits any more.
	cancel context.CancelCauseFunc
	done   chan struct{}

	// The sender's mutex guards these until the batch is closed.
	requests      []jobstate.Request
	callers, bulk int
	closed        bool

	// These are set before done is closed. A request with no answer has met err.
	answers map[string]jobstate.Answer
	err     error
}

// send returns the request's answer, once the request holds. If ctx ends or the
// backend fails after the request has left, the error matches [ledger.ErrUnsure].
func (s *sender) send(ctx context.Context, r jobstate.Request) (jobstate.Answer, error) {
	if err := ctx.Err(); err != nil {
		return jobstate.Answer{}, err
	}
	b := s.join(ctx, r)
	select {
	case <-b.done:
	case <-ctx.Done():
		last, sent := s.leave(b, r)
		switch {
		case last: // the batch's own error says more
			b.cancel(ctx.Err())
			<-b.done
		case sent:
			return jobstate.Answer{}, fmt.Errorf("%w: %w", ledger.ErrUnsure, ctx.Err())
		default:
			return jobstate.Answer{}, ctx.Err()
		}
	}
	if answer, answered := b.answers[r.ID]; answered {
		return answer, nil
	}
	if b.err == nil { // the caller left before its request was posted
		return jobstate.Answer{}, ctx.Err()
	}
	return jobstate.Answer{}, b.err
}

func (s *sender) join(ctx context.Context, r jobstate.Request) *batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil || len(s.open.requests) == maxBatch || s.open.bulk >= maxBatchBulk {
		shared, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
		b := &batch{cancel: cancel, done: make(chan struct{})}
		s.open = b
		go func() {
			defer close(b.done)
			defer cancel(nil)
			d := &delivery{sender: s, batch: b, Client: s.client, answers: map[string]jobstate.Answer{}}
			b.err = d.run(causeAsErr{shared})
			b.answers = d.answers
			s.close(b)
		}()
	}
	s.open.requests = append(s.open.requests, r)
	s.open.callers++
	s.open.bulk += jobstate.Bulk(r.Spec)
	return s.open
}

// leave takes a request out of its batch, unless it is sent already. It reports whether its caller was the last.
func (s *sender) leave(b *batch, r jobstate.Request) (last, sent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b.callers--
	if !b.closed {
		b.requests = slices.DeleteFunc(b.requests, func(other jobstate.Request) bool { return other.ID == r.ID })
	}
	if b.callers == 0 && s.open == b {
		s.open = nil
	}
	return b.callers == 0, b.closed
}

// close lets no more requests join a batch, and returns those that it has.
func (s *sender) close(b *batch) []jobstate.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == b {
		s.open = nil
	}
	b.closed = true
	return b.requests
}

// inTurn calls write once no other batch is writing.
func (s *sender) inTurn(ctx context.Context, write func(context.Context) error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, maxTurn)
	defer cancel()
	return write(ctx)
}

// causeAsErr is a batch's context. It ends with the error of its last caller's.
type causeAsErr struct{ context.Context }

func (c causeAsErr) Err() error { return context.Cause(c.Context) }
