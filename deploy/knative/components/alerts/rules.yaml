# Every copy of dispatch reports the same shared figures, so the rules take the max of them.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: prpod, namespace: prpod}
spec:
  groups:
  - name: prpod
    rules:
    - alert: PrpodResyncOverdue
      expr: time() - max(prpod_last_good_resync_timestamp_seconds) > 600 or absent(prpod_last_good_resync_timestamp_seconds)
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: No resync is known to have gone well lately. Run prpod doctor.
    - alert: PrpodQueueStuck
      expr: max(prpod_queue_oldest_age_seconds) > 300 or absent(prpod_queue_oldest_age_seconds)
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: An event is not being handled, or the queue cannot be seen. Run prpod doctor.
    - alert: PrpodQuotaLow
      expr: min by (repository) (prpod_github_quota_remaining / prpod_github_quota_limit) < 0.1
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: Under a tenth of GitHub's quota is left for {{ $labels.repository }}.
    # One broken commit is its author's business.
    - alert: PrpodPreviewsFailing
      expr: >-
        max by (app) (prpod_previews{state="failed"}) >= 2 and
        max by (app) (prpod_previews{state="failed"}) >
        sum by (app) (max by (app, state) (prpod_previews{state=~"ready|asleep"}))
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: More previews of {{ $labels.app }} are failing than are ready or asleep. Run prpod list.
