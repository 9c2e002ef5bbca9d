// Package head encodes the body of a ledger's head, and the entries. The head is the only commit
// point: an entry has changed once a write of the head says so.
//
// Only the current format is written, and earlier ones are read as they are. An error
// in decoding a body matches [ledger.ErrUnreadable].
package head

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/jsonext"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// packAbove is the size from which a body's entries are worth compressing.
const packAbove = 2 << 10

// ErrOtherBase is for a head that names shards on a backend with rows, or the reverse.
var ErrOtherBase = Unreadable(errors.New("its head was copied from another kind of backend, without its base"))

// Unreadable returns an error that matches [ledger.ErrUnreadable], or nil if err is.
func Unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ledger.ErrUnreadable, err)
}

// Notes is what a body says beside the entries, in every format.
type Notes struct {
	Writer  WriterNote                 `json:"writer,omitzero"`
	Answers map[string]jobstate.Answer `json:"answers,omitempty"`
}

// WriterNote is what the latest leader that stores results as rows has said of itself.
type WriterNote struct {
	HistoryRetention time.Duration `json:"historyRetentionNanos,omitempty"`
	// These say up to when results have made room for newer ones.
	SuccessesDropped time.Time `json:"successesDropped,omitzero"`
	FailuresDropped  time.Time `json:"failuresDropped,omitzero"`
}

// ReadNotes returns a ledger's notes, without decoding its entries.
func ReadNotes(l ledger.Head) (Notes, error) {
	var notes Notes
	if len(l.Body) == 0 {
		return notes, nil
	}
	return notes, Unreadable(json.Unmarshal(l.Body, &notes))
}

// Stamp names a write of the head: its term, and its sequence in that term.
type Stamp [2]uint64

// StampOf names a leader's latest write of l.
func StampOf(l ledger.Head) Stamp { return Stamp{l.Term, l.Sequence} }

// Before reports whether s names an earlier write than other.
func (s Stamp) Before(other Stamp) bool { return slices.Compare(s[:], other[:]) < 0 }

// RowSum is what a body says of the rows of held entries. Their tallies say as much of the resting ones.
type RowSum struct {
	Count int `json:"count"`
	// Sum adds up the checksums of all rows.
	Sum uint32 `json:"sum"`
	// Damaged counts the rows that the leader could not decode, and has left as they are.
	Damaged int `json:"damaged,omitempty"`
}

// Body is that of a ledger's head.
type Body struct {
	Notes
	// Shards and Rows describe the base. At most one of them is set.
	Shards []Stamp `json:"shards,omitempty"`
	Rows   *RowSum `json:"rows,omitempty"`
	// Entries override those of the base. A nil value stands for one that was dropped.
	Entries backend.Entries `json:"-"`
}

// storedBody has the entries in one of two ways.
type storedBody struct {
	Body
	Recent map[string]json.RawMessage `json:"recent,omitempty"`
	Packed []byte                     `json:"packed,omitempty"`
}

// HasBase reports whether the body names shards or rows.
func (b *Body) HasBase() bool { return b.Shards != nil || b.Rows != nil }

// Encode returns the body in the current format. compress says that bytes matter more than the time to compress them.
func (b *Body) Encode(compress bool) ([]byte, error) {
	stored := storedBody{Body: *b}
	var recent []byte
	switch {
	case compress && SizeOf(b.Entries) > packAbove:
		stored.Packed = Pack(b.Entries)
	case len(b.Entries) > 0:
		recent = encodeEntries(b.Entries)
	}
	data, err := json.Marshal(&stored)
	if err != nil {
		return nil, err
	}
	return jsonext.Append(data, jsonext.Member{Key: `"recent":`, Value: recent}), nil
}

// Decode reads the body of any format. Format 2 differs from 3 only in that it always has a base.
func Decode(l ledger.Head) (*Body, error) {
	switch {
	case len(l.Body) == 0 && !l.HasBase:
		return &Body{}, nil
	case l.Format == 1:
		body, err := decodeFormat1(l.Body)
		return body, Unreadable(err)
	}
	var stored storedBody
	err := json.Unmarshal(l.Body, &stored)
	body := stored.Body
	switch {
	case err != nil:
	case l.HasBase != body.HasBase(), body.Shards != nil && len(body.Shards) != backend.ShardCount:
		err = fmt.Errorf("its head names neither rows nor %d shards, or denies that it has a base", backend.ShardCount)
	case stored.Packed != nil:
		body.Entries, err = Unpack(stored.Packed)
	default:
		body.Entries = withTombstones(stored.Recent)
	}
	return &body, Unreadable(err)
}

// decodeFormat1 takes every member that is neither the jobs nor a note for a part of the role's entry.
func decodeFormat1(data []byte) (*Body, error) {
	var stored struct {
		Notes
		Jobs map[string]json.RawMessage `json:"jobs"`
	}
	var role map[string]json.RawMessage
	err := cmp.Or(json.Unmarshal(data, &stored), json.Unmarshal(data, &role))
	if err != nil {
		return nil, err
	}
	delete(role, "writer")
	delete(role, "answers")
	delete(role, "jobs")
	body := &Body{Notes: stored.Notes, Entries: make(backend.Entries, len(stored.Jobs)+1)}
	for name, entry := range stored.Jobs {
		if name == jobstate.RoleEntry {
			return nil, fmt.Errorf("a job has no name: %.80s", entry)
		}
		body.Entries[name] = entry
	}
	if len(role) > 0 {
		body.Entries[jobstate.RoleEntry], err = json.Marshal(role)
	}
	return body, err
}
