apiVersion: v1
kind: ServiceAccount
metadata: {name: console, namespace: prpod, labels: {app.kubernetes.io/part-of: prpod}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: console-read-config, namespace: prpod, labels: {app.kubernetes.io/part-of: prpod}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: read-config}
subjects:
- {kind: ServiceAccount, name: console, namespace: prpod}
---
# One is enough: sessions go on working while it is away.
apiVersion: apps/v1
kind: Deployment
metadata: {name: console, namespace: prpod, labels: {app.kubernetes.io/part-of: prpod}}
spec:
  replicas: 1
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector: {matchLabels: {app.kubernetes.io/name: console}}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: console
    spec:
      serviceAccountName: console
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      containers:
      - name: console
        image: ko://github.com/prpod/prpod/cmd/prpod
        args: [console]
        env:
        - {name: PRPOD_CONFIG, value: "configmap:prpod/prpod"}
        - {name: PRPOD_ADMIN_ADDR, value: ":8082"}
        envFrom:
        - secretRef: {name: prpod-github}
        - secretRef: {name: prpod-login, optional: true}
        ports:
        - {name: http, containerPort: 8083}
        - {name: admin, containerPort: 8082}
        readinessProbe: {httpGet: {path: /readyz, port: admin}, periodSeconds: 2, timeoutSeconds: 3}
        livenessProbe: {httpGet: {path: /healthz, port: admin}, timeoutSeconds: 5}
        # Requests go on arriving for a moment after a Pod is deleted.
        lifecycle: {preStop: {sleep: {seconds: 5}}}
        resources:
          requests: {cpu: 10m, memory: 32Mi}
          limits: {cpu: "1", memory: 256Mi}
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata: {name: console, namespace: prpod, labels: {app.kubernetes.io/part-of: prpod}}
spec:
  selector: {app.kubernetes.io/name: console}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: console, namespace: prpod, labels: {app.kubernetes.io/part-of: prpod}}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: console}}
  policyTypes: [Ingress]
  ingress:
  - from: [{podSelector: {matchLabels: {app.kubernetes.io/name: router}}}]
    ports: [{port: 8083}]
