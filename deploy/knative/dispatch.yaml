apiVersion: apps/v1
kind: Deployment
metadata: {name: dispatch, namespace: prpod}
spec:
  replicas: 1
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector: {matchLabels: {app.kubernetes.io/name: dispatch}}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: dispatch
        prpod/admin: "true" # how the commands and the kn plugin find the admin port
    spec:
      serviceAccountName: dispatch
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      containers:
      - name: dispatch
        image: ko://github.com/prpod/prpod/cmd/prpod
        args: [dispatch]
        env:
        - {name: PRPOD_CONFIG, value: "configmap:prpod/prpod"}
        - {name: PRPOD_ADMIN_ADDR, value: ":8082"}
        - {name: PRPOD_OPENED_URL, value: "http://pr-opened.prpod.svc"}
        - {name: PRPOD_CLOSED_URL, value: "http://pr-closed.prpod.svc"}
        - {name: PRPOD_RESYNC_URL, value: "http://resync.prpod.svc"}
        - name: PRPOD_GITHUB_URL # for the links to PRs on the admin port's pages
          valueFrom: {secretKeyRef: {name: prpod-github, key: PRPOD_GITHUB_URL, optional: true}}
        envFrom:
        - secretRef: {name: prpod-nats}
        ports:
        - {name: admin, containerPort: 8082}
        readinessProbe: {httpGet: {path: /readyz, port: admin}, periodSeconds: 2, timeoutSeconds: 3}
        livenessProbe: {httpGet: {path: /healthz, port: admin}, timeoutSeconds: 5}
        # Requests go on arriving for a moment after a Pod is deleted.
        lifecycle: {preStop: {sleep: {seconds: 5}}}
        resources:
          requests: {cpu: 20m, memory: 48Mi}
          limits: {cpu: "1", memory: 512Mi}
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata: {name: admin, namespace: prpod, labels: {app.kubernetes.io/component: admin}}
spec:
  selector: {app.kubernetes.io/name: dispatch}
  ports: [{name: admin, port: 8082, targetPort: admin}]
