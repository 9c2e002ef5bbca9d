// Package ledger reads and writes the head of a role's ledger: the term that may
// write it, around a body that belongs to the scheduler.
package ledger

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/jsonext"
)

// Format is the one in which a ledger is written. The head keeps an earlier
// format until the scheduler replaces its body.
const Format = 3

// ErrUnreadable says that a ledger is damaged or of a newer format.
var ErrUnreadable = errors.New("the ledger is unreadable, so it is left as it is and no leader-only job runs")

// Head is the stored record. The zero value stands for a missing one.
type Head struct {
	Format int `json:"format"`
	// HasBase says that the body names shards or rows, which hold the entries that it lacks.
	HasBase bool `json:"base,omitempty"`

	// Term, Leader and Incarnation say who may claim ticks.
	Term        uint64    `json:"term"`
	Leader      string    `json:"leader"`
	Incarnation string    `json:"incarnation"`
	Since       time.Time `json:"since"`
	// Lease is how long the term may outlast its last renewal of the lock.
	Lease time.Duration `json:"leaseNanos"`
	// Sequence counts the term's own writes. Other writers leave it alone, so
	// the leader can tell whether an unsure write has landed.
	Sequence uint64 `json:"sequence"`
	// Released says that the term is over and its work has stopped.
	Released bool `json:"released,omitempty"`
	// Yield asks the term to end.
	Yield bool `json:"yield,omitempty"`
	// Asks are from replicas that lead fewer roles than the leader.
	Asks []Ask `json:"asks,omitempty"`
	// Newcomer outlasts the term. Successor is the incarnation that should lead after a released one, or empty.
	Newcomer  Newcomer `json:"newcomer,omitzero"`
	Successor string   `json:"successor,omitempty"`

	// ForeignUntil is when an elector of another implementation was last known to lead.
	ForeignUntil time.Time `json:"foreignUntil,omitzero"`
	// OutsideWrites holds the IDs of the latest writes by anyone but the leader.
	OutsideWrites []string `json:"requests,omitempty"`

	// Body is a JSON object, or empty.
	Body json.RawMessage `json:"body,omitempty"`
}

// Decode reads a snapshot. Its errors match [ErrUnreadable].
func Decode(s backend.Snapshot[[]byte]) (Head, error) {
	var l Head
	if s.Version == backend.Missing {
		return l, nil
	}
	// A field of another type does not keep the format from being read.
	err := json.Unmarshal(s.Value, &l)
	switch {
	case l.Format > Format:
		return Head{}, fmt.Errorf("%w: a later release wrote it in format %d, and this one knows %d", ErrUnreadable, l.Format, Format)
	case err != nil:
		return Head{}, fmt.Errorf("%w: %w", ErrUnreadable, err)
	case l.Format < 1 || l.Term < 1:
		return Head{}, fmt.Errorf("%w: it names no format or no term", ErrUnreadable)
	case l.Format < Format:
		l.HasBase = l.Format == 2
	}
	return l, nil
}

// Encode returns the record's bytes.
func (l Head) Encode() ([]byte, error) {
	body := l.Body
	l.Format, l.Body = cmp.Or(l.Format, Format), nil
	head, err := json.Marshal(&l)
	if err != nil {
		return nil, err
	}
	return jsonext.Append(head, jsonext.Member{Key: "\n\"body\":", Value: body}), nil
}

func (l Head) sameTerm(o Head) bool { return l.Term == o.Term && l.Incarnation == o.Incarnation }
