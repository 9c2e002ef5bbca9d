package metrics

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leadcron/leadcron/app/internal/cache"
	"github.com/leadcron/leadcron/app/internal/health"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/dropping"
	"github.com/leadcron/leadcron/internal/logqueue"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
)

// Sources is what a scrape reads of one role.
type Sources struct {
	Role string
	// Further says that it is not the main role, which also has what concerns the whole replica.
	Further   bool
	Counters  *Counters
	Rights    *backend.Rights
	Scheduler *scheduler.Scheduler
	// Log is the logger whose dropped lines are counted.
	Log *slog.Logger
	// Candidate and Status are nil if there is no election.
	Candidate *leader.Candidate
	Status    *cache.Value[scheduler.Status]
}

type collector struct {
	Sources

	// scraping lets one scrape run at a time, so that what follows sees the ledger's states in order.
	scraping  sync.Mutex
	shortlist shortlist
	taskTicks map[string]taskTicks
}

// newRoleCollector returns the metrics of one role, each with the label role.
func newRoleCollector(s Sources) prometheus.Collector {
	s.Counters.jobs.follow(func() []scheduler.Job { return withTasks(s.ownJobs(), s.Scheduler) })
	return prometheus.WrapCollectorWith(prometheus.Labels{"role": s.Role}, &collector{Sources: s})
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range allDescs {
		out <- desc
	}
	for _, counter := range c.Counters.collectors() {
		counter.Describe(out)
	}
}

func (c *collector) Collect(metrics chan<- prometheus.Metric) {
	c.scraping.Lock()
	defer c.scraping.Unlock()
	out, own := sink(metrics), c.ownJobs()
	if !c.Further {
		out.flag(configRefusedDesc, c.Counters.ConfigRefused())
		out.counter(droppedLinesDesc, logqueue.Dropped(c.Log))
	}

	counted := withTasks(own, c.Scheduler)
	c.Counters.jobs.keepOnly(counted)
	c.collectTallies(out, counted)

	var inLedger []scheduler.JobStatus
	unlistedUnknown := 0
	if c.Candidate == nil {
		collectWithoutElection(out, own)
	} else if status, ok := c.collectElection(out); ok {
		inLedger = status.Jobs
		c.collectStored(out, status)
		collectRoom(out, status.Roles[0].Room)
		collectGroups(out, status.Groups)
		collectPauses(out, status.Pauses)
		collectStranded(out, status.Jobs)
		unlistedUnknown = collectUnknown(out, health.UnknownToLeader(own, c.Role, status))
	}
	states, hasEntry := c.jobStates(own, inLedger)
	listed, unlisted := c.shortlist.pick(states)
	out.gauge(unlistedDesc, float64(unlisted+unlistedUnknown))
	for _, job := range listed {
		collectState(out, job)
		if hasEntry(job.Name) {
			collectLedgerState(out, job)
		}
	}
	for _, counter := range c.Counters.collectors() {
		counter.Collect(metrics)
	}
}

// jobStates returns every job that has a state: in the ledger, or else in this process.
func (c *collector) jobStates(own []scheduler.Job, inLedger []scheduler.JobStatus) (_ []scheduler.JobStatus, hasEntry func(string) bool) {
	states := make([]scheduler.JobStatus, 0, len(inLedger))
	index := make(map[string]int, len(inLedger))
	add := func(job scheduler.JobStatus) {
		if _, known := index[job.Name]; !known {
			index[job.Name] = len(states)
			states = append(states, job)
		}
	}
	for _, job := range own {
		if job.EveryReplica {
			add(c.Counters.StatusOf(job))
		}
	}
	firstEntry := len(states)
	for _, job := range inLedger {
		if !job.Unknown && job.Task == "" { // a removed job must not keep an alert firing
			add(job)
		}
	}
	endOfEntries := len(states)
	// This process knows of its own runs even when the ledger cannot be read or written.
	for _, trouble := range c.Scheduler.Troubles() {
		if trouble.Task != "" || !c.has(trouble.Role) {
			continue
		}
		add(scheduler.JobStatus{Name: trouble.Job})
		job := &states[index[trouble.Job]]
		job.Stuck = job.Stuck || trouble.Stuck
		job.ScheduleError = cmp.Or(job.ScheduleError, trouble.ScheduleError)
	}
	return states, func(name string) bool { return firstEntry <= index[name] && index[name] < endOfEntries }
}

// collectUnknown returns how many of the jobs it leaves out.
func collectUnknown(out sink, names []string) (unlisted int) {
	listed := names[:min(len(names), manyJobs)]
	for _, name := range listed {
		out.gauge(unknownDesc, 1, name)
	}
	return len(names) - len(listed)
}

func collectWithoutElection(out sink, own []scheduler.Job) {
	stranded := 0
	for _, job := range own {
		if health.NeedsLeader(job) {
			stranded++
		}
	}
	out.gauge(withoutElectionDesc, float64(stranded))
}

// collectElection describes the role, and returns the ledger's status. It says
// nothing of jobs if the ledger cannot be read: stale figures would mislead.
func (c *collector) collectElection(out sink) (_ scheduler.Status, ok bool) {
	status, err := c.Status.Get(context.Background())
	var role scheduler.RoleStatus
	if err == nil {
		role = status.Roles[0]
		collectLost(out, role.Lost)
		page, _ := status.Page(scheduler.StatusQuery{Limit: 1}) // the query is a good one
		for state, n := range page.Totals {
			out.gauge(jobsDesc, float64(n), state)
		}
	}
	term := c.Candidate.Context()
	out.flag(missingRightDesc, c.Rights.Missing() != nil)
	out.flag(backendUpDesc, err == nil)
	out.flag(leaderDesc, term.IsLeader())
	out.flag(hasLeaderDesc, term.IsLeader() || role.Leader != "")
	out.flag(foreignLeaderDesc, role.Foreign)
	out.gauge(termDesc, float64(max(term.Term(), role.Term)))
	return status, err == nil
}

// collectLedgerState describes what only a leader-only job has.
func collectLedgerState(out sink, job scheduler.JobStatus) {
	if job.Next != nil {
		out.instant(nextDesc, *job.Next, job.Name)
	}
	out.flag(overdueDesc, job.Overdue, job.Name)
	out.gauge(runningDesc, float64(len(job.Running)), job.Name)
	if job.MarkInFuture {
		out.gauge(markInFutureDesc, 1, job.Name)
	}
	if job.Moving != "" {
		out.gauge(movingDesc, 1, job.Name)
	}
	if job.Behind > 0 {
		out.gauge(behindDesc, job.Behind.Seconds(), job.Name)
	}
	collectOwed(out, job.Name, countOf(&job))
}

// collectState describes what a job of either kind has.
func collectState(out sink, job scheduler.JobStatus) {
	out.flag(pausedDesc, job.Paused || job.Disabled, job.Name)
	out.flag(stuckDesc, job.Stuck, job.Name)
	if job.ScheduleError != "" {
		out.gauge(scheduleBrokenDesc, 1, job.Name)
	}
	if job.Last != nil {
		out.gauge(lastRunDesc, 1, job.Name, string(job.Last.Outcome))
	}
	if !job.LastSuccess.IsZero() {
		out.instant(lastSuccessDesc, job.LastSuccess, job.Name)
	}
	collectDropped(out, job.Name, ticksOf(&job))
}

func collectDropped(out sink, name string, ticks tickCounts) {
	if ticks.dropped > 0 {
		out.counter(droppedTicksDesc, ticks.dropped, name)
		out.counter(ticksDesc, ticks.dropped+ticks.ran, name)
	}
}

// unwantedSkips are the reasons for a skip that nobody asked for.
var unwantedSkips = []string{"missed", "catch-up-window", "overlap"}

// ticksOf counts the ticks of a job that were dropped, and those that ran.
func ticksOf(job *scheduler.JobStatus) tickCounts {
	share := dropping.InCounts(job.Counts, job.Skips)
	return tickCounts{dropped: share.Dropped, ran: share.All - share.Dropped}
}

// collectTallies describes what this process has done for each of its jobs, or for all together.
func (c *collector) collectTallies(out sink, own []scheduler.Job) {
	if len(own) > manyJobs {
		own = []scheduler.Job{{Name: allJobs, Overlap: scheduler.OverlapReplace}}
	}
	for _, job := range own {
		collectTally(out, job, c.Counters.jobs.of(job.Name))
	}
}

// collectTally starts the series that one would alert on at 0, since increase()
// misses a series' first value.
func collectTally(out sink, job scheduler.Job, t tally) {
	runs := map[scheduler.Outcome]int64{scheduler.Succeeded: 0, scheduler.Failed: 0, scheduler.TimedOut: 0, scheduler.Interrupted: 0}
	if job.Overlap == scheduler.OverlapReplace {
		runs[scheduler.Cancelled] = 0
	}
	maps.Copy(runs, t.runs)
	for outcome, n := range runs {
		out.counter(runsDesc, n, job.Name, string(outcome))
	}

	skips := map[string]int64{}
	for _, reason := range unwantedSkips {
		skips[reason] = 0
	}
	maps.Copy(skips, t.skips)
	for reason, n := range skips {
		out.counter(skippedDesc, n, job.Name, reason)
	}
}

type sink chan<- prometheus.Metric

func (s sink) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...) // decoded JSON is valid UTF-8
}

func (s sink) gaugeUnlessZero(desc *prometheus.Desc, value float64, labels ...string) {
	if value != 0 {
		s.gauge(desc, value, labels...)
	}
}

func (s sink) counter(desc *prometheus.Desc, value int64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
}

func (s sink) instant(desc *prometheus.Desc, t time.Time, labels ...string) {
	s.gauge(desc, float64(t.UnixMilli())/1000, labels...)
}

func (s sink) flag(desc *prometheus.Desc, set bool, labels ...string) {
	value := 0.0
	if set {
		value = 1
	}
	s.gauge(desc, value, labels...)
}
