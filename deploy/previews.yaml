# The default namespace for previews. All this is created once and never applied again, so
# that a later deploy undoes no raise, no exception and no quota that you have tuned.
apiVersion: v1
kind: Namespace
metadata:
  name: previews
  labels:
    app.kubernetes.io/part-of: prpod
    # Pinned, so that an upgrade of the cluster changes no policy.
    pod-security.kubernetes.io/enforce: baseline
    pod-security.kubernetes.io/enforce-version: v1.30
    pod-security.kubernetes.io/warn: restricted
    pod-security.kubernetes.io/warn-version: v1.30
    pod-security.kubernetes.io/audit: restricted
    pod-security.kubernetes.io/audit-version: v1.30
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: previews, namespace: previews}
spec:
  hard:
    pods: "500"
    requests.cpu: "32"
    requests.memory: 64Gi
    requests.storage: 100Gi
    services.loadbalancers: "0"
    services.nodeports: "0"
---
# For containers that set none of their own.
apiVersion: v1
kind: LimitRange
metadata: {name: previews, namespace: previews}
spec:
  limits:
  - type: Container
    defaultRequest: {cpu: 10m, memory: 64Mi}
    default: {memory: 1Gi}
