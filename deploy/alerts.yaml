# Prometheus alert rules for leadcron. Every replica reports what the ledger says,
# so each rule takes the maximum over a service's replicas. "job" and "namespace"
# are the scrape target's labels; a leadcron job's is "job_name".
groups:
  - name: leadcron
    rules:
      - alert: LeadcronNoLeader
        expr: max by (namespace, job, role) (leadcron_has_leader) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Role {{ $labels.role }} has no leader, so no leader-only job runs
          description: Check that a replica is Ready and can reach the backend. Its log names the cause.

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

      - alert: LeadcronBackendUnreadable
        expr: leadcron_backend_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot read the lock or the ledger of role {{ $labels.role }}"
          description: It reports nothing of leader-only jobs meanwhile. Its /api/v1/status names the cause.
