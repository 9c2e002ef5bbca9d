package layout

import (
	"context"
	"log/slog"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/budget"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

const (
	// smallLedgerBytes is the most that a small ledger holds, however few its jobs.
	smallLedgerBytes = 256 << 10
	// storedPercent is the part of a ledger that stored jobs may take.
	storedPercent = 70
)

// Config sets up a [Writer].
type Config struct {
	Store   *backend.Store
	Session *ledger.Session
	// HeadPacer is paid for each write, and BasePacer holds back the copies.
	HeadPacer, BasePacer *budget.Pacer
	// OnNews is called when [Writer.Status] may have changed by itself. It must not block.
	OnNews func()
	Log    *slog.Logger
}

// Writer stores one term's changes. Read and Write block, and must be called one at a time.
type Writer interface {
	// Read reads the whole ledger. It rides out faults, until the leader has to step down.
	Read(context.Context) (*jobstate.State, ledger.Effort, error)
	// Write commits a change, in the current format. Its errors are those of [ledger.Session.Write].
	Write(Change) (ledger.Effort, error)
	// Status describes the ledger as it was last read or written. It returns at once.
	Status() Status
	// Run does the work that goes on beside Read and Write, until ctx ends.
	Run(context.Context)
}

// NewWriter returns a Writer that has read nothing yet.
func NewWriter(c Config) Writer {
	if c.Store.Rows != nil {
		return &rowWriter{Config: c}
	}
	return &shardWriter{Config: c, work: make(chan struct{}, 1)}
}

// Status is what the loop must know to plan a write.
type Status struct {
	// Stale says that someone else has changed the ledger since the last Read or Write.
	Stale  bool
	Limits jobstate.Limits
	// IsLarge says that the ledger has outgrown what is small.
	IsLarge bool
	// Crowded says that the head must not grow until copies have made room in it.
	Crowded bool
	// WantsWrite says that a write would be of use even with no change.
	WantsWrite bool
	// KeepsHistory says that a write stores [Change.History], and can take [Change.Consumed].
	KeepsHistory bool
	// Writer is the note that the head has for this term.
	Writer WriterNote
}

// Change is what one write commits.
type Change struct {
	// Entries has a nil value for an entry that is dropped.
	Entries backend.Entries
	Notes   Notes
	// History is stored if [Status.KeepsHistory] says so.
	History []backend.HistoryRow
	// Consumed names the letters that the write removes from the mailbox.
	Consumed []string
	// Recheck is that of the [ledger.Update].
	Recheck func(context.Context) error
}

// limitsOf returns the limits of a ledger whose entries may take maxBytes.
func limitsOf(store *backend.Store, maxBytes int) jobstate.Limits {
	return jobstate.Limits{
		Jobs: backend.MaxJobsInHead(store.MaxBytes), Bytes: maxBytes, Record: store.MaxBytes,
		StoredJobs: store.MaxJobs, StoredBytes: maxBytes / 100 * storedPercent,
	}
}

func countJobs(entries backend.Entries) int {
	if _, hasRole := entries[jobstate.RoleEntry]; hasRole {
		return len(entries) - 1
	}
	return len(entries)
}
