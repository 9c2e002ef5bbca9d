package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/leadcron/leadcron/internal/backend"
)

// maxAsks bounds the asks in a head. The leader's next write removes them.
const maxAsks = 8

var errOtherTerm = errors.New("the term that was to be asked is over")

// Ask is a replica's request that the leader give up one of the roles that it leads.
// It is a stored format.
type Ask struct {
	// ID is random, and tells an ask from the same replica's earlier ones.
	ID string `json:"id"`
	// Term is the one that is asked. The ask holds for no other, since an earlier
	// release would carry it along without looking.
	Term uint64 `json:"term"`
	// By is the asker's identity, and Leads the number of roles that it leads.
	By    string `json:"by"`
	Leads int    `json:"leads"`
	// Roles names those that the asker would take.
	Roles []string `json:"roles"`
}

// PostAsk writes an ask into the head, in place of the same replica's last.
func PostAsk(ctx context.Context, store *backend.Store, ask Ask) error {
	err := WriteAsOutsider(ctx, store, func(l *Head) error {
		if l.Term != ask.Term || l.Released {
			return errOtherTerm
		}
		others := slices.DeleteFunc(l.Asks, func(other Ask) bool { return other.By == ask.By || other.Term != ask.Term })
		l.Asks = append(others[max(0, len(others)-maxAsks+1):], ask)
		return nil
	})
	if errors.Is(err, errOtherTerm) {
		return nil
	}
	return err
}

// deliverAsks passes on the asks in a head that someone else has written.
func (s *Session) deliverAsks(found Head) {
	for _, ask := range found.Asks {
		if ask.Term == found.Term && s.term.Asked != nil {
			s.term.Asked(ask)
		}
	}
}
