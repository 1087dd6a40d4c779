groups:
  - name: automat
    rules:
      - alert: AutomatDown
        expr: absent(automat_database_up)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: No replica of the portal is being scraped. Check its pods.}
      - alert: AutomatDatabaseUnreachable
        expr: min(automat_database_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: The portal cannot reach PostgreSQL. Run automat doctor.}
      - alert: AutomatQueueStuck
        expr: max(automat_queue_age_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations: {summary: An approved request is not being delivered. Its page says why.}
      - alert: AutomatStatusStale
        expr: max(automat_watch_lag_seconds) > 120
        for: 5m
        labels: {severity: warning}
        annotations: {summary: The health of some resources is out of date. The Platform page says why.}
      - alert: AutomatCallsFailing
        expr: sum(rate(automat_http_requests_total{status=~"5.."}[5m])) / sum(rate(automat_http_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations: {summary: More than one call in twenty fails. Read the portal's log.}
      - alert: AutomatDeliveriesFailing
        expr: sum(increase(automat_deliveries_total{outcome="failed"}[15m])) > 5
        labels: {severity: warning}
        annotations: {summary: Deliveries keep failing. The Platform page lists them.}
      - alert: AutomatBackupsFailing
        expr: max(automat_last_good_backup_age_seconds{schedule="missed"}) > 26 * 3600
        for: 5m
        labels: {severity: critical}
        annotations: {summary: A database misses its scheduled backups and has had no good one for over a day. The Platform page lists it.}
      - alert: AutomatExpiryHeld
        expr: max(automat_expiry_held) == 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Nothing expires since the portal's database was restored. Review what is due on the Platform page.}
