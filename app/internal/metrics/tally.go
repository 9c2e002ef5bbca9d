package metrics

import (
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leadcron/leadcron/scheduler"
)

// spareTallies is how many removed jobs may be remembered between scrapes,
// beyond one for each job that is left.
const spareTallies = 100

// tally is what this process has reported of one job.
type tally struct {
	runs  map[scheduler.Outcome]int64
	skips map[string]int64
	// last, lastError and lastSuccess are kept only for a job that runs on every replica.
	last        scheduler.Outcome
	lastError   string
	lastSuccess time.Time
}

// status stands in for the ledger's entry, which a job that runs on every replica lacks.
func (t tally) status(job scheduler.Job) scheduler.JobStatus {
	status := scheduler.JobStatus{Name: job.Name, Disabled: job.Disabled, LastSuccess: t.lastSuccess, Counts: t.runs, Skips: t.skips}
	if t.last != "" {
		status.Last = &scheduler.Result{Outcome: t.last, Error: t.lastError}
	}
	return status
}

// tallies counts results by job, and forgets the jobs that were removed. It is
// safe for concurrent use.
type tallies struct {
	duration *prometheus.HistogramVec

	mu    sync.Mutex
	byJob map[string]*tally
	// current lists the jobs that exist. It is nil until follow is called.
	current func() []scheduler.Job
	// sweepAbove is the size at which removed jobs are forgotten without a scrape.
	sweepAbove int
	// many says that there are over manyJobs. Results are then counted under allJobs, and
	// for their own job only if it runs on every replica and so has no other state.
	many bool
}

func newTallies() *tallies {
	return &tallies{
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "leadcron_run_duration_seconds", Help: "Time taken by each run's last attempt.",
			Buckets: []float64{.1, 1, 10, 60, 300, 1800, 7200},
		}, []string{jobLabel}),
		byJob: map[string]*tally{}, sweepAbove: spareTallies,
	}
}

// follow says where to learn which jobs exist.
func (ts *tallies) follow(current func() []scheduler.Job) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.current = current
}

func (ts *tallies) add(r scheduler.Result) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if len(ts.byJob) > ts.sweepAbove && ts.current != nil {
		ts.sweep(ts.current())
	}
	name := r.Job
	if r.Task != "" {
		name = taskPrefix + r.Task
	}
	if ts.many {
		name = allJobs
	}
	ts.tallyOf(name).add(r)
	if ts.many && r.Term == 0 {
		ts.tallyOf(r.Job).add(r)
	}
	if hasTimes(r) {
		ts.duration.WithLabelValues(name).Observe(r.Duration.Seconds())
	}
}

func (ts *tallies) tallyOf(name string) *tally {
	if ts.byJob[name] == nil {
		ts.byJob[name] = &tally{runs: map[scheduler.Outcome]int64{}, skips: map[string]int64{}}
	}
	return ts.byJob[name]
}

func (t *tally) add(r scheduler.Result) {
	if r.Outcome == scheduler.Skipped {
		t.skips[r.Reason] += r.Count
		return
	}
	t.runs[r.Outcome]++
	if hasTimes(r) && r.Term == 0 {
		t.last, t.lastError = r.Outcome, r.Error
		if r.Outcome == scheduler.Succeeded {
			t.lastSuccess = r.Started.Add(r.Duration)
		}
	}
}

// of returns a copy of a job's tally, which is empty if the job has no result yet.
func (ts *tallies) of(job string) tally {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.byJob[job]
	if t == nil {
		return tally{}
	}
	return tally{runs: maps.Clone(t.runs), skips: maps.Clone(t.skips), last: t.last, lastError: t.lastError, lastSuccess: t.lastSuccess}
}

// keepOnly forgets all jobs but these.
func (ts *tallies) keepOnly(jobs []scheduler.Job) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.sweep(jobs)
}

// total adds up the counts of all jobs. It needs the lock held.
func (ts *tallies) total() *tally {
	sum := &tally{runs: map[scheduler.Outcome]int64{}, skips: map[string]int64{}}
	for _, t := range ts.byJob {
		for outcome, n := range t.runs {
			sum.runs[outcome] += n
		}
		for reason, n := range t.skips {
			sum.skips[reason] += n
		}
	}
	return sum
}

// sweep is keepOnly for a caller that holds the lock.
func (ts *tallies) sweep(jobs []scheduler.Job) {
	if many := len(jobs) > manyJobs; many != ts.many {
		ts.many = many
		ts.duration.Reset()
		if many {
			ts.byJob[allJobs] = ts.total()
		}
	}
	kept := map[string]bool{allJobs: ts.many}
	for _, job := range jobs {
		if job.EveryReplica || !ts.many {
			kept[job.Name] = true
		}
	}
	for name := range ts.byJob {
		if !kept[name] {
			delete(ts.byJob, name)
			ts.duration.DeleteLabelValues(name)
		}
	}
	ts.sweepAbove = 2*len(kept) + spareTallies
}
