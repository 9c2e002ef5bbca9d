// Package ledger reads and writes the head of a role's ledger: the term that may
// write it, around a body that belongs to the scheduler.
package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/jsonext"
)

// The formats of a ledger. Only the scheduler changes a ledger's format.
const (
	// FormatHeadOnly has every entry in the body. The first release knows no other.
	FormatHeadOnly = 1
	// FormatWithBase has only recent entries in the body, and the rest in a base.
	FormatWithBase = 2
)

// ErrUnreadable says that a ledger is damaged or of a newer format.
var ErrUnreadable = errors.New("the ledger is unreadable, so it is left as it is and no leader-only job runs")

// Ledger is the stored record. The zero value stands for a missing one.
type Ledger struct {
	Format int `json:"format"`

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

	// ForeignUntil is when an elector of another implementation was last known to lead.
	ForeignUntil time.Time `json:"foreignUntil,omitzero"`
	// Requests holds the IDs of the latest writes by anyone but the leader.
	Requests []string `json:"requests,omitempty"`

	// Body is a JSON object, or empty.
	Body json.RawMessage `json:"body,omitempty"`

	rest jsonext.Fields
}

// Decode reads a snapshot. Its errors match [ErrUnreadable].
func Decode(s backend.Snapshot[[]byte]) (Ledger, error) {
	var l Ledger
	if s.Version == backend.Missing {
		return l, nil
	}
	var err error
	// A field of another type does not keep the format from being read.
	l.rest, err = jsonext.Unmarshal(s.Value, &l)
	switch {
	case l.Format > FormatWithBase:
		return Ledger{}, fmt.Errorf("%w: a later release wrote it in format %d, and this one knows %d", ErrUnreadable, l.Format, FormatWithBase)
	case err != nil:
		return Ledger{}, fmt.Errorf("%w: %w", ErrUnreadable, err)
	case l.Format < 1 || l.Term < 1:
		return Ledger{}, fmt.Errorf("%w: it names no format or no term", ErrUnreadable)
	}
	return l, nil
}

// Encode returns the record's bytes.
func (l Ledger) Encode() ([]byte, error) {
	body := l.Body
	l.Format, l.Body = max(l.Format, FormatHeadOnly), nil
	head, err := jsonext.Marshal(&l, l.rest)
	if err != nil {
		return nil, err
	}
	return jsonext.Append(head, jsonext.Member{Key: "\n\"body\":", Value: body}), nil
}

func (l Ledger) sameTerm(o Ledger) bool { return l.Term == o.Term && l.Incarnation == o.Incarnation }
