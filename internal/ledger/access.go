package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/leadcron/leadcron/internal/backend"
)

// Access carries a term's Session from the Elector to the scheduler. A
// leader.Context embeds one, and so is a [Holder] without exporting anything.
type Access struct{ session *Session }

// NewAccess returns an Access to s.
func NewAccess(s *Session) Access { return Access{s} }

func (a *Access) access() *Access { return a }

// Holder is a type that embeds [Access].
type Holder interface{ access() *Access }

// ErrInUse says that two schedulers would share a ledger. Each would take the
// other's runs for interrupted, and its jobs for removed.
var ErrInUse = errors.New("another Scheduler is running on this Candidate: give all jobs of a role to one Scheduler")

// Acquire returns a term's Session to one user at a time. store is the backend
// that the user believes the term to be on.
func Acquire(term Holder, store *backend.Store) (s *Session, release func(), _ error) {
	s = term.access().session
	if s.store.Role != store.Role || s.store.Location != store.Location {
		return nil, nil, fmt.Errorf("the Scheduler's backend is role %q in %s, but its Candidate leads role %q in %s: give it the Elector's backend",
			store.Role, store.Location, s.store.Role, s.store.Location)
	}
	if !s.inUse.CompareAndSwap(false, true) {
		return nil, nil, ErrInUse
	}
	return s, func() { s.inUse.Store(false) }, nil
}

// Hold is [Term.Hold].
func Hold(term Holder) (ctx context.Context, release func(), ok bool) {
	return term.access().session.term.Hold()
}
