package history

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/budget"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

const (
	// writeDelay keeps the write off the path of a handover or a tick.
	writeDelay       = 300 * time.Millisecond
	writeTimeout     = 5 * time.Second
	lastWriteTimeout = time.Second
	// maxUnwritten bounds the failures that wait for a write, and again the other results.
	maxUnwritten = 10_000
)

// News is what waits to be written, oldest first.
type News struct {
	failures, others []jobstate.Result
	terms            []jobtype.TermSpan
	// outputs is set only during a write. Until then they are in the Recorder's queue.
	outputs []storedOutput
	// dropped is what did not fit.
	dropped Dropped
}

// Results returns the results, without their output.
func (n *News) Results() []jobstate.Result { return slices.Concat(n.others, n.failures) }

// LatestOutputs returns the output of each job's run that has ended last.
func (n *News) LatestOutputs() map[string]Output {
	latest := map[string]Output{}
	for _, o := range n.outputs {
		job := jobstate.JobOfRunID(o.Value.ID)
		if !o.Value.Ended.Before(latest[job].Ended) {
			latest[job] = o.Value
		}
	}
	return latest
}

// KeepOnlyTerms drops the results and outputs.
func (n *News) KeepOnlyTerms() { *n = News{terms: n.terms} }

// IsEmpty reports whether there is nothing to write.
func (n *News) IsEmpty() bool { return len(n.failures)+len(n.others)+len(n.terms)+len(n.outputs) == 0 }

func (n *News) addResult(r *jobstate.Result) {
	list := &n.others
	if r.Outcome.IsFailure() {
		list = &n.failures
	}
	if len(*list) == maxUnwritten {
		n.dropped = n.dropped.and(droppedOf(&(*list)[0]))
		*list = (*list)[1:]
	}
	*list = append(*list, *r)
	(*list)[len(*list)-1].Output = "" // the queue of outputs has it, within a bound
}

func (n *News) addTerm(t jobtype.TermSpan) { n.terms = append(lastOf(n.terms, 2*maxTerms), t) }

// add takes in news that came later.
func (n *News) add(newer News) {
	for _, r := range newer.Results() {
		n.addResult(&r)
	}
	for _, t := range newer.terms {
		n.addTerm(t)
	}
	n.dropped = n.dropped.and(newer.dropped)
}

// WriteFunc stores news, and returns the size of the write. After an error it
// gets the same news again, but for what it has taken out.
type WriteFunc func(context.Context, *News) (size int, _ error)

// Recorder writes the history, lazily and best effort. It is safe for concurrent use.
type Recorder struct {
	write  WriteFunc
	budget budget.History
	fault  *retry.Fault
	wake   chan struct{}

	mu        sync.Mutex
	unwritten News

	outputs outputQueue
}

// NewRecorder returns a Recorder that stays within its share of a backend's write budget.
func NewRecorder(write WriteFunc, writeBudget int, log *slog.Logger) *Recorder {
	return &Recorder{write: write, budget: budget.ForHistory(writeBudget), fault: retry.NewFault(log, "write the history"), wake: make(chan struct{}, 1)}
}

// AddResult does not wait for the write.
func (r *Recorder) AddResult(result *jobstate.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unwritten.addResult(result)
	r.signal()
}

// AddTerm adds a term, or replaces the one with its number.
func (r *Recorder) AddTerm(term jobtype.TermSpan) {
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
	r.unwritten = News{}
	r.mu.Unlock()
	n.outputs = r.outputs.take()
	if n.IsEmpty() {
		return 0
	}
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	size, err := r.write(bounded, &n)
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
