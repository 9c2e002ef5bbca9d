package layout

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/jsonext"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// AmendLimits returns what a writer that is not the leader may store. It may have read
// only some jobs, so it goes by the leader's word, and by the size of the head.
func (c *Contents) AmendLimits(store *backend.Store) jobstate.Limits {
	if c.State.Full || len(c.Ledger.Body) > store.MaxBytes/3 {
		return jobstate.Limits{}
	}
	return jobstate.Limits{StoredJobs: math.MaxInt32, StoredBytes: math.MaxInt32}
}

// Amend returns the head's body with the changes that were made to the State. It is
// for a writer that is not the leader, and so leaves the base alone.
func (c *Contents) Amend(store *backend.Store) ([]byte, error) {
	changes, err := c.State.TakeChanges(jobstate.Limits{Jobs: math.MaxInt32, Bytes: math.MaxInt, Record: math.MaxInt})
	if err != nil {
		return nil, err
	}
	next := *c.head
	next.Answers = c.State.Answers
	next.entries = maps.Clone(c.head.entries)
	maps.Copy(next.entries, changes)
	body, err := next.encode(store.WriteBudget > 0 && next.hasBase())
	if c.Ledger.Format == 1 {
		body, err = next.encodeFormat1()
	}
	if err == nil && len(body) > store.MaxBytes-envelopeBytes {
		return nil, fmt.Errorf("the ledger's head is full, at %d bytes, until a leader has moved entries out of it", len(body))
	}
	return body, err
}

func (h *head) encodeFormat1() ([]byte, error) {
	notes, err := json.Marshal(h.Notes)
	if err != nil {
		return nil, err
	}
	role := h.entries[jobstate.RoleEntry]
	if role == nil {
		role = []byte("{}")
	}
	jobs := maps.Clone(h.entries)
	maps.DeleteFunc(jobs, func(name string, entry []byte) bool { return name == jobstate.RoleEntry || entry == nil })
	return jsonext.Append(bytes.TrimSpace(role),
		jsonext.Member{Value: notes[1 : len(notes)-1]}, // the notes' members, without their braces
		jsonext.Member{Key: `"jobs":`, Value: encodeEntries(jobs)},
	), nil
}
