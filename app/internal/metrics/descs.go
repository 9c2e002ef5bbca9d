package metrics

import "github.com/prometheus/client_golang/prometheus"

// allDescs has the metrics that a scrape works out, which are those below.
var allDescs []*prometheus.Desc

func describe(name, help string, labels ...string) *prometheus.Desc {
	desc := prometheus.NewDesc(name, help, labels, nil)
	allDescs = append(allDescs, desc)
	return desc
}

var (
	// Of the role and the replica.
	leaderDesc          = describe("leadcron_leader", "1 if this replica leads.")
	hasLeaderDesc       = describe("leadcron_has_leader", "1 if this replica leads, or the backend shows that another holds the role.")
	foreignLeaderDesc   = describe("leadcron_foreign_leader", "1 if the role's holder is not a leadcron replica.")
	termDesc            = describe("leadcron_term", "The role's latest term, as far as this replica knows.")
	backendUpDesc       = describe("leadcron_backend_up", "1 if the lock and the ledger could be read for this scrape.")
	withoutElectionDesc = describe("leadcron_jobs_without_election", "The enabled leader-only jobs of a replica whose election is disabled.")
	configRefusedDesc   = describe("leadcron_config_refused", "1 if the config file is refused, and the last good config is still in use.")
	droppedLinesDesc    = describe("leadcron_log_dropped_lines_total", "Log lines that were dropped because the log was not being read.")
	missingRightDesc    = describe("leadcron_missing_right", "1 if this replica lacks a right, and so does not campaign.")
	ledgerDamagedDesc   = describe("leadcron_ledger_damaged", "1 if the ledger is or was damaged, so that stored jobs may be lost, until an operator forgets that.")
	removedRoleDesc     = describe("leadcron_removed_role_jobs", "The jobs of a removed role that are stored or are owed work, and that nobody runs. NaN if that role cannot be read.", "removed_role")
	jobsDesc            = describe("leadcron_jobs", "The jobs in the ledger, by state. A job can be in several.", "state")
	unlistedDesc        = describe("leadcron_unlisted_troubled_jobs", "Jobs in trouble that have no series of their own, because there are too many.")

	// Of stored jobs and groups.
	storedJobsDesc   = describe("leadcron_stored_jobs", "The stored jobs and notifications of a task, by state. A job can be in several.", "task", "state")
	storeUsedDesc    = describe("leadcron_store_used_ratio", "The part of the store that is held by failed work, by retries, or by other jobs. At a sum of 1, puts are refused.", "holder")
	groupLimitDesc   = describe("leadcron_group_max_concurrent", "The group's limit.", "group")
	groupRunningDesc = describe("leadcron_group_running", "The group's runs in flight.", "group")
	groupQueuedDesc  = describe("leadcron_group_queued", "The jobs that wait for room in the group.", "group")
	groupWaitDesc    = describe("leadcron_group_oldest_wait_seconds", "How long the first of them has waited.", "group")

	// Of a job's state.
	nextDesc           = describe("leadcron_job_next_tick_timestamp_seconds", "The job's oldest unclaimed tick, if one is coming.", jobLabel)
	lastSuccessDesc    = describe("leadcron_job_last_success_timestamp_seconds", "When a run of the job last ended well, if one has.", jobLabel)
	lastRunDesc        = describe("leadcron_job_last_run", "1, with the outcome of the job's run that ended last.", jobLabel, "outcome")
	overdueDesc        = describe("leadcron_job_overdue", "1 if a tick should have started over 30 s ago.", jobLabel)
	pausedDesc         = describe("leadcron_job_paused", "1 if the job is paused or disabled, and 1 for each pause of a task or of all jobs.", jobLabel)
	runningDesc        = describe("leadcron_job_running", "The job's runs in flight.", jobLabel)
	stuckDesc          = describe("leadcron_job_stuck", "1 if a run of the job is stuck.", jobLabel)
	scheduleBrokenDesc = describe("leadcron_job_schedule_broken", "1, while the job's schedule gives no usable answer.", jobLabel)
	markInFutureDesc   = describe("leadcron_job_mark_in_future", "1, while the job waits for a mark that a wrong clock left in the future.", jobLabel)
	unknownDesc        = describe("leadcron_job_unknown_to_leader", "1, while this replica has the job and the latest leader does not.", jobLabel)
	movingDesc         = describe("leadcron_job_moving", "1, while the job waits to arrive in this role from another.", jobLabel)
	behindDesc         = describe("leadcron_job_behind_seconds", "How long the next tick had been due when the latest run started, if over 30 s.", jobLabel)
	ticksDesc          = describe("leadcron_job_ticks_total", "The job's ticks that ran or were dropped, once one has been dropped.", jobLabel)
	droppedTicksDesc   = describe("leadcron_job_dropped_ticks_total", "The job's ticks that were missed, skipped for an overlap or replaced, once one has been.", jobLabel)

	// Of the work that a job is owed, or a task's stored jobs together.
	failedRunsDesc     = describe("leadcron_job_failed_runs", "The runs that are kept as failed work, if there are any.", jobLabel)
	retryingRunsDesc   = describe("leadcron_job_retrying_runs", "The runs that wait for a retry, if there are any.", jobLabel)
	failedAttemptsDesc = describe("leadcron_job_failed_attempts", "The most attempts that have failed in a run that is still being retried, if there is one.", jobLabel)
	blockedDesc        = describe("leadcron_job_blocked", "1, while the job starts no new run for lack of room. For a task, the number of such jobs.", jobLabel)
	strandedDesc       = describe("leadcron_stranded_runs", "The runs that are owed to jobs which the latest leader does not have, if there are any.")

	// Of what this process did for a job.
	runsDesc    = describe("leadcron_runs_total", "Runs that this replica reported, by outcome.", jobLabel, "outcome")
	skippedDesc = describe("leadcron_skipped_ticks_total", "Ticks and triggers that this replica skipped, by reason.", jobLabel, "reason")
)
