# promtool test rules deploy/alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a failover is no alert, and a lasting vacancy is one, for its own service alone
    interval: 1m
    input_series:
      - {series: 'leadcron_has_leader{job="shop", instance="a", role="billing"}', values: 1 0 1 1 0 0 0 0 1}
      - {series: 'leadcron_has_leader{job="shop", instance="b", role="billing"}', values: 0 0 0 0 0 0 0 0 0}
      - {series: 'leadcron_has_leader{job="mail", instance="c", role="billing"}', values: 1+0x8}
    alert_rule_test:
      - {alertname: LeadcronNoLeader, eval_time: 1m}
      - {alertname: LeadcronNoLeader, eval_time: 3m}
      - alertname: LeadcronNoLeader
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: shop, role: billing}
            exp_annotations:
              summary: Role billing has no leader, so no leader-only job runs
              description: Check that a replica is Ready and can reach the backend. Its log names the cause.
      - {alertname: LeadcronNoLeader, eval_time: 8m}

  - name: an overdue job is one alert, though replicas come and go
    interval: 1m
    input_series:
      - {series: 'leadcron_job_overdue{instance="a", role="billing", job_name="digest"}', values: 0 1 1 1 stale}
      - {series: 'leadcron_job_overdue{instance="b", role="billing", job_name="digest"}', values: _ _ _ 1 1 1 1 0}
      - {series: 'leadcron_job_overdue{instance="b", role="billing", job_name="sync"}', values: 0+0x7}
    alert_rule_test:
      - {alertname: LeadcronJobOverdue, eval_time: 5m}
      - alertname: LeadcronJobOverdue
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, role: billing, job_name: digest}
            exp_annotations:
              summary: A tick of digest is due and has not started
              description: leadcron status shows who leads, and the leader's log why it claims no tick.
      - {alertname: LeadcronJobOverdue, eval_time: 7m}

  - name: a job fails in one way and then another, until it succeeds; a paused one is left alone
    interval: 1m
    input_series:
      - {series: 'leadcron_job_last_run{role="billing", job_name="digest", outcome="failed"}', values: 1 1 1 stale}
      - {series: 'leadcron_job_last_run{role="billing", job_name="digest", outcome="timed-out"}', values: _ _ _ 1 1 1 stale}
      - {series: 'leadcron_job_last_run{role="billing", job_name="digest", outcome="succeeded"}', values: _ _ _ _ _ _ 1}
      - {series: 'leadcron_job_paused{role="billing", job_name="digest"}', values: 0+0x6}
      - {series: 'leadcron_job_last_run{role="billing", job_name="sync", outcome="failed"}', values: 1+0x6}
      - {series: 'leadcron_job_paused{role="billing", job_name="sync"}', values: 1+0x6}
    alert_rule_test:
      - {alertname: LeadcronJobFailing, eval_time: 4m}
      - alertname: LeadcronJobFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, role: billing, job_name: digest}
            exp_annotations:
              summary: The last run of digest did not succeed
              description: leadcron history digest shows the error. A run that succeeds ends this alert, and so does a pause.
      - {alertname: LeadcronJobFailing, eval_time: 6m}

  - name: a replica that is cut off is named
    interval: 1m
    input_series:
      - {series: 'leadcron_backend_up{instance="a", role="billing"}', values: 1 0 1 1 1 1}
      - {series: 'leadcron_backend_up{instance="b", role="billing"}', values: 0+0x5}
    alert_rule_test:
      - {alertname: LeadcronBackendUnreadable, eval_time: 4m}
      - alertname: LeadcronBackendUnreadable
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b, role: billing}
            exp_annotations:
              summary: b cannot read the lock or the ledger of role billing
              description: It reports nothing of leader-only jobs meanwhile. Its /api/v1/status names the cause.

  - name: a restart of the only replica is no alert, and its loss is one
    interval: 1m
    input_series:
      - {series: 'leadcron_grants_total{job="shop", instance="a", role="billing"}', values: 1 1 stale}
      - {series: 'leadcron_grants_total{job="shop", instance="b", role="billing"}', values: _ _ _ 0 0 stale}
      - {series: 'leadcron_config_refused{job="shop", instance="a", role="billing"}', values: 0 0 stale}
      - {series: 'leadcron_config_refused{job="shop", instance="b", role="billing"}', values: _ _ _ 0 0 stale}
    alert_rule_test:
      - {alertname: LeadcronDown, eval_time: 6m}
      - alertname: LeadcronDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: shop, role: billing}
            exp_annotations:
              summary: No replica of role billing answers a scrape, so no job is known to run
              description: Check the replicas and their scrape targets. If the service was retired or renamed, silence this for 7 days.

  - name: replicas without an election are no alert beside one that has it
    interval: 1m
    input_series:
      - {series: 'leadcron_jobs_without_election{instance="web", role="billing"}', values: 3+0x10}
      - {series: 'leadcron_has_leader{instance="worker", role="billing"}', values: 1+0x10}
    alert_rule_test:
      - {alertname: LeadcronElectionDisabled, eval_time: 10m}

  - name: a task that drops half its ticks stays an alert when a replica with lower counts takes over
    interval: 1m
    input_series:
      - {series: 'leadcron_job_dropped_ticks_total{instance="a", role="billing", job_name="task:report"}', values: 1000+1x49 stale}
      - {series: 'leadcron_job_ticks_total{instance="a", role="billing", job_name="task:report"}', values: 2000+2x49 stale}
      - {series: 'leadcron_job_dropped_ticks_total{instance="b", role="billing", job_name="task:report"}', values: _x50 10+1x20}
      - {series: 'leadcron_job_ticks_total{instance="b", role="billing", job_name="task:report"}', values: _x50 20+2x20}
      - {series: 'leadcron_job_dropped_ticks_total{instance="a", role="billing", job_name="task:mail"}', values: 1000+1x70}
      - {series: 'leadcron_job_ticks_total{instance="a", role="billing", job_name="task:mail"}', values: 2000+10x70}
    promql_expr_test:
      - expr: count by (job_name) (ALERTS{alertname="LeadcronJobDroppingTicks", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job_name="task:report"}', value: 1}]

  - name: a store is nearly full once its parts add up to four fifths, however many replicas report it
    interval: 1m
    input_series:
      - {series: 'leadcron_store_used_ratio{instance="a", role="billing", holder="failed"}', values: 0.25+0x9 0.625+0x9}
      - {series: 'leadcron_store_used_ratio{instance="a", role="billing", holder="other"}', values: 0.25+0x19}
      - {series: 'leadcron_store_used_ratio{instance="b", role="billing", holder="failed"}', values: 0.25+0x9 0.625+0x9}
      - {series: 'leadcron_store_used_ratio{instance="b", role="billing", holder="other"}', values: 0.25+0x19}
    alert_rule_test:
      - {alertname: LeadcronStoreNearlyFull, eval_time: 9m}
    promql_expr_test:
      - expr: count by (role) (ALERTS{alertname="LeadcronStoreNearlyFull", alertstate="firing"})
        eval_time: 16m
        exp_samples: [{labels: '{role="billing"}', value: 1}]
