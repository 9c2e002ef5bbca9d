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
	descs     []*prometheus.Desc
	shortlist shortlist

	// scraping lets one scrape run at a time, so that taskTicks sees the ledger's states in order.
	scraping  sync.Mutex
	taskTicks map[string]taskTicks

	// Of the role and the replica.
	leader, hasLeader, foreignLeader, term, backendUp *prometheus.Desc
	withoutElection, configRefused, droppedLines      *prometheus.Desc
	missingRight, jobs, unlisted                      *prometheus.Desc
	// Of stored jobs and groups.
	storedJobs, groupLimit, groupRunning, groupQueued, groupWait *prometheus.Desc
	// Of a job's state.
	next, lastSuccess, lastRun, overdue, paused, isRunning *prometheus.Desc
	stuck, scheduleBroken, markInFuture, unknown, behind   *prometheus.Desc
	moving, ticks, droppedTicks                            *prometheus.Desc
	// Of what this process did for a job.
	runs, skipped *prometheus.Desc
}

// newRoleCollector returns the metrics of one role, each with the label role.
func newRoleCollector(s Sources) prometheus.Collector {
	s.Counters.jobs.follow(func() []scheduler.Job { return withTasks(s.ownJobs(), s.Scheduler) })
	c := &collector{Sources: s}
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		desc := prometheus.NewDesc(name, help, labels, nil)
		c.descs = append(c.descs, desc)
		return desc
	}
	c.leader = describe("leadcron_leader", "1 if this replica leads.")
	c.hasLeader = describe("leadcron_has_leader", "1 if this replica leads, or the backend shows that another holds the role.")
	c.foreignLeader = describe("leadcron_foreign_leader", "1 if the role's holder is not a leadcron replica.")
	c.term = describe("leadcron_term", "The role's latest term, as far as this replica knows.")
	c.backendUp = describe("leadcron_backend_up", "1 if the lock and the ledger could be read for this scrape.")
	c.withoutElection = describe("leadcron_jobs_without_election", "The enabled leader-only jobs of a replica whose election is disabled.")
	c.configRefused = describe("leadcron_config_refused", "1 if the config file is refused, and the last good config is still in use.")
	c.droppedLines = describe("leadcron_log_dropped_lines_total", "Log lines that were dropped because the log was not being read.")
	c.missingRight = describe("leadcron_missing_right", "1 if this replica lacks a right, and so does not campaign.")
	c.jobs = describe("leadcron_jobs", "The jobs in the ledger, by state. A job can be in several.", "state")
	c.unlisted = describe("leadcron_unlisted_troubled_jobs", "Jobs in trouble that have no series of their own, because there are too many.")

	c.storedJobs = describe("leadcron_stored_jobs", "The stored jobs and notifications of a task, by state. A job can be in several.", "task", "state")
	c.groupLimit = describe("leadcron_group_max_concurrent", "The group's limit.", "group")
	c.groupRunning = describe("leadcron_group_running", "The group's runs in flight.", "group")
	c.groupQueued = describe("leadcron_group_queued", "The jobs that wait for room in the group.", "group")
	c.groupWait = describe("leadcron_group_oldest_wait_seconds", "How long the first of them has waited.", "group")

	c.next = describe("leadcron_job_next_tick_timestamp_seconds", "The job's oldest unclaimed tick, if one is coming.", jobLabel)
	c.lastSuccess = describe("leadcron_job_last_success_timestamp_seconds", "When a run of the job last ended well, if one has.", jobLabel)
	c.lastRun = describe("leadcron_job_last_run", "1, with the outcome of the job's run that ended last.", jobLabel, "outcome")
	c.overdue = describe("leadcron_job_overdue", "1 if a tick should have started over 30 s ago.", jobLabel)
	c.paused = describe("leadcron_job_paused", "1 if the job is paused or disabled.", jobLabel)
	c.isRunning = describe("leadcron_job_running", "The job's runs in flight.", jobLabel)
	c.stuck = describe("leadcron_job_stuck", "1 if a run of the job is stuck.", jobLabel)
	c.scheduleBroken = describe("leadcron_job_schedule_broken", "1, while the job's schedule gives no usable answer.", jobLabel)
	c.markInFuture = describe("leadcron_job_mark_in_future", "1, while the job waits for a mark that a wrong clock left in the future.", jobLabel)
	c.unknown = describe("leadcron_job_unknown_to_leader", "1, while this replica has the job and the latest leader does not.", jobLabel)
	c.moving = describe("leadcron_job_moving", "1, while the job waits to arrive in this role from another.", jobLabel)
	c.behind = describe("leadcron_job_behind_seconds", "How long the next tick had been due when the latest run started, if over 30 s.", jobLabel)
	c.ticks = describe("leadcron_job_ticks_total", "The job's ticks that ran or were dropped, once one has been dropped.", jobLabel)
	c.droppedTicks = describe("leadcron_job_dropped_ticks_total", "The job's ticks that were missed, skipped for an overlap or replaced, once one has been.", jobLabel)

	c.runs = describe("leadcron_runs_total", "Runs that this replica reported, by outcome.", jobLabel, "outcome")
	c.skipped = describe("leadcron_skipped_ticks_total", "Ticks and triggers that this replica skipped, by reason.", jobLabel, "reason")
	return prometheus.WrapCollectorWith(prometheus.Labels{"role": s.Role}, c)
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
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
		out.flag(c.configRefused, c.Counters.ConfigRefused())
		out.counter(c.droppedLines, logqueue.Dropped(c.Log))
	}

	counted := withTasks(own, c.Scheduler)
	c.Counters.jobs.keepOnly(counted)
	c.collectTallies(out, counted)

	var inLedger []scheduler.JobStatus
	unlistedUnknown := 0
	if c.Candidate == nil {
		c.collectWithoutElection(out, own)
	} else if status, ok := c.collectElection(out); ok {
		inLedger = status.Jobs
		c.collectStored(out, status)
		c.collectGroups(out, status.Groups)
		unlistedUnknown = c.collectUnknown(out, health.UnknownToLeader(own, c.Role, status))
	}
	states, hasEntry := c.jobStates(own, inLedger)
	listed, unlisted := c.shortlist.pick(states)
	out.gauge(c.unlisted, float64(unlisted+unlistedUnknown))
	for _, job := range listed {
		c.collectState(out, job)
		if hasEntry(job.Name) {
			c.collectLedgerState(out, job)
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
func (c *collector) collectUnknown(out sink, names []string) (unlisted int) {
	listed := names[:min(len(names), manyJobs)]
	for _, name := range listed {
		out.gauge(c.unknown, 1, name)
	}
	return len(names) - len(listed)
}

func (c *collector) collectWithoutElection(out sink, own []scheduler.Job) {
	stranded := 0
	for _, job := range own {
		if health.NeedsLeader(job) {
			stranded++
		}
	}
	out.gauge(c.withoutElection, float64(stranded))
}

// collectElection describes the role, and returns the ledger's status. It says
// nothing of jobs if the ledger cannot be read: stale figures would mislead.
func (c *collector) collectElection(out sink) (_ scheduler.Status, ok bool) {
	status, err := c.Status.Get(context.Background())
	var role scheduler.RoleStatus
	if err == nil {
		role = status.Roles[0]
		page, _ := status.Page(scheduler.StatusQuery{Limit: 1}) // the query is a good one
		for state, n := range page.Totals {
			out.gauge(c.jobs, float64(n), state)
		}
	}
	term := c.Candidate.Context()
	out.flag(c.missingRight, c.Rights.Missing() != nil)
	out.flag(c.backendUp, err == nil)
	out.flag(c.leader, term.IsLeader())
	out.flag(c.hasLeader, term.IsLeader() || role.Leader != "")
	out.flag(c.foreignLeader, role.Foreign)
	out.gauge(c.term, float64(max(term.Term(), role.Term)))
	return status, err == nil
}

// collectLedgerState describes what only a leader-only job has.
func (c *collector) collectLedgerState(out sink, job scheduler.JobStatus) {
	if job.Next != nil {
		out.instant(c.next, *job.Next, job.Name)
	}
	out.flag(c.overdue, job.Overdue, job.Name)
	out.gauge(c.isRunning, float64(len(job.Running)), job.Name)
	if job.MarkInFuture {
		out.gauge(c.markInFuture, 1, job.Name)
	}
	if job.Moving != "" {
		out.gauge(c.moving, 1, job.Name)
	}
	if job.Behind > 0 {
		out.gauge(c.behind, job.Behind.Seconds(), job.Name)
	}
}

// collectState describes what a job of either kind has.
func (c *collector) collectState(out sink, job scheduler.JobStatus) {
	out.flag(c.paused, job.Paused || job.Disabled, job.Name)
	out.flag(c.stuck, job.Stuck, job.Name)
	if job.ScheduleError != "" {
		out.gauge(c.scheduleBroken, 1, job.Name)
	}
	if job.Last != nil {
		out.gauge(c.lastRun, 1, job.Name, string(job.Last.Outcome))
	}
	if !job.LastSuccess.IsZero() {
		out.instant(c.lastSuccess, job.LastSuccess, job.Name)
	}

	ticks := ticksOf(&job)
	c.collectDropped(out, job.Name, ticks.dropped, ticks.ran)
}

func (c *collector) collectDropped(out sink, name string, dropped, ran int64) {
	if dropped > 0 {
		out.counter(c.droppedTicks, dropped, name)
		out.counter(c.ticks, dropped+ran, name)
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
		c.collectTally(out, job, c.Counters.jobs.of(job.Name))
	}
}

// collectTally starts the series that one would alert on at 0, since increase()
// misses a series' first value.
func (c *collector) collectTally(out sink, job scheduler.Job, t tally) {
	runs := map[scheduler.Outcome]int64{scheduler.Succeeded: 0, scheduler.Failed: 0, scheduler.TimedOut: 0, scheduler.Interrupted: 0}
	if job.Overlap == scheduler.OverlapReplace {
		runs[scheduler.Cancelled] = 0
	}
	maps.Copy(runs, t.runs)
	for outcome, n := range runs {
		out.counter(c.runs, n, job.Name, string(outcome))
	}

	skips := map[string]int64{}
	for _, reason := range unwantedSkips {
		skips[reason] = 0
	}
	maps.Copy(skips, t.skips)
	for reason, n := range skips {
		out.counter(c.skipped, n, job.Name, reason)
	}
}

type sink chan<- prometheus.Metric

func (s sink) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...) // decoded JSON is valid UTF-8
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
