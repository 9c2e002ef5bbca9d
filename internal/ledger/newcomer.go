package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
)

// newFor is how long a replica counts as one that a rollout has just started.
const newFor = 10 * time.Minute

// Newcomer is the replica that joined the election last. In a rollout the
// others are about to be replaced, and it is not. It is a stored format.
type Newcomer struct {
	Incarnation string `json:"incarnation"`
	// Joined is on the replica's own clock.
	Joined time.Time `json:"joined"`
}

// Introduce writes a replica into the head as its [Newcomer]. It writes nothing unless some term is going.
func Introduce(ctx context.Context, store *backend.Store, self Newcomer) error {
	err := WriteAsOutsider(ctx, store, func(l *Head) error {
		if l.Term == 0 || l.Released {
			return errOtherTerm
		}
		l.Newcomer = self
		return nil
	})
	if errors.Is(err, errOtherTerm) {
		return nil
	}
	return err
}

// ReleaseToNewcomer is [Session.Release] for a leader that is going away. It names
// the [Newcomer] as its successor, if that is another replica and has joined lately.
func (s *Session) ReleaseToNewcomer(ctx context.Context) error {
	_, err := s.write(ctx, nil, func(l *Head) error {
		l.Released = true
		if l.Newcomer.Incarnation != l.Incarnation && s.store.Clock.Now().Sub(l.Newcomer.Joined) < newFor {
			l.Successor = l.Newcomer.Incarnation
		}
		return nil
	})
	return err
}
