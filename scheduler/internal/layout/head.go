package layout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/jsonext"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// packAbove is the size from which recent entries are compressed, where writes have a budget.
const packAbove = 2 << 10

// Notes is what the head says beside the entries, in every format.
type Notes struct {
	Writer  WriterNote                 `json:"writer,omitzero"`
	Answers map[string]jobstate.Answer `json:"answers,omitempty"`
}

// WriterNote is what a leader says of itself.
type WriterNote struct {
	// Term is the leader's. The note holds for no other, since the first release
	// would carry it along without looking.
	Term uint64 `json:"term"`
	// HistoryRetention is how long the leader keeps results as rows, or 0 if it stores none.
	HistoryRetention time.Duration `json:"historyRetentionNanos,omitempty"`
}

// WriterIn returns the note that the given term has written, if any.
func (n Notes) WriterIn(term uint64) WriterNote {
	if n.Writer.Term != term {
		return WriterNote{}
	}
	return n.Writer
}

// head is the body of a ledger's head.
type head struct {
	Notes
	// Shards and Rows describe the base. At most one of them is set.
	Shards []stamp `json:"shards,omitempty"`
	Rows   *rowSum `json:"rows,omitempty"`
	// Recent and Packed are two ways to store entries.
	Recent map[string]json.RawMessage `json:"recent,omitempty"`
	Packed []byte                     `json:"packed,omitempty"`

	// entries has a nil value for an entry that was dropped.
	entries backend.Entries
	// entryBytes is the size of entries, for a Writer that has let go of them.
	entryBytes int
}

// ReadNotes returns a ledger's notes. Its errors match [ledger.ErrUnreadable].
func ReadNotes(l ledger.Ledger) (Notes, error) {
	var notes Notes
	if len(l.Body) == 0 {
		return notes, nil
	}
	return notes, unreadable(json.Unmarshal(l.Body, &notes))
}

func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ledger.ErrUnreadable, err)
}

// decodeHead reads the body of any format. Format 2 differs from 3 only in that it always has a base.
func decodeHead(l ledger.Ledger) (*head, error) {
	switch {
	case len(l.Body) == 0 && !l.HasBase:
		return &head{entries: backend.Entries{}}, nil
	case l.Format == 1:
		return decodeFormat1(l.Body)
	}
	h := &head{}
	err := json.Unmarshal(l.Body, h)
	switch {
	case err != nil:
		return nil, err
	case l.HasBase != h.hasBase(), h.Shards != nil && len(h.Shards) != backend.ShardCount:
		return nil, fmt.Errorf("its head names neither rows nor %d shards, or denies that it has a base", backend.ShardCount)
	case h.Packed != nil:
		h.entries, err = unpack(h.Packed)
	default:
		h.entries = withTombstones(h.Recent)
	}
	h.Recent, h.Packed = nil, nil
	return h, err
}

// decodeFormat1 takes every member that is neither the jobs nor a note for a part of the role's entry.
func decodeFormat1(body []byte) (*head, error) {
	var stored struct {
		Notes
		Jobs map[string]json.RawMessage `json:"jobs"`
	}
	var role map[string]json.RawMessage
	err := cmp.Or(json.Unmarshal(body, &stored), json.Unmarshal(body, &role))
	if err != nil {
		return nil, err
	}
	delete(role, "writer")
	delete(role, "answers")
	delete(role, "jobs")
	h := &head{Notes: stored.Notes, entries: make(backend.Entries, len(stored.Jobs)+1)}
	for name, entry := range stored.Jobs {
		if name == jobstate.RoleEntry {
			return nil, fmt.Errorf("a job has no name: %.80s", entry)
		}
		h.entries[name] = entry
	}
	if len(role) > 0 {
		h.entries[jobstate.RoleEntry], err = json.Marshal(role)
	}
	return h, err
}

// encode returns the body. compress says that bytes matter more than the time to compress them.
func (h *head) encode(compress bool) ([]byte, error) {
	stored := *h
	var recent []byte
	if len(h.entries) > 0 {
		recent = encodeEntries(h.entries)
	}
	if compress && len(recent) > packAbove {
		stored.Packed, recent = pack(recent), nil
	}
	data, err := json.Marshal(&stored)
	if err != nil {
		return nil, err
	}
	return jsonext.Append(data, jsonext.Member{Key: `"recent":`, Value: recent}), nil
}

func (h *head) hasBase() bool { return h.Shards != nil || h.Rows != nil }
