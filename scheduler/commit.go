package scheduler

import (
	"math"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// committer stores a loop's state, with one read or write in flight at a time. None
// of its methods blocks, and only the loop calls them.
type committer interface {
	// needsRead reports whether the stored state may not be the one that was last read
	// or written, and changed is signalled when that becomes so.
	needsRead() bool
	changed() <-chan struct{}
	// beginRead starts a read. Its result arrives on done, and must be given to finish.
	beginRead()

	// wantsWrite reports whether the committer has something of its own to write.
	wantsWrite() bool
	// pause is how long the next write is held back, as by the write budget.
	pause() time.Duration
	// lazyWriteTime returns when to write a change that starts no run. last is
	// the time of the last such write.
	lazyWriteTime(now, last time.Time) time.Time
	// limits bounds a write. Its Jobs is how many starts are worth gathering for one.
	limits() jobstate.Limits
	// consumesLetters reports whether a write can remove letters from the mailbox.
	consumesLetters() bool

	// take takes a write's worth of changes from the state, and beginWrite starts
	// that write, with the results that it commits. It ends as a read does.
	take(*jobstate.State)
	beginWrite(results []*jobstate.Result)

	done() <-chan commitResult
	finish(commitResult)
}

type commitResult struct {
	// After a write, err is ledger.ErrStale if someone else's write came first, and
	// nothing was written. After any other error, the write may have landed or not.
	err error
	// outage says that faults held the request up for long enough to miss a tick.
	outage bool
	// state is what a read found.
	state *jobstate.State
	// keepsResults says that later writes store their results, so the history's record need not.
	keepsResults bool
}

// memoryCommitter is for jobs that run on every replica. Their state is only
// the loop's own, so every write succeeds at once.
type memoryCommitter struct {
	results chan commitResult
	wasRead bool
}

func (c *memoryCommitter) needsRead() bool          { return !c.wasRead }
func (c *memoryCommitter) changed() <-chan struct{} { return nil }

func (c *memoryCommitter) beginRead() {
	c.wasRead = true
	c.results <- commitResult{state: jobstate.NewState()}
}

func (c *memoryCommitter) consumesLetters() bool                    { return false }
func (c *memoryCommitter) wantsWrite() bool                         { return false }
func (c *memoryCommitter) pause() time.Duration                     { return 0 }
func (c *memoryCommitter) lazyWriteTime(now, _ time.Time) time.Time { return now }

// limits has few jobs, so that the first runs start while later ones are being planned.
func (c *memoryCommitter) limits() jobstate.Limits {
	return jobstate.Limits{Jobs: 64, Bytes: math.MaxInt, Record: math.MaxInt}
}

func (c *memoryCommitter) take(state *jobstate.State)    { state.DiscardChanges() }
func (c *memoryCommitter) beginWrite([]*jobstate.Result) { c.results <- commitResult{} }
func (c *memoryCommitter) done() <-chan commitResult     { return c.results }
func (c *memoryCommitter) finish(commitResult)           {}
