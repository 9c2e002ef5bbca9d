package jobstate

import (
	"maps"
	"time"
)

// This file is what the engine and a Store say to each other.

// Batch is what one write commits, all or none.
type Batch struct {
	// Entries has those that have changed, encoded. A nil value stands for one that was dropped.
	Entries map[string][]byte
	// Answers has all that the ledger is to keep, by the IDs of their requests.
	Answers map[string]Answer
	// Consumed names the requests that the write removes from the mailbox, in place of an answer.
	Consumed []string
	// Results has those whose effect on an entry is in this write.
	Results []*Result
}

// TakeBatch takes a write's worth of changes, as [State.TakeChanges] does. The caller adds the Results.
func (s *State) TakeBatch(limits Limits) (Batch, error) {
	entries, err := s.TakeChanges(limits)
	batch := Batch{Entries: entries, Answers: maps.Clone(s.Answers), Consumed: s.consumed}
	s.consumed = nil
	return batch, err
}

// StoreStatus is what the engine must know of a Store to plan a write.
type StoreStatus struct {
	// MustRead says that the ledger may not be as it was last read or written.
	MustRead bool
	// WantsWrite says that the Store has something of its own to write.
	WantsWrite bool
	// ConsumesRequests says that a Batch may have Consumed.
	ConsumesRequests bool
	// Delay is how long the next write is held back, as by the write budget.
	Delay  time.Duration
	Limits Limits
}
