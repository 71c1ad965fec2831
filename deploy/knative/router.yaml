apiVersion: apps/v1
kind: Deployment
metadata: {name: router, namespace: prpod}
spec:
  replicas: 2
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector: {matchLabels: {app.kubernetes.io/name: router}}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: router
    spec:
      serviceAccountName: router
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector: {matchLabels: {app.kubernetes.io/name: router}}
      containers:
      - name: router
        image: ko://github.com/prpod/prpod/cmd/prpod
        args: [route]
        env:
        - {name: PRPOD_CONFIG, value: "configmap:prpod/prpod"}
        - {name: PRPOD_ADMIN_ADDR, value: ":8082"}
        - {name: PRPOD_CONSOLE_URL, value: "http://console.prpod.svc"}
        - {name: PRPOD_BRIDGE_URL, value: "http://bridge.prpod.svc"}
        - name: PRPOD_LOGIN_KEY # and nothing else of that Secret
          valueFrom: {secretKeyRef: {name: prpod-login, key: PRPOD_LOGIN_KEY, optional: true}}
        ports:
        - {name: http, containerPort: 8081}
        - {name: admin, containerPort: 8082}
        readinessProbe: {httpGet: {path: /readyz, port: admin}, periodSeconds: 2, timeoutSeconds: 3}
        livenessProbe: {httpGet: {path: /healthz, port: admin}, timeoutSeconds: 5}
        # Requests go on arriving for a moment after a Pod is deleted.
        lifecycle: {preStop: {sleep: {seconds: 5}}}
        resources:
          requests: {cpu: 20m, memory: 32Mi}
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
metadata: {name: router, namespace: prpod}
spec:
  selector: {app.kubernetes.io/name: router}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: router, namespace: prpod}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app.kubernetes.io/name: router}}
