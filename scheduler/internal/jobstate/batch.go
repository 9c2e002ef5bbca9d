package jobstate

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/resting"
)

// This file is what the engine and a Store say to each other.

// Batch is what one write commits, all or none.
type Batch struct {
	// Entries has the held ones that have changed, encoded. A nil value stands for one of either kind that was dropped.
	Entries map[string][]byte
	// Resting has no name that Entries has.
	Resting resting.Changes
	// Answers has all that the ledger is to keep, by the IDs of their requests.
	Answers map[string]Answer
	// Consumed names the requests that the write removes from the mailbox, in place of an answer.
	Consumed []string
	// Claimed names the jobs that have a new claim in this write.
	Claimed []string
	// Moving names the jobs that are leaving the role, or arriving in it.
	Moving []string
	// Results has those whose effect on an entry is in this write.
	Results []*Result
}

// Contradicts reports whether the write claims a job that r stops and has not stopped yet, moves a job
// for which r was promised, or answers r otherwise than r's sender has.
func (b *Batch) Contradicts(r Request) bool {
	answer, answered := b.Answers[r.ID]
	switch {
	case !answered && !slices.Contains(b.Consumed, r.ID):
		return r.Stops() && slices.ContainsFunc(b.Claimed, r.mayBeAbout) || r.Promised && slices.ContainsFunc(b.Moving, r.mayBeAbout)
	case answer.Refusal == "":
		return r.Withdrawn
	}
	return r.Promised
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
