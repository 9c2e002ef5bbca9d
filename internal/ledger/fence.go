package ledger

import (
	"context"
	"errors"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/retry"
)

// Fence moves the ledger from the term of prior, read at version, to the term
// of next, so that every later write of an older term fails. It returns
// [ErrFenced] if any other term got there first.
func Fence(store *backend.Store, policy retry.Policy, term Term, prior Head, version backend.Version, next Head) (*Session, error) {
	s := &Session{
		store: store, term: term, policy: policy, version: version, inherited: prior.Term > 0,
		changed: make(chan struct{}, 1), nudged: make(chan struct{}, 1), turn: make(chan struct{}, 1),
	}
	latest := prior
	return s, policy.Do(term.Context, func(ctx context.Context) error {
		for {
			next.inherit(latest)
			if _, err := s.send(ctx, next, store.Ledger.Swap); !errors.Is(err, backend.ErrConflict) {
				return err
			}
			found, version, err := s.load(ctx)
			switch {
			case err != nil:
				return err
			case found.sameTerm(next): // an earlier try has landed, but was not acknowledged
				latest, next.Yield = found, found.Yield
			case found.sameTerm(prior):
				latest = found
			case version != backend.Missing:
				return retry.Final(ErrFenced)
			case latest.HasBase:
				return retry.Final(errReplaced)
			}
			s.version = version
		}
	})
}

// inherit copies what outlasts a term.
func (l *Head) inherit(from Head) {
	l.HasBase, l.Newcomer = from.HasBase, from.Newcomer
	l.Format, l.Body, l.OutsideWrites = from.Format, from.Body, from.OutsideWrites
	if from.ForeignUntil.After(l.ForeignUntil) {
		l.ForeignUntil = from.ForeignUntil
	}
	if l.ForeignUntil.After(l.Since) { // a clock is or was wrong
		l.ForeignUntil = l.Since
	}
}
