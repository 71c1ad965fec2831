rule_files: [rules.yaml]
tests:
- name: all is well, with one broken commit
  interval: 1m
  input_series:
  - {series: prpod_last_good_resync_timestamp_seconds, values: 0+60x60}
  - {series: prpod_queue_oldest_age_seconds, values: 2+0x60}
  - {series: 'prpod_github_quota_remaining{repository="a/b"}', values: 600+0x60}
  - {series: 'prpod_github_quota_limit{repository="a/b"}', values: 5000+0x60}
  - {series: 'prpod_previews{app="web", state="failed"}', values: 1+0x60}
  - {series: 'prpod_previews{app="web", state="ready"}', values: 0+0x60}
  - {series: 'prpod_previews{app="api", state="failed"}', values: 3+0x60}
  - {series: 'prpod_previews{app="api", state="ready"}', values: 9+0x60}
  - {series: 'prpod_previews{app="shop", state="failed"}', values: 3+0x60}
  - {series: 'prpod_previews{app="shop", state="ready"}', values: 0+0x60}
  - {series: 'prpod_previews{app="shop", state="asleep"}', values: 9+0x60}
  promql_expr_test:
  - {expr: ALERTS, eval_time: 50m, exp_samples: []}

- name: everything is wrong, and two copies of dispatch say so
  interval: 1m
  input_series:
  - {series: 'prpod_last_good_resync_timestamp_seconds{pod="a"}', values: 0+0x60}
  - {series: 'prpod_last_good_resync_timestamp_seconds{pod="b"}', values: 0+0x60}
  - {series: prpod_queue_oldest_age_seconds, values: 0+60x60}
  - {series: 'prpod_github_quota_remaining{repository="a/b"}', values: 400+0x60}
  - {series: 'prpod_github_quota_limit{repository="a/b"}', values: 5000+0x60}
  - {series: 'prpod_previews{app="web", state="failed", pod="a"}', values: 3+0x60}
  - {series: 'prpod_previews{app="web", state="failed", pod="b"}', values: 3+0x60}
  - {series: 'prpod_previews{app="web", state="ready", pod="a"}', values: 2+0x60}
  promql_expr_test:
  - {expr: 'ALERTS{alertstate="firing"}', eval_time: 4m, exp_samples: []}
  - expr: count by (alertname, app, repository) (ALERTS{alertstate="firing"})
    eval_time: 22m
    exp_samples:
    - {labels: '{alertname="PrpodResyncOverdue"}', value: 1}
    - {labels: '{alertname="PrpodQueueStuck"}', value: 1}
    - {labels: '{alertname="PrpodQuotaLow", repository="a/b"}', value: 1}
    - {labels: '{alertname="PrpodPreviewsFailing", app="web"}', value: 1}

- name: what is not known is not taken to be well
  interval: 1m
  input_series:
  - {series: prpod_nats_up, values: 0+0x60}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 11m
    exp_samples:
    - {labels: '{alertname="PrpodResyncOverdue"}', value: 1}
    - {labels: '{alertname="PrpodQueueStuck"}', value: 1}
