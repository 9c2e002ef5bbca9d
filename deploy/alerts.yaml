# Prometheus alert rules for leadcron. They need no editing. docs/guarantees.md
# lists the ways in which a job can stop, and the alert for each.
#
# Every replica reports what the ledger says, so most rules take the maximum over
# a service's replicas. A service is one "namespace", "job" and "role". The first
# two are the scrape target's labels; a leadcron job's is "job_name".
groups:
  - name: leadcron
    rules:
      # A service is remembered by a series of its own and not by "up", which vanishes when
      # its targets leave service discovery. Only the main role has that series, so removing
      # a further role is no alert. Every replica of every release exports leadcron_grants_total.
      - alert: LeadcronDown
        expr: |
          group by (namespace, job, role) (last_over_time(leadcron_config_refused[7d]))
          unless group by (namespace, job, role) (leadcron_grants_total)
          or absent_over_time(leadcron_grants_total[7d])
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No replica{{ with $labels.role }} of role {{ . }}{{ end }} answers a scrape, so no job is known to run
          description: Check the replicas and their scrape targets. If the service was retired or renamed, silence this for 7 days.

      - alert: LeadcronNoLeader
        expr: max by (namespace, job, role) (leadcron_has_leader) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Role {{ $labels.role }} has no leader, so no leader-only job runs
          description: Check that a replica is Ready and can reach the backend. Its log names the cause.

      - alert: LeadcronForeignLeader
        expr: max by (namespace, job, role) (leadcron_foreign_leader) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The holder of role {{ $labels.role }} is not a leadcron replica, so leadcron runs no leader-only job
          description: leadcron status names the holder. Unless a migration is under way, stop it or delete its pod.

      - alert: LeadcronElectionDisabled
        expr: |
          max by (namespace, job, role) (leadcron_jobs_without_election) > 0
          unless max by (namespace, job, role) (leadcron_has_leader)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Role {{ $labels.role }} has leader-only jobs, and no replica takes part in an election
          description: Set leader.enabled to true, or disable those jobs.

      - alert: LeadcronBackendUnreadable
        expr: leadcron_backend_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot read the lock or the ledger of role {{ $labels.role }}"
          description: It reports nothing of leader-only jobs meanwhile. Its /api/v1/status names the cause.

      - alert: LeadcronLedgerDamaged
        expr: max by (namespace, job, role) (leadcron_ledger_damaged) == 1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: The ledger of role {{ $labels.role }} was damaged, so stored jobs and pauses may be lost or out of date
          description: What could be read goes on. leadcron status names the damage. Put the jobs right, and then run leadcron forget --lost.

      - alert: LeadcronJobDamaged
        expr: max by (namespace, job, role) (leadcron_jobs{state="damaged"}) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Jobs of role {{ $labels.role }} do not run, because their entries in the ledger are damaged
          description: leadcron status --state damaged lists them, and leadcron forget drops an entry.

      - alert: LeadcronRemovedRoleHasJobs
        expr: group by (namespace, job, role, removed_role) (leadcron_removed_role_jobs)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The role {{ $labels.removed_role }} was removed, and nobody runs its stored jobs or the work that it owes
          description: Put the role back in leader.roles, or run leadcron forget --lost to give its jobs up.

      # The window is shorter than "for", so one bad moment is no alert.
      - alert: LeadcronLedgerUnwritable
        expr: sum by (namespace, job, role) (increase(leadcron_backend_errors_total{record=~"ledger|base", operation="write"}[3m])) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Writes to the ledger of role {{ $labels.role }} keep failing, and no tick starts without one
          description: Leaders step down in turn. Their logs name the cause, such as a missing right or a full disk.

      - alert: LeadcronMissingRight
        expr: leadcron_missing_right == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} lacks a right, and does not campaign for role {{ $labels.role }}"
          description: Its log names the right. Apply the Role that leadcron manifests prints, or grant the rights on the tables.

      - alert: LeadcronConfigRefused
        expr: leadcron_config_refused == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} refuses its config file, and runs the last good one"
          description: Its log names the cause. Mend the file before the replica restarts.

      - alert: LeadcronLogDropped
        expr: increase(leadcron_log_dropped_lines_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} drops log lines, because its log is not being read"
          description: Jobs go on. Check what reads its standard error.

      - alert: LeadcronManyJobsInTrouble
        expr: max by (namespace, job, role) (leadcron_unlisted_troubled_jobs) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: More jobs of role {{ $labels.role }} are in trouble than have alerts of their own
          description: leadcron status --state attention lists them.

      - alert: LeadcronJobOverdue
        expr: max by (namespace, job, role, job_name) (leadcron_job_overdue) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A tick of {{ $labels.job_name }} is due and has not started
          description: leadcron status shows who leads, and the leader's log why it claims no tick.

      - alert: LeadcronJobFailing
        expr: |
          max by (namespace, job, role, job_name) (leadcron_job_last_run{outcome=~"failed|timed-out|interrupted"})
          unless max by (namespace, job, role, job_name) (leadcron_job_paused) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The last run of {{ $labels.job_name }} did not succeed
          description: leadcron history {{ $labels.job_name }} shows the error. A run that succeeds ends this alert, and so does a pause.

      # In the next three rules, a job_name of "task:NAME" stands for all of that task's stored jobs.
      - alert: LeadcronFailedWork
        expr: max by (namespace, job, role, job_name) (leadcron_job_failed_runs) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Runs of {{ $labels.job_name }} have failed for good, and are kept until someone acts
          description: leadcron status --state failed lists them. leadcron retry starts them again, and leadcron cancel --failed discards them.

      - alert: LeadcronRetriesNotHelping
        expr: max by (namespace, job, role, job_name) (leadcron_job_failed_attempts) >= 3
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A run of {{ $labels.job_name }} has failed three attempts or more, and is still being retried
          description: leadcron status --state retrying shows the error and the next try. Once the cause is mended, leadcron retry JOB RUN-ID tries at once.

      - alert: LeadcronJobBlocked
        expr: max by (namespace, job, role, job_name) (leadcron_job_blocked) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.job_name }} starts no new run, since there is no room to keep it if it fails"
          description: leadcron status --state blocked gives the cause. Retry or discard failed work, and the runs that are owed go on.

      - alert: LeadcronRunsStranded
        expr: max by (namespace, job, role) (leadcron_stranded_runs) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Jobs that were removed or renamed are still owed runs
          description: leadcron status --check names them. Put a job back until its runs have ended, or cancel them with leadcron forget JOB.

      - alert: LeadcronJobStuck
        expr: max by (namespace, job, role, job_name) (leadcron_job_stuck) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A run of {{ $labels.job_name }} is stuck
          description: leadcron status gives the cause. If such runs are normal, raise stuck-after. Otherwise cancel the run, and give the job a timeout.

      - alert: LeadcronJobUnknownToLeader
        expr: max by (namespace, job, role, job_name) (leadcron_job_unknown_to_leader) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A replica has the job {{ $labels.job_name }}, and no leader runs it
          description: The leader has another version or config, belongs to another service with the same role, or cannot write the ledger.

      - alert: LeadcronJobNotArriving
        expr: max by (namespace, job, role, job_name) (leadcron_job_moving) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The job {{ $labels.job_name }} waits to arrive in role {{ $labels.role }}, which does not run it meanwhile
          description: leadcron status says what it waits for. Finish the rollout that moves it, or take the steps that are named there.

      - alert: LeadcronJobScheduleBroken
        expr: max by (namespace, job, role, job_name) (leadcron_job_schedule_broken) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The schedule of {{ $labels.job_name }} gives no next tick
          description: leadcron status and the status page show its error. The job goes on once the schedule answers.

      - alert: LeadcronJobMarkInFuture
        expr: max by (namespace, job, role, job_name) (leadcron_job_mark_in_future) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A wrong clock has left the mark of {{ $labels.job_name }} in the future, and the job waits until then
          description: Mend the clock. Then wait, or run leadcron resume --rewind {{ $labels.job_name }}, which may run ticks a second time.

      # A backlog that shrinks is always at its lowest, and is no alert. Replicas are scraped at different times, so the lowest of them counts.
      - alert: LeadcronJobFallingBehind
        expr: |
          max by (namespace, job, role, job_name) (leadcron_job_behind_seconds) > 300
          and min by (namespace, job, role, job_name) (leadcron_job_behind_seconds)
            > min by (namespace, job, role, job_name) (min_over_time(leadcron_job_behind_seconds[1h]))
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The queue or backlog of {{ $labels.job_name }} is growing
          description: Its runs take longer than its schedule allows. Make them faster or rarer, or change its overlap or catch-up.

      # Over a quarter of the ticks were dropped in the last 30 min. That window is
      # shorter than "for", so the ticks of one outage are no alert. The second part
      # is for rarer jobs: some ticks on each of two days, and over a quarter in all.
      # The last two parts say the same of tasks. Their counters differ between replicas,
      # since each replica keeps the counts of the stored jobs that it has seen deleted.
      - alert: LeadcronJobDroppingTicks
        expr: |
          4 * (
            max by (namespace, job, role, job_name) (leadcron_job_dropped_ticks_total{job_name!~"task:.*"})
            - max by (namespace, job, role, job_name) (leadcron_job_dropped_ticks_total offset 30m)
          ) > (
            max by (namespace, job, role, job_name) (leadcron_job_ticks_total)
            - max by (namespace, job, role, job_name) (leadcron_job_ticks_total offset 30m)
          ) > 0
          or (
            4 * (
              max by (namespace, job, role, job_name) (leadcron_job_dropped_ticks_total{job_name!~"task:.*"})
              - max by (namespace, job, role, job_name) (leadcron_job_dropped_ticks_total offset 2d)
            ) > (
              max by (namespace, job, role, job_name) (leadcron_job_ticks_total)
              - max by (namespace, job, role, job_name) (leadcron_job_ticks_total offset 2d)
            )
            and max by (namespace, job, role, job_name) (leadcron_job_dropped_ticks_total)
              > max by (namespace, job, role, job_name) (leadcron_job_dropped_ticks_total offset 1d)
            and max by (namespace, job, role, job_name) (leadcron_job_dropped_ticks_total offset 1d)
              > max by (namespace, job, role, job_name) (leadcron_job_dropped_ticks_total offset 2d)
          )
          or 4 * sum by (namespace, job, role, job_name) (increase(leadcron_job_dropped_ticks_total{job_name=~"task:.*"}[30m]))
            > sum by (namespace, job, role, job_name) (increase(leadcron_job_ticks_total{job_name=~"task:.*"}[30m]))
          or (
            4 * sum by (namespace, job, role, job_name) (increase(leadcron_job_dropped_ticks_total{job_name=~"task:.*"}[2d]))
              > sum by (namespace, job, role, job_name) (increase(leadcron_job_ticks_total{job_name=~"task:.*"}[2d]))
            and sum by (namespace, job, role, job_name) (increase(leadcron_job_dropped_ticks_total{job_name=~"task:.*"}[1d])) > 0
            and sum by (namespace, job, role, job_name) (increase(leadcron_job_dropped_ticks_total{job_name=~"task:.*"}[1d] offset 1d)) > 0
          )
        for: 40m
        labels:
          severity: warning
        annotations:
          summary: Ticks of {{ $labels.job_name }} are skipped or replaced over and over
          description: leadcron history {{ $labels.job_name }} gives the reason. For a job that is meant to run back to back, use @fixed-delay.

      # Stored jobs have no series of their own.
      - alert: LeadcronStoredJobsInTrouble
        expr: max by (namespace, job, role, task, state) (leadcron_stored_jobs{state=~"overdue|stuck|schedule-broken|task-missing|behind|mark-in-future|failing"}) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Stored jobs or notifications of task {{ $labels.task }} are in the state {{ $labels.state }}
          description: leadcron status --task {{ $labels.task }} --state {{ $labels.state }} lists them.

      # Each replica reports the whole store, so the parts are added up before the replicas are merged.
      - alert: LeadcronStoreNearlyFull
        expr: max by (namespace, job, role) (sum without (holder) (leadcron_store_used_ratio)) >= 0.8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The store of role {{ $labels.role }} is four fifths full, and refuses puts once it is full
          description: leadcron status says what holds the room. Retry or delete failed work, or move stored jobs to another role or to PostgreSQL.

      # A long queue that gets shorter is no alert.
      - alert: LeadcronGroupNotDraining
        expr: |
          max by (namespace, job, role, group) (leadcron_group_oldest_wait_seconds) > 300
          and max by (namespace, job, role, group) (leadcron_group_queued)
            >= max by (namespace, job, role, group) (leadcron_group_queued offset 5m)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The queue of group {{ $labels.group }} is not getting shorter
          description: leadcron status shows the runs that fill the group. Give them a timeout, or raise max-concurrent.
