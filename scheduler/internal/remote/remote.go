// Package remote is what the scheduler and package kubejob know of each other. A remote
// run is a claim whose work goes on outside the process. A leader only follows that
// work, and leaves it to the next leader when its term ends.
package remote

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/runoutput"
)

// Action is a job's remote work.
type Action interface {
	// Attend begins what the Action does for the length of a term, beside its runs.
	// It is called many times in a term, and must not block.
	Attend(*Term)

	// Follow begins an attempt's work unless it exists, and waits for its end. Its error
	// may match one of the errors below; any other is the work's failure. If ctx ends
	// first, it leaves the work as it is, and returns [ErrLeft].
	Follow(ctx context.Context, a *Attempt) error
}

// Targeted is an Action whose work can begin in several places.
type Targeted interface {
	// Target says where new work begins. A claim records it, so that all leaders use the same.
	Target() string
}

// TargetOf returns "" for an Action that is nil or not [Targeted].
func TargetOf(a Action) string {
	if targeted, ok := a.(Targeted); ok {
		return targeted.Target()
	}
	return ""
}

// How an attempt can end, other than by success or failure.
var (
	ErrLeft      = errors.New("the work is left to the next leader")
	ErrTimedOut  = errors.New("it ran out of time")
	ErrCancelled = errors.New("it was cancelled")
	ErrDeleted   = errors.New("it was deleted before it had finished")
)

// Attempt is one attempt of a run.
type Attempt struct {
	Term *Term
	// Task is empty for a job that is not a stored one.
	Job, Task, RunID string
	// ClaimedAt is when the run was first claimed. It tells apart two runs with one ID, as after a rewind.
	ClaimedAt time.Time
	// Number counts from 1.
	Number int
	// Environ describes the run, as NAME=value.
	Environ []string
	// Output takes what the work has printed.
	Output *runoutput.Tail
	// Timeout is 0 for none.
	Timeout time.Duration
	// Cancelled is closed when the work must be ended.
	Cancelled <-chan struct{}

	// Adopted says that an earlier leader may have begun the work, or may yet do so.
	Adopted bool
	// Target is where the work is to begin: what SaveTarget has stored for this attempt, or else the
	// Action's target when the attempt was claimed. It is empty in a claim of the second release.
	Target     string
	SaveTarget func(ctx context.Context, target string) error
	// Place is what SavePlace has stored for this attempt, or empty. SavePlace
	// returns once no later leader will find it empty.
	Place     string
	SavePlace func(ctx context.Context, place string) error

	// SetObstacle makes the run stuck for a reason, or no longer so with "".
	SetObstacle func(reason string)
}

// Term is one leader's time. It is safe for concurrent use.
type Term struct {
	// Context ends when the step-down begins.
	Context context.Context
	Role    string
	Number  uint64
	Log     *slog.Logger

	background sync.WaitGroup

	mu     sync.Mutex
	origin string
	open   map[string]bool
}

// NewTerm returns a Term with no open run.
func NewTerm(ctx context.Context, role string, number uint64, log *slog.Logger) *Term {
	return &Term{Context: ctx, Role: role, Number: number, Log: log.With("term", number), open: map[string]bool{}}
}

// Go runs f, which must return soon after the Context has ended.
func (t *Term) Go(f func()) { t.background.Go(f) }

// Wait waits for all that Go has started.
func (t *Term) Wait() { t.background.Wait() }

// SetOrigin is called before any Action sees the Term.
func (t *Term) SetOrigin(origin string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.origin = origin
}

// Origin names the ledger. It tells this service's work from that of another with the same role.
func (t *Term) Origin() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.origin
}

// Open notes a run that the ledger has a claim for.
func (t *Term) Open(runID string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open[runID] = true
}

// Close notes that a run's final result is in an acknowledged write.
func (t *Term) Close(runID string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.open, runID)
}

// IsRecorded reports whether no leader will look for a run's work again. madeIn is
// the term that began the work. Of later terms' runs this leader knows nothing.
func (t *Term) IsRecorded(runID string, madeIn uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return madeIn <= t.Number && !t.open[runID]
}
