package ledger

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/retry"
)

var (
	// ErrFenced says that another term has taken over the ledger.
	ErrFenced = errors.New("a later term has taken over the ledger")
	// ErrStale says that someone else changed the body, and nothing was written.
	ErrStale = errors.New("the ledger's body has changed")
)

// ownVersions is how far a watch may lag before it costs a needless read.
const ownVersions = 64

// Term is what a Session needs from the term that it serves.
type Term struct {
	// Context ends when the term can write no more.
	Context context.Context
	// Lose ends the term, and Yield steps down.
	Lose  func(reason error)
	Yield func()
}

// Session is one term's access to the ledger. It is safe for concurrent use.
type Session struct {
	store   *backend.Store
	term    Term
	policy  retry.Policy
	changed chan struct{}

	turn     chan struct{} // held across requests; guards what follows
	version  backend.Version
	known    []backend.Version
	sequence uint64

	mu    sync.Mutex // with turn, guards writes of what follows
	state Ledger
}

// Fence moves the ledger from the term of prior, read at version, to the term
// of next. It returns [ErrFenced] if any other term got there first.
func Fence(store *backend.Store, policy retry.Policy, term Term, prior Ledger, version backend.Version, next Ledger) (*Session, error) {
	s := &Session{
		store: store, term: term, policy: policy, version: version,
		changed: make(chan struct{}, 1), turn: make(chan struct{}, 1),
	}
	return s, policy.Do(term.Context, func(ctx context.Context) error {
		for {
			next.Body, next.Requests, next.rest = prior.Body, prior.Requests, prior.rest
			if prior.ForeignUntil.After(next.ForeignUntil) {
				next.ForeignUntil = prior.ForeignUntil
			}
			if next.ForeignUntil.After(next.Since) { // a clock is or was wrong
				next.ForeignUntil = next.Since
			}
			if err := s.swap(ctx, next); !errors.Is(err, backend.ErrConflict) {
				return err
			}
			found, version, err := s.load(ctx)
			switch {
			case err != nil:
				return err
			case found.sameTerm(next): // an earlier try has landed
				s.state, s.version = found, version
				return nil
			case found.sameTerm(prior):
				prior = found
			case version != backend.Missing:
				return retry.Final(ErrFenced)
			}
			s.version = version
		}
	})
}

// Read returns the ledger as last seen.
func (s *Session) Read() Ledger {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// Changed signals that someone else has changed the body.
func (s *Session) Changed() <-chan struct{} { return s.changed }

// Write replaces the body, if it is still old.
// It rides out faults for as long as the term lasts. After [ErrStale] nothing
// was written; after any other error the term is over, and the write may have landed.
func (s *Session) Write(old, body []byte) error {
	return s.write(s.term.Context, func(l *Ledger) error {
		if !bytes.Equal(l.Body, old) {
			return ErrStale
		}
		l.Body = body
		return s.term.Context.Err()
	})
}

// Release records that the term is over and its work has stopped.
func (s *Session) Release(ctx context.Context) error {
	return s.write(ctx, func(l *Ledger) error {
		l.Released = true
		return nil
	})
}

func (s *Session) write(ctx context.Context, edit func(*Ledger) error) error {
	if !s.takeTurn(ctx) {
		return context.Cause(ctx)
	}
	defer s.endTurn()
	s.sequence++
	return s.policy.Do(ctx, func(ctx context.Context) error {
		// Every try names the same version until a conflict shows that it has
		// moved. From then on no earlier try can land.
		for {
			next := s.state
			if err := edit(&next); err != nil {
				return retry.Final(err)
			}
			next.Sequence = s.sequence
			if err := s.swap(ctx, next); !errors.Is(err, backend.ErrConflict) {
				return err
			}
			found, version, err := s.load(ctx)
			if err != nil {
				return err
			}
			landed := found.sameTerm(next) && found.Sequence == next.Sequence
			if landed {
				s.set(next)
			}
			if _, err := s.adopt(found, version); err != nil || landed {
				return err
			}
		}
	})
}

// Notice takes a state that a watch has seen. Watches lag, so one that this
// session does not know is only a reason to read the ledger.
func (s *Session) Notice(ctx context.Context, seen backend.Version) {
	if !s.takeTurn(ctx) {
		return
	}
	intact := true
	if seen != s.version && !slices.Contains(s.known, seen) {
		// An error here has ended the term, or ctx has ended.
		_ = s.policy.Do(ctx, func(ctx context.Context) error {
			found, version, err := s.load(ctx)
			if err == nil {
				intact, err = s.adopt(found, version)
			}
			return err
		})
	}
	s.endTurn()
	if !intact && s.term.Context.Err() == nil {
		_ = s.write(ctx, func(*Ledger) error { return nil })
	}
}

// adopt takes in what someone else has written. A ledger that was deleted or
// put back to an earlier state is not intact: the next write restores it.
func (s *Session) adopt(found Ledger, version backend.Version) (intact bool, _ error) {
	if found.Term >= s.state.Term && !found.sameTerm(s.state) {
		s.term.Lose(ErrFenced)
		return true, retry.Final(ErrFenced)
	}
	s.moveTo(version)
	if found.Term < s.state.Term || found.Sequence < s.state.Sequence {
		return false, nil
	}
	if s.set(found) {
		select {
		case s.changed <- struct{}{}:
		default:
		}
	}
	if found.Yield {
		s.term.Yield()
	}
	return true, nil
}

func (s *Session) swap(ctx context.Context, next Ledger) error {
	data, err := next.Encode()
	if err != nil {
		return err
	}
	version, err := s.store.Ledger.Swap(ctx, s.version, data)
	if err == nil {
		s.set(next)
		s.moveTo(version)
	}
	return err
}

func (s *Session) load(ctx context.Context) (Ledger, backend.Version, error) {
	snapshot, err := s.store.Ledger.Load(ctx)
	if err != nil {
		return Ledger{}, backend.Missing, err
	}
	found, err := Decode(snapshot)
	if err != nil {
		s.term.Lose(err)
	}
	return found, snapshot.Version, retry.Final(err)
}

func (s *Session) set(l Ledger) (bodyChanged bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	bodyChanged = !bytes.Equal(l.Body, s.state.Body)
	s.state = l
	return bodyChanged
}

func (s *Session) moveTo(version backend.Version) {
	if s.version != backend.Missing {
		s.known = append(s.known[max(0, len(s.known)-ownVersions):], s.version)
	}
	s.version = version
}

func (s *Session) takeTurn(ctx context.Context) bool {
	select {
	case s.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *Session) endTurn() { <-s.turn }

// Key is the context key under which a term's contexts give its *Session.
type Key struct{}
