package ledger

import (
	"context"
	"errors"

	"github.com/leadcron/leadcron/internal/retry"
)

// This file is what a Session offers for requests to the records beside the head.

// readDeadlines is how many write deadlines a read of the whole ledger may take.
const readDeadlines = 3

// ErrHeadMoved makes [Session.Fetch] read again. The backend has answered, so it is no outage.
var ErrHeadMoved = retry.Again(errors.New("the head changed while the rows were read"))

// Fetch repeats a read that the leader cannot work without, until it returns nil
// or a [retry.Final] error. If it goes on failing, the leader steps down.
func (s *Session) Fetch(ctx context.Context, read func(context.Context) error) (Effort, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, readDeadlines*s.term.WriteDeadline, ErrUnwritable)
	defer cancel()
	failuresBefore := s.failures.Load()
	err := s.repeat(ctx, read)
	if errors.Is(err, ErrUnwritable) {
		s.term.StepDown(ErrUnwritable)
	}
	return Effort{Outage: s.failures.Load() > failuresBefore}, err
}

// Context ends when the term can write no more.
func (s *Session) Context() context.Context { return s.term.Context }

// WithDeadline bounds one request that is made in the background.
func (s *Session) WithDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, s.term.WriteDeadline)
}

// BeginCopy comes before a write of a shard. From then on, the term ends if the head is replaced.
func (s *Session) BeginCopy() { s.hasCopies.Store(true) }

// GiveUp makes the leader step down, because it cannot store its state.
func (s *Session) GiveUp() { s.term.StepDown(ErrUnwritable) }

// CheckTerm reads the head, and returns [ErrFenced] unless it is this term's.
// If it is, no later leader had written anything when the call began.
func (s *Session) CheckTerm(ctx context.Context) error {
	found, _, err := Load(ctx, s.store)
	if err == nil && !found.sameTerm(s.LastSeen()) {
		return ErrFenced
	}
	return err
}
