package history

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/budget"
	"github.com/leadcron/leadcron/internal/jsonext"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

const (
	// writeDelay keeps the write off the path of a handover or a tick.
	writeDelay       = 300 * time.Millisecond
	writeTimeout     = 5 * time.Second
	lastWriteTimeout = time.Second
	// maxUnwritten bounds the failures that wait for a write, and again the other results.
	maxUnwritten = 10_000
)

// news is what waits to be written, oldest first.
type news struct {
	failures, others []jobstate.Result
	terms            []Term
	// outputs is set only during a write. Until then they are in the Recorder's queue.
	outputs []storedOutput
	// dropped is what did not fit.
	dropped Dropped
}

func (n *news) addResult(r *jobstate.Result) {
	list := &n.others
	if isFailure(r.Outcome) {
		list = &n.failures
	}
	if len(*list) == maxUnwritten {
		n.dropped = n.dropped.and(droppedOf(&(*list)[0]))
		*list = (*list)[1:]
	}
	*list = append(*list, *r)
	(*list)[len(*list)-1].Output = "" // the queue of outputs has it, within a bound
}

func (n *news) addTerm(t Term) { n.terms = append(lastOf(n.terms, 2*maxTerms), t) }

// add takes in news that came later.
func (n *news) add(newer news) {
	for _, r := range slices.Concat(newer.failures, newer.others) {
		n.addResult(&r)
	}
	for _, t := range newer.terms {
		n.addTerm(t)
	}
	n.dropped = n.dropped.and(newer.dropped)
}

// Recorder writes the history, lazily and best effort. It is safe for concurrent use.
type Recorder struct {
	record backend.Record[[]byte]
	budget budget.History
	fault  *retry.Fault
	wake   chan struct{}

	// Only Run uses these. known is the record as last written, at version, or nil.
	known   *Stored
	version backend.Version

	mu        sync.Mutex
	unwritten news

	outputs outputQueue
}

// NewRecorder returns a Recorder that stays within its share of a backend's write budget.
func NewRecorder(store *backend.Store, log *slog.Logger) *Recorder {
	return &Recorder{record: store.History, budget: budget.ForHistory(store.WriteBudget), fault: retry.NewFault(log, "write the history"), wake: make(chan struct{}, 1)}
}

// AddResult does not wait for the write.
func (r *Recorder) AddResult(result *jobstate.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unwritten.addResult(result)
	r.signal()
}

// AddTerm adds a term, or replaces the one with its number.
func (r *Recorder) AddTerm(term Term) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unwritten.addTerm(term)
	r.signal()
}

func (r *Recorder) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Run writes until ctx ends, and then once more.
func (r *Recorder) Run(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-r.wake:
		case <-ctx.Done():
		}
		if retry.Sleep(ctx, writeDelay) {
			size := r.flush(ctx, writeTimeout)
			retry.Sleep(ctx, r.periodAfter(size)-writeDelay)
		}
	}
	r.flush(context.WithoutCancel(ctx), lastWriteTimeout)
}

// periodAfter is the time from a write of the given size to the next.
func (r *Recorder) periodAfter(size int) time.Duration {
	return max(budget.HistoryPeriod, time.Duration(size)*time.Second/time.Duration(r.budget.Rate))
}

// flush writes what waits, or keeps it for the next time. It returns the size of the write.
func (r *Recorder) flush(ctx context.Context, timeout time.Duration) (size int) {
	r.mu.Lock()
	n := r.unwritten
	r.unwritten = news{}
	r.mu.Unlock()
	n.outputs = r.outputs.take()
	if len(n.failures)+len(n.others)+len(n.terms)+len(n.outputs) == 0 {
		return 0
	}
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	size, err := r.write(bounded, n)
	if ctx.Err() == nil {
		r.fault.Report(err)
	}
	if err != nil {
		r.outputs.add(n.outputs, r.budget.Size/outputShare)
		n.outputs = nil
		r.mu.Lock()
		defer r.mu.Unlock()
		n.add(r.unwritten)
		r.unwritten = n
		r.signal()
	}
	return size
}

func (r *Recorder) write(ctx context.Context, n news) (size int, _ error) {
	for {
		if err := r.load(ctx); err != nil {
			return 0, err
		}
		next := r.known.merged(n, r.budget.Size)
		data, err := jsonext.Marshal(next, next.rest)
		if err != nil {
			return 0, err
		}
		r.known = nil
		r.version, err = r.record.Swap(ctx, r.version, data)
		if err == nil {
			r.known = next
		}
		if !errors.Is(err, backend.ErrConflict) {
			return len(data), err
		}
	}
}

// load reads the record, unless it is known from the last write.
func (r *Recorder) load(ctx context.Context) error {
	if r.known != nil {
		return nil
	}
	snapshot, err := r.record.Load(ctx)
	if err != nil {
		return err
	}
	r.version = snapshot.Version
	r.known, err = Decode(snapshot)
	return err
}
