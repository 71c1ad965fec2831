apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: prpod, namespace: prpod}
spec:
  selector: {matchLabels: {app.kubernetes.io/component: admin}}
  endpoints:
  - {port: admin, path: /metrics, interval: 30s}
