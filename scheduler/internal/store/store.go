// Package store is how the scheduler keeps a role's entries, requests and results in a backend.
// Nothing above it knows which of the two kinds of [Store] it has.
//
//	open       picks the kind for a backend
//	records    head, shards, mailbox and history as records, within a write budget
//	rows       a row for each entry, request and result, written together with the head
//	store      the interface, and the [Session] of a term
//	mailbox    both sides of a request
//	history    queries, lazy writes, and the record that has the terms
//	head       the body of the ledger's head, and the entries' encoding
//
// Each package imports only those below it. The tests of this package are the conformance suite.
package store

import (
	"context"
	"log/slog"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
	"github.com/leadcron/leadcron/scheduler/internal/store/history"
	"github.com/leadcron/leadcron/scheduler/internal/store/mailbox"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// Store is one role's entries, requests and results. It is safe for concurrent use, and making one does no I/O.
// If the head is damaged or the ledger is of a later format, errors match [ledger.ErrUnreadable]. After
// other damage, a read of all entries returns what is left, with a [jobstate.State.Damage].
type Store interface {
	// Committed reads the entries of some jobs, or all held ones if jobs is nil, as leaders have written them.
	// Unless [jobstate.State.HasWindow] then says otherwise, the held entries are all that there are.
	Committed(ctx context.Context, jobs []string) (*head.Contents, error)
	// Get is Committed, with the requests that wait laid over the entries.
	Get(ctx context.Context, jobs []string) (mailbox.View, error)
	// GetPage is Get for the held entries and a page of the resting ones.
	GetPage(context.Context, resting.Page) (mailbox.View, error)
	// CountWakes is that of [backend.Rows]. It is only for spans that a State has given.
	CountWakes(context.Context, []resting.Span) ([]backend.Backlog, error)
	// Limits returns those of the ledger at its largest.
	Limits() jobstate.Limits

	// Send posts a request and returns its answer, once the request holds. If ctx ends or
	// the backend fails after the request has left, the error matches [ledger.ErrUnsure].
	Send(context.Context, jobstate.Request) (jobstate.Answer, error)
	// SendPuts is Send for many puts, which apply in order. It calls answered for each, in order and from
	// one goroutine. After an error, those that have no answer may have been stored or not.
	SendPuts(ctx context.Context, puts []jobstate.Request, answered func(i int, _ jobstate.Answer)) error

	// Results reads the terms, and results among which are those of the query's page.
	Results(context.Context, history.Query) (history.Past, error)
	// IsRecorded reports whether the history has been written up to a result that the ledger has.
	IsRecorded(context.Context, *jobstate.Result) (bool, error)
	// Output looks for what a run has printed. started is zero if it is not known.
	Output(ctx context.Context, runID string, started time.Time) (history.OutputSearch, error)

	// NewLeader returns the side of the Store that writes.
	NewLeader(LeaderConfig) Leader
}

// LeaderConfig sets up a [Leader].
type LeaderConfig struct {
	// Retention is how long results are kept, where the history is bounded by age.
	Retention time.Duration
	// HistoryRows is how many it keeps there.
	HistoryRows int
	// HasTasks reports whether this process has any. Applications then put jobs in their own transactions.
	HasTasks func() bool
	// OnNews is called when a Session's Status or Requests may have changed by themselves. It must not block.
	OnNews func()
	Log    *slog.Logger
}

// Leader is what one process writes to a Store, over all its terms. It is safe for concurrent use.
type Leader interface {
	// Begin returns the Session of a term. The last one must be closed.
	Begin(*ledger.Session) *Session

	// These do not block. AddResult is called for every result, also for one that a Commit takes.
	AddResult(*jobstate.Result)
	AddOutput(*jobstate.Result)
	AddTerm(jobtype.TermSpan)
	// Run writes what they were given, until ctx ends and then once more.
	Run(context.Context)
}
