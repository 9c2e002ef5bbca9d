// Package metrics describes a replica and its role to Prometheus.
//
// A job's label is job_name, since Prometheus uses job for the scrape target.
package metrics

import (
	"errors"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
)

const jobLabel = "job_name"

// Counters counts what happens in this process. It is safe for concurrent use.
type Counters struct {
	grants, renewalErrors      prometheus.Counter
	revocations, backendErrors *prometheus.CounterVec
	backendWrites              *prometheus.CounterVec
	renewal, lateness          prometheus.Histogram
	configRefused              atomic.Bool
	jobs                       *tallies
	// Recent has what these counters have lately counted.
	Recent Recent
}

// NewCounters returns Counters that are not registered anywhere.
func NewCounters() *Counters {
	counter := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: name, Help: help}
	}
	histogram := func(name, help string, buckets ...float64) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}
	}
	c := &Counters{
		grants:        prometheus.NewCounter(counter("leadcron_grants_total", "Terms that this replica began.")),
		revocations:   prometheus.NewCounterVec(counter("leadcron_revocations_total", "Terms of this replica that ended, by reason."), []string{"reason"}),
		renewalErrors: prometheus.NewCounter(counter("leadcron_renewal_errors_total", "Tries to renew the lock that failed or timed out.")),
		backendErrors: prometheus.NewCounterVec(counter("leadcron_backend_errors_total", "Requests to the backend that failed or timed out."), []string{"record", "operation"}),
		backendWrites: prometheus.NewCounterVec(counter("leadcron_backend_writes_total", "Writes that the backend acknowledged."), []string{"record"}),
		renewal: prometheus.NewHistogram(histogram("leadcron_renewal_duration_seconds", "Time taken by each renewal of the lock that succeeded.",
			.005, .025, .1, .25, 1, 2.5, 10)),
		lateness: prometheus.NewHistogram(histogram("leadcron_start_lateness_seconds", "Time from a tick to the start of its run, with jitter, queueing and catch-up.",
			.005, .025, .1, .25, 1, 5, 30, 300, 3600)),
		jobs: newTallies(),
	}
	// Series start at 0, since increase() misses a series' first value.
	for _, reason := range []string{"yielded", "shutdown", "not-ready", "lost"} {
		c.revocations.WithLabelValues(reason)
	}
	for _, record := range []string{"lock", "ledger", "base", "mailbox", "history", "key"} {
		c.backendWrites.WithLabelValues(record)
		for _, operation := range []string{"read", "write", "watch"} {
			c.backendErrors.WithLabelValues(record, operation)
		}
	}
	return c
}

func (c *Counters) collectors() []prometheus.Collector {
	return []prometheus.Collector{c.grants, c.revocations, c.renewal, c.renewalErrors, c.backendErrors, c.backendWrites, c.lateness, c.jobs.duration}
}

// SetConfigRefused records whether the config file, as last read, was refused.
func (c *Counters) SetConfigRefused(refused bool) { c.configRefused.Store(refused) }

// ConfigRefused returns what [Counters.SetConfigRefused] recorded.
func (c *Counters) ConfigRefused() bool { return c.configRefused.Load() }

// StatusOf describes a job that runs on every replica, by its results in this process.
func (c *Counters) StatusOf(job scheduler.Job) scheduler.JobStatus {
	return c.jobs.of(job.Name).status(job)
}

// Observe counts a result.
func (c *Counters) Observe(r scheduler.Result) {
	c.jobs.add(r)
	c.Recent.noteResult(r)
	if hasTimes(r) && !r.Triggered {
		c.lateness.Observe(max(0, r.Started.Sub(r.Tick)).Seconds())
	}
}

// hasTimes is false for skipped ticks, and for a run that its own leader did not live to report.
func hasTimes(r scheduler.Result) bool { return r.Attempt > 0 }

// Handlers count grants and revocations.
func (c *Counters) Handlers() []bus.Handler {
	return []bus.Handler{
		bus.On(func(leader.OnGranted) { c.grants.Inc() }),
		bus.On(func(e leader.OnRevoked) { c.revocations.WithLabelValues(reason(e.Reason)).Inc() }),
	}
}

func reason(err error) string {
	switch {
	case errors.Is(err, leader.ErrBalanced):
		return "balanced"
	case errors.Is(err, leader.ErrYielded):
		return "yielded"
	case errors.Is(err, leader.ErrShutdown):
		return "shutdown"
	case errors.Is(err, leader.ErrNotReady):
		return "not-ready"
	}
	return "lost"
}
