# docs/operations.md says what to do about each. Every API reports the whole system's figures, so those are
# never summed, and a window takes in the series of APIs that have since been replaced.
groups:
  - name: treemem-processes
    rules:
      - alert: TreememServerDown
        expr: max by (server) (treemem_server_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No API can use {{ $labels.server }}."}

      - alert: TreememTargetDown
        expr: up{job=~"treemem-.+"} == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.job }} at {{ $labels.instance }} does not answer."}

      # A stopped container leaves discovery, and then has no `up` that could be 0.
      - alert: TreememRoleMissing
        expr: |
          (
            group by (job) (max_over_time(up{job=~"treemem-.+"}[1d]))
            or absent(up{job="treemem-api"})
          )
          unless on (job) up == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No {{ $labels.job }} answers."}

      - alert: TreememJobsFailing
        expr: sum by (job_name) (increase(treemem_job_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.job_name }} job keeps failing."}

  - name: treemem-api
    rules:
      - alert: TreememApiFailing
        expr: |
          sum(rate(treemem_request_seconds_count{status=~"5.."}[5m]))
          / sum(rate(treemem_request_seconds_count[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Over 5% of requests end in a 5xx."}

      # A route's first 500 starts a new series at 1, in which `increase` sees nothing.
      - alert: TreememInternalError
        expr: |
          group by (route) (
            increase(treemem_request_seconds_count{status="500"}[15m]) > 0
            or (
              treemem_request_seconds_count{status="500"}
              unless last_over_time(treemem_request_seconds_count{status="500"}[1h] offset 15m)
            )
          )
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.route }} answered 500."}

      - alert: TreememRecoveriesFailing
        expr: |
          sum(rate(treemem_recoveries_total{result!="ok"}[30m]))
          / sum(rate(treemem_recoveries_total[30m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Over 5% of resumes fail, or fail a check."}

  - name: treemem-fold
    rules:
      - alert: TreememFoldLagging
        expr: max(treemem_fold_lag_seconds) > 60
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The fold is over a minute behind the log."}

      - alert: TreememProjectionLag
        expr: max by (projection) (treemem_projection_lag_seconds) > 60
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The {{ $labels.projection }} projection is over a minute behind the fold."}

      - alert: TreememFoldStopped
        expr: max(treemem_fold_stopped_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The fold has stopped because the log changed."}

      - alert: TreememSpaceParked
        expr: max(treemem_parked_spaces) > 0
        labels: {severity: critical}
        annotations: {summary: "A space is parked, and cannot be read."}

      - alert: TreememDeadLetters
        expr: max(treemem_dead_letters_total) > min(min_over_time(treemem_dead_letters_total[1h]))
        labels: {severity: warning}
        annotations: {summary: "A record was passed over in the last hour."}

  - name: treemem-background
    rules:
      # Either stuck or outrun. On a gauge, `resets` counts the times that it fell.
      - alert: TreememBacklogNotShrinking
        expr: |
          (
            max by (queue) (treemem_queue_backlog{queue=~"embed|extract"}) > 0
            and max by (queue) (resets(treemem_queue_backlog[10m])) == 0
          )
          or (
            max by (queue) (treemem_queue_backlog{queue=~"embed|extract"}) > 10000
            and max by (queue) (delta(treemem_queue_backlog[10m])) >= 0
          )
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.queue }} backlog is not shrinking."}

      - alert: TreememExtractionHeld
        expr: max(treemem_extract_holds) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Extraction is held back."}

      - alert: TreememArchiveProblem
        expr: max(treemem_archive_problems) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The archive is damaged or cannot be used."}

      # The times assume hourly upkeep.
      - alert: TreememUnarchivedGrowing
        expr: |
          max(treemem_unarchived_events) > min(min_over_time(treemem_unarchived_events[3h]))
          and max(resets(treemem_unarchived_events[3h])) == 0
        for: 2h
        labels: {severity: warning}
        annotations: {summary: "The log grows, and nothing has been archived for hours."}

      - alert: TreememErasureOverdue
        expr: max(treemem_pending_erasure_seconds) > 86400
        labels: {severity: critical}
        annotations: {summary: "The log has held erased text for a day."}

  - name: treemem-tenants
    rules:
      - alert: TreememTenantOverQuota
        expr: max by (quota) (treemem_tenants_over_quota) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A tenant is over its quota of {{ $labels.quota }}."}

      - alert: TreememPlainRecords
        expr: sum(increase(treemem_plain_records_total[1h])) > 0
        labels: {severity: warning}
        annotations: {summary: "An encrypted log got plain records in the last hour."}

  - name: treemem-poisoning
    rules:
      - alert: TreememPoisoningSuspected
        expr: max by (kind) (treemem_flags) > 0
        labels: {severity: warning}
        annotations: {summary: "A space is flagged: {{ $labels.kind }}."}

      - alert: TreememQuarantined
        expr: |
          max(treemem_nodes{status="quarantined"})
          > min(min_over_time(treemem_nodes{status="quarantined"}[1h]))
        labels: {severity: info}
        annotations: {summary: "Text was quarantined in the last hour, and waits for review."}
