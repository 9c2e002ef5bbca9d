package backend

import (
	"context"
	"errors"
	"time"
)

// This file is what a Store offers beside the ledger's head: a base for the entries
// that have not changed lately, and a mailbox for operators' requests.

// ErrFull says that nothing was posted, because too many letters are waiting.
var ErrFull = errors.New("the mailbox is full")

// MaxLetters bounds a mailbox for puts and deletes. Urgent letters have as much room again,
// however many puts wait. Posts that meet may go a little beyond that.
const MaxLetters = 1000

// ShardCount is the number of a Store's Shards. It is part of the stored format.
const ShardCount = 16

// Entries holds JSON values by name.
type Entries = map[string][]byte

// Rows is a base with a row for each entry, in a store that can write rows and
// the ledger's head in one transaction. Its methods are like those of a [Record].
// Each is [Denied] if a table may not be used. A missing table reads as empty.
type Rows interface {
	// Prepare makes the tables that are missing, and checks the rights on them.
	Prepare(ctx context.Context) error

	// Swap is Store.Ledger.Swap, and makes the changes in the same transaction.
	Swap(ctx context.Context, old Version, head []byte, changes *RowChanges) (Version, error)

	// Load reads the head and the entries as they were at one instant. If only is
	// not nil, it reads just the entries with those names.
	Load(ctx context.Context, only []string) (Snapshot[[]byte], Entries, error)
	// FirstNames returns the names of up to limit entries, which are the first in the order of their bytes.
	FirstNames(ctx context.Context, limit int) ([]string, error)

	// AddHistory adds rows without a write of the head.
	AddHistory(ctx context.Context, history []HistoryRow) error
	// History returns the results that match, in falling order of time and then of job.
	History(ctx context.Context, filter HistoryFilter) ([]HistoryRow, error)
	// ExpireHistory deletes up to limit results that are older than before, and returns how many.
	ExpireHistory(ctx context.Context, before time.Time, limit int) (deleted int, _ error)

	// Mailbox has a row for each letter.
	Mailbox() Mailbox
	// Waiting returns those of the IDs whose letters are in the mailbox.
	Waiting(ctx context.Context, ids []string) ([]string, error)
}

// RowChanges is what one write does to a role's rows.
type RowChanges struct {
	// Reset first deletes all of the role's entries.
	Reset bool
	// Entries are stored. A nil value deletes the entry.
	Entries Entries
	// History is added.
	History []HistoryRow
	// Consumed names the letters to remove from the mailbox.
	Consumed []string
}

// OutputRow is the Outcome of a HistoryRow that holds what a run printed, and no result. AddHistory
// deletes the older ones with the same Job, and History returns them only to a filter with this Outcome.
const OutputRow = "output"

// HistoryRow is one result.
type HistoryRow struct {
	// At orders the results, and is their age. The store keeps its microseconds.
	At      time.Time
	Job     string
	Outcome string
	// Value is a JSON object.
	Value []byte
}

// HistoryFilter picks results. A field that is zero picks all.
type HistoryFilter struct {
	Job, Outcome string
	// Jobs has the names of which the job must be one. Containing is a text that the value must have.
	Jobs       []string
	Containing string
	// Since and Until bound HistoryRow.At. Both are included.
	Since, Until time.Time
	// UntilJob leaves out the results at Until itself whose job's name is greater.
	UntilJob string
	// Limit is the most results to return.
	Limit int
	// WithOutput asks for whole values. Otherwise a store may cut off the member
	// "output" and all after it, which can be much larger than the rest.
	WithOutput bool
}

// Letter is an operator's request on its way to the leader.
type Letter struct {
	ID string
	// Value is a JSON object. It begins with the members "kind" and, if it has one, "job".
	Value []byte
	// Urgent lets a post use the room beyond [MaxLetters]. It is the same for all letters of a post, and is not stored.
	Urgent bool
}

// Mailbox holds letters in the order in which they were posted. Its methods are
// like those of a [Record].
type Mailbox interface {
	// Post adds letters, once. After an error other than [Denied] and
	// [ErrFull] they may have been added, or may yet be.
	Post(ctx context.Context, letters []Letter) error
	// Load reads the letters, never from a cache. After the first [MaxLetters], it may leave out
	// the puts of jobs that no other kind of letter is about.
	Load(ctx context.Context) ([]Letter, error)
	// Remove takes letters out. Once it has returned nil, they are gone for good.
	Remove(ctx context.Context, ids []string) error
	// Watch reports the letters as Load would, and then after changes.
	Watch(ctx context.Context, seen func([]Letter)) error
}
