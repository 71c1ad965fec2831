# Renders files that nobody has reviewed. It has no credential and no token, and may call nothing.
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: render
  namespace: prpod
  labels:
    app.kubernetes.io/part-of: prpod
    networking.knative.dev/visibility: cluster-local
spec:
  template:
    metadata:
      annotations:
        autoscaling.knative.dev/max-scale: "3"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      containerConcurrency: 1
      timeoutSeconds: 60
      containers:
      - name: render
        image: ko://github.com/prpod/prpod/functions/render
        readinessProbe: {httpGet: {path: /readyz}}
        livenessProbe: {httpGet: {path: /healthz}, timeoutSeconds: 5}
        resources:
          requests: {cpu: 20m, memory: 64Mi}
          limits: {cpu: "2", memory: 768Mi}
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        volumeMounts: [{name: work, mountPath: /tmp}]
      volumes: [{name: work, emptyDir: {sizeLimit: 128Mi}}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: render, namespace: prpod, labels: {app.kubernetes.io/part-of: prpod}}
spec:
  podSelector: {matchLabels: {serving.knative.dev/service: render}}
  policyTypes: [Egress]
