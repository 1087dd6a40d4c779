rule_files: [alerts.yaml]
tests:
  - name: all is well, and then all goes wrong
    interval: 1m
    input_series:
      - {series: automat_database_up, values: 1x20 0x20}
      - {series: automat_queue_age_seconds, values: 3x20 60+60x20}
      - {series: automat_watch_lag_seconds, values: 0x20 60+60x20}
      - {series: 'automat_http_requests_total{status="200"}', values: 0+100x41}
      - {series: 'automat_http_requests_total{status="503"}', values: 0x20 50+50x20}
      - {series: 'automat_deliveries_total{outcome="failed"}', values: 0x20 1+1x20}
      - {series: 'automat_last_good_backup_age_seconds{schedule="kept"}', values: 500000x41}
      - {series: 'automat_last_good_backup_age_seconds{schedule="missed"}', values: 90000x20 100000x20}
      - {series: automat_expiry_held, values: 0x20 1x20}
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 19m, exp_samples: []}
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 40m, exp_samples: [{value: 7}]}
      - {expr: 'count(ALERTS{alertstate="firing", alertname="AutomatDown"})', eval_time: 60m, exp_samples: [{value: 1}]}
