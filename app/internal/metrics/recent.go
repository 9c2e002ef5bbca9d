package metrics

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/dropping"
	"github.com/leadcron/leadcron/scheduler"
)

const (
	// Failed writes of the ledger belong together if they are less than writeFaultGap apart, as in the
	// alert LeadcronLedgerUnwritable. They are no bad moment once they span writeFaultSpan.
	writeFaultGap  = 3 * time.Minute
	writeFaultSpan = 30 * time.Second
	// recentResults is how many results are kept of a job, as in the history.
	recentResults = 100
)

// Recent remembers what an alert would work out from the rise of a counter, so that the
// status can say it without Prometheus. It is safe for concurrent use.
type Recent struct {
	mu sync.Mutex
	// writeFault is the latest of the failed writes from firstFault to lastFault.
	writeFault            error
	firstFault, lastFault time.Time
	// results has those of the jobs that run on every replica, oldest first. swept is when
	// the jobs that have had none for long were last forgotten.
	results map[string][]dropping.Result
	swept   time.Time
}

func (r *Recent) noteWriteFault(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if now.Sub(r.lastFault) > writeFaultGap {
		r.firstFault = now
	}
	r.writeFault, r.lastFault = err, now
}

// WriteFault returns the latest error if writes of the ledger or its base keep failing, and otherwise nil.
func (r *Recent) WriteFault() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.lastFault) > writeFaultGap || r.lastFault.Sub(r.firstFault) < writeFaultSpan {
		return nil
	}
	return r.writeFault
}

func (r *Recent) noteResult(result scheduler.Result) {
	if result.Term != 0 { // it is in the history
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.results == nil {
		r.results = map[string][]dropping.Result{}
	}
	kept := append(r.results[result.Job], dropping.Result{
		Outcome: string(result.Outcome), Reason: result.Reason, Count: result.Count, Tick: result.Tick, LastTick: result.LastTick, Started: result.Started,
	})
	r.results[result.Job] = kept[max(0, len(kept)-recentResults):]
	if time.Since(r.swept) > time.Hour {
		r.swept = time.Now()
		maps.DeleteFunc(r.results, func(_ string, results []dropping.Result) bool {
			return time.Since(results[len(results)-1].Tick) > dropping.Window
		})
	}
}

// ResultsOf returns the last results of a job that runs on every replica.
func (r *Recent) ResultsOf(job string) []dropping.Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.results[job])
}
