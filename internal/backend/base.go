package backend

import (
	"context"
	"errors"
	"time"

	"github.com/leadcron/leadcron/internal/resting"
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

	// Load reads the head and some entries as they were at one instant.
	Load(context.Context, resting.Selection) (Snapshot[[]byte], resting.Found, error)
	// CountWakes returns how many each span has, and its first.
	CountWakes(context.Context, []resting.Span) ([]Backlog, error)

	// AddHistory adds rows without a write of the head.
	AddHistory(ctx context.Context, history []HistoryRow) error
	// History returns the results that match, in falling order of time and then of job.
	History(ctx context.Context, filter HistoryFilter) ([]HistoryRow, error)
	// CountHistory counts the rows, up to limit.
	CountHistory(ctx context.Context, limit int) (int, error)
	// TrimHistory deletes the oldest rows that match. It returns how many, and the time of the newest of them.
	TrimHistory(context.Context, HistoryTrim) (deleted int, newest time.Time, _ error)
	// IndexHistory builds the indexes that a history of an earlier release lacks. That may take hours, and holds up no write.
	IndexHistory(context.Context) error

	// Mailbox has a row for each letter.
	Mailbox() Mailbox
	// LettersFor is Mailbox.Load for a reader. It leaves out the letters of bulk loads, and has all of the
	// given jobs' however many wait. Unless withOthers is set, it may leave out the puts of other jobs.
	LettersFor(ctx context.Context, jobs []string, withOthers bool) ([]Letter, error)
	// Waiting returns those of the IDs whose letters are in the mailbox.
	Waiting(ctx context.Context, ids []string) ([]string, error)
}

// Backlog is the wakes in a span.
type Backlog struct {
	Count int
	// First has no Name if there is none.
	First resting.Wake
}

// RowChanges is what one write does to a role's rows.
type RowChanges struct {
	// Reset first deletes all of the role's entries.
	Reset bool
	// Entries are stored as held ones. A nil value deletes the entry, also if it rests.
	Entries Entries
	Resting resting.Changes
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
	// Jobs has the names of which the job must be one.
	Jobs []string
	// Task is the member "task" of the value.
	Task string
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

// HistoryTrim picks up to Limit rows from From on, and before Before, that have none of the outcomes to Spare.
type HistoryTrim struct {
	From, Before time.Time
	Spare        []string
	Limit        int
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
	// Watch reports the letters as Load would, and then after changes. A letter from an application's own transaction
	// announces itself to nobody. Watch finds it within a moment while expectsPuts reports true, and otherwise within seconds.
	Watch(ctx context.Context, expectsPuts func() bool, seen func([]Letter)) error
}
