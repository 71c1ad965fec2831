apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: nats, namespace: prpod}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app.kubernetes.io/name: nats}}
