# promtool test rules infra/prometheus/alerts.test.yml
# A sample a minute: `5+2x3` is 5 7 9 11, and `_` is a scrape that lacks the series.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a busy and healthy day, with two APIs and old troubles, fires nothing
    interval: 1m
    input_series:
      - {series: 'up{job="treemem-api", instance="a"}', values: 1x600 0 0 1x900}
      - {series: 'up{job="treemem-api", instance="b"}', values: _x300 1x1200}
      - {series: 'up{job="treemem-fold", instance="c"}', values: 1x1500}
      - {series: 'up{job="another-product", instance="d"}', values: 0x1500}
      - {series: 'treemem_server_up{server="kafka"}', values: 1x700 0 1x800}
      - {series: 'treemem_job_failures_total{job_name="fold"}', values: 0x700 3x800}
      - {series: 'treemem_request_seconds_count{status="200"}', values: 0+600x1500}
      - {series: 'treemem_request_seconds_count{status="404"}', values: 0+600x1500}
      - {series: 'treemem_request_seconds_count{status="503"}', values: 0+1x1500}
      - {series: 'treemem_recoveries_total{result="ok"}', values: 0+100x1500}
      - {series: 'treemem_recoveries_total{result="failed_check"}', values: 0+1x1500}
      - {series: 'treemem_fold_lag_seconds{instance="a"}', values: 40x700 90 90 0x800}
      - {series: 'treemem_fold_lag_seconds{instance="b"}', values: _x300 40x1200}
      - {series: treemem_fold_stopped_partitions, values: 0x1500}
      - {series: treemem_parked_spaces, values: 0x1500}
      - {series: 'treemem_dead_letters_total{instance="a"}', values: 7x1500}
      - {series: 'treemem_dead_letters_total{instance="b"}', values: _x300 7x1200}
      - {series: 'treemem_queue_backlog{queue="embed"}', values: 150000-100x1500}
      - {series: 'treemem_queue_backlog{queue="extract"}', values: 0+5x20 0x1480}
      - {series: treemem_extract_holds, values: 0x700 1x5 0x800}
      - {series: treemem_archive_problems, values: 0x1500}
      - {series: treemem_unarchived_events, values: 0+9x60 3+9x60 3+9x60 3+9x60 3x1260}
      - {series: treemem_pending_erasures, values: 1x60 0x1380 1x60}
      - {series: 'treemem_flags{kind="burst"}', values: 0x1500}
      - {series: 'treemem_nodes{status="active"}', values: 0+10x1500}
      - {series: 'treemem_nodes{status="quarantined"}', values: 4x700 1x800}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[26h])', eval_time: 25h, exp_samples: []}

  - name: a server that no API reaches
    interval: 1m
    input_series:
      - {series: 'treemem_server_up{server="kafka", instance="a"}', values: 1x4 0x9}
      - {series: 'treemem_server_up{server="kafka", instance="b"}', values: 1x4 0x9}
      - {series: 'treemem_server_up{server="valkey", instance="a"}', values: 1x14}
    alert_rule_test:
      - {alertname: TreememServerDown, eval_time: 6m, exp_alerts: []}
      - alertname: TreememServerDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, server: kafka}
            exp_annotations: {summary: "No API can use kafka."}

  - name: one of two replicas does not answer
    interval: 1m
    input_series:
      - {series: 'up{job="treemem-fold", instance="a"}', values: 1x20}
      - {series: 'up{job="treemem-fold", instance="b"}', values: 1x4 0x15}
    alert_rule_test:
      - {alertname: TreememTargetDown, eval_time: 8m, exp_alerts: []}
      - alertname: TreememTargetDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: treemem-fold, instance: b}
            exp_annotations: {summary: "treemem-fold at b does not answer."}

  - name: a role's last replica leaves discovery, while another role only scales down
    interval: 1m
    input_series:
      - {series: 'up{job="treemem-api", instance="a"}', values: 1x20}
      - {series: 'up{job="treemem-api", instance="b"}', values: 1x4 stale}
      - {series: 'up{job="treemem-embed", instance="c"}', values: 1x4 stale}
    alert_rule_test:
      - {alertname: TreememRoleMissing, eval_time: 8m, exp_alerts: []}
      - alertname: TreememRoleMissing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: treemem-embed}
            exp_annotations: {summary: "No treemem-embed answers."}

  - name: no API was ever found
    interval: 1m
    input_series:
      - {series: 'up{job="treemem-fold", instance="a"}', values: 1x10}
    alert_rule_test:
      - alertname: TreememRoleMissing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: treemem-api}
            exp_annotations: {summary: "No treemem-api answers."}

  - name: a job fails again and again
    interval: 1m
    input_series:
      - {series: 'treemem_job_failures_total{job_name="embed"}', values: 0+2x20}
      - {series: 'treemem_job_failures_total{job_name="fold"}', values: 0 5x19}
    alert_rule_test:
      - {alertname: TreememJobsFailing, eval_time: 9m, exp_alerts: []}
      - alertname: TreememJobsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: embed}
            exp_annotations: {summary: "The embed job keeps failing."}

  - name: a tenth of requests fail, with a status that was never seen before
    interval: 1m
    input_series:
      - {series: 'treemem_request_seconds_count{status="200"}', values: 0+90x30}
      - {series: 'treemem_request_seconds_count{status="503"}', values: _x10 10+10x20}
    alert_rule_test:
      - {alertname: TreememApiFailing, eval_time: 12m, exp_alerts: []}
      - alertname: TreememApiFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Over 5% of requests end in a 5xx."}

  - name: a route's first 500 and its second, but not a missed scrape
    interval: 1m
    input_series:
      - {series: 'treemem_request_seconds_count{route="/v1/recall", status="500"}', values: _x10 1x19 stale 1x28 2x9}
    alert_rule_test:
      - {alertname: TreememInternalError, eval_time: 9m, exp_alerts: []}
      - alertname: TreememInternalError
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, route: /v1/recall}
            exp_annotations: {summary: "/v1/recall answered 500."}
      - {alertname: TreememInternalError, eval_time: 45m, exp_alerts: []}
      - alertname: TreememInternalError
        eval_time: 62m
        exp_alerts:
          - exp_labels: {severity: warning, route: /v1/recall}
            exp_annotations: {summary: "/v1/recall answered 500."}

  - name: resumes fail or fail a check
    interval: 1m
    input_series:
      - {series: 'treemem_recoveries_total{result="ok"}', values: 0+25x20}
      - {series: 'treemem_recoveries_total{result="error"}', values: 0+1x20}
      - {series: 'treemem_recoveries_total{result="failed_check"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: TreememRecoveriesFailing, eval_time: 4m, exp_alerts: []}
      - alertname: TreememRecoveriesFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Over 5% of resumes fail, or fail a check."}

  - name: one partition falls behind
    interval: 1m
    input_series:
      - {series: 'treemem_fold_lag_seconds{partition="0"}', values: 0x10}
      - {series: 'treemem_fold_lag_seconds{partition="1"}', values: 0+60x10}
    alert_rule_test:
      - {alertname: TreememFoldLagging, eval_time: 5m, exp_alerts: []}
      - alertname: TreememFoldLagging
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The fold is over a minute behind the log."}

  - name: search falls behind
    interval: 1m
    input_series:
      - {series: 'treemem_projection_lag_seconds{projection="search"}', values: 0+60x10}
    alert_rule_test:
      - {alertname: TreememProjectionLag, eval_time: 5m, exp_alerts: []}
      - alertname: TreememProjectionLag
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, projection: search}
            exp_annotations: {summary: "The search projection is over a minute behind the fold."}

  - name: the fold stops
    interval: 1m
    input_series:
      - {series: treemem_fold_stopped_partitions, values: 0x4 16x5}
    alert_rule_test:
      - {alertname: TreememFoldStopped, eval_time: 4m, exp_alerts: []}
      - alertname: TreememFoldStopped
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The fold has stopped because the log changed."}

  - name: two APIs report a parked space, until it is mended
    interval: 1m
    input_series:
      - {series: 'treemem_parked_spaces{instance="a"}', values: 0 1x4 0}
      - {series: 'treemem_parked_spaces{instance="b"}', values: 0 1x4 0}
    alert_rule_test:
      - alertname: TreememSpaceParked
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "A space is parked, and cannot be read."}
      - {alertname: TreememSpaceParked, eval_time: 6m, exp_alerts: []}

  - name: a dead letter comes while the API is replaced, and is news for an hour
    interval: 1m
    input_series:
      - {series: 'treemem_dead_letters_total{instance="a"}', values: 3x9 stale}
      - {series: 'treemem_dead_letters_total{instance="b"}', values: _x12 4x70}
    alert_rule_test:
      - {alertname: TreememDeadLetters, eval_time: 9m, exp_alerts: []}
      - alertname: TreememDeadLetters
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A record was passed over in the last hour."}
      - {alertname: TreememDeadLetters, eval_time: 75m, exp_alerts: []}

  - name: a small backlog is stuck, and the fold's is left to its own alert
    interval: 1m
    input_series:
      - {series: 'treemem_queue_backlog{queue="extract"}', values: 3x40}
      - {series: 'treemem_queue_backlog{queue="embed"}', values: 0x40}
      - {series: 'treemem_queue_backlog{queue="fold"}', values: 3x40}
    alert_rule_test:
      - {alertname: TreememBacklogNotShrinking, eval_time: 25m, exp_alerts: []}
      - alertname: TreememBacklogNotShrinking
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, queue: extract}
            exp_annotations: {summary: "The extract backlog is not shrinking."}

  - name: a large backlog outruns workers that do take from it
    interval: 1m
    input_series:
      - {series: 'treemem_queue_backlog{queue="embed"}', values: 20000-10x4 21000-10x4 22000-10x4 23000-10x4 24000-10x4 25000-10x4 26000-10x4 27000-10x4 28000-10x4}
      - {series: 'treemem_queue_backlog{queue="extract"}', values: 20-1x4 30-1x4 40-1x4 50-1x4 60-1x4 70-1x4 80-1x4 90-1x4 100-1x4}
    alert_rule_test:
      - alertname: TreememBacklogNotShrinking
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, queue: embed}
            exp_annotations: {summary: "The embed backlog is not shrinking."}

  - name: extraction stays held
    interval: 1m
    input_series:
      - {series: treemem_extract_holds, values: 0 1x20}
    alert_rule_test:
      - {alertname: TreememExtractionHeld, eval_time: 10m, exp_alerts: []}
      - alertname: TreememExtractionHeld
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Extraction is held back."}

  - name: the archive has a problem
    interval: 1m
    input_series:
      - {series: treemem_archive_problems, values: 0 1x10}
    alert_rule_test:
      - {alertname: TreememArchiveProblem, eval_time: 4m, exp_alerts: []}
      - alertname: TreememArchiveProblem
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The archive is damaged or cannot be used."}

  - name: upkeep runs once and then no more
    interval: 1m
    input_series:
      - {series: treemem_unarchived_events, values: 0+9x60 0+9x320}
    alert_rule_test:
      - {alertname: TreememUnarchivedGrowing, eval_time: 5h, exp_alerts: []}
      - alertname: TreememUnarchivedGrowing
        eval_time: 6h10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The log grows, and nothing has been archived for hours."}

  - name: an erasure waits for a day, through a change of API and an outage
    interval: 1m
    input_series:
      - {series: 'treemem_pending_erasure_seconds{instance="a"}', values: 0x9 0+60x600 stale}
      - {series: 'treemem_pending_erasure_seconds{instance="b"}', values: _x640 37800+60x839 0x9}
    alert_rule_test:
      - {alertname: TreememErasureOverdue, eval_time: 23h, exp_alerts: []}
      - alertname: TreememErasureOverdue
        eval_time: 24h20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The log has held erased text for a day."}
      - {alertname: TreememErasureOverdue, eval_time: 24h45m, exp_alerts: []}

  - name: a burst of writes is flagged
    interval: 1m
    input_series:
      - {series: 'treemem_flags{kind="burst"}', values: 0x4 1x5}
      - {series: 'treemem_flags{kind="dominant"}', values: 0x10}
    alert_rule_test:
      - {alertname: TreememPoisoningSuspected, eval_time: 4m, exp_alerts: []}
      - alertname: TreememPoisoningSuspected
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, kind: burst}
            exp_annotations: {summary: "A space is flagged: burst."}

  - name: newly quarantined text is news for an hour
    interval: 1m
    input_series:
      - {series: 'treemem_nodes{status="quarantined"}', values: 2x4 3x70}
    alert_rule_test:
      - {alertname: TreememQuarantined, eval_time: 4m, exp_alerts: []}
      - alertname: TreememQuarantined
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations: {summary: "Text was quarantined in the last hour, and waits for review."}
      - {alertname: TreememQuarantined, eval_time: 70m, exp_alerts: []}

  - name: a tenant stays over its quota
    interval: 1m
    input_series:
      - {series: 'treemem_tenants_over_quota{quota="stored_bytes"}', values: 0x4 1x10}
    alert_rule_test:
      - {alertname: TreememTenantOverQuota, eval_time: 8m, exp_alerts: []}
      - alertname: TreememTenantOverQuota
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, quota: stored_bytes}
            exp_annotations: {summary: "A tenant is over its quota of stored_bytes."}

  - name: a plain record in an encrypted log is news for an hour
    interval: 1m
    input_series:
      - {series: treemem_plain_records_total, values: 0x4 1x70}
    alert_rule_test:
      - {alertname: TreememPlainRecords, eval_time: 4m, exp_alerts: []}
      - alertname: TreememPlainRecords
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "An encrypted log got plain records in the last hour."}
      - {alertname: TreememPlainRecords, eval_time: 70m, exp_alerts: []}
