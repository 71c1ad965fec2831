apiVersion: apps/v1
kind: Deployment
metadata: {name: prpod, namespace: prpod}
spec:
  replicas: 1
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector: {matchLabels: {app.kubernetes.io/name: prpod}}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: prpod
        prpod/admin: "true" # how the commands and the kn plugin find the admin port
    spec:
      serviceAccountName: prpod
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      containers:
      - name: prpod
        image: ko://github.com/prpod/prpod/cmd/prpod
        args: [serve]
        env:
        - {name: PRPOD_CONFIG, value: "configmap:prpod/prpod"}
        - {name: PRPOD_ADMIN_ADDR, value: ":8082"}
        - {name: PRPOD_DATA_DIR, value: /data}
        - {name: DOCKER_CONFIG, value: /registry}
        envFrom:
        - secretRef: {name: prpod-github}
        - secretRef: {name: prpod-webhook, optional: true}
        - secretRef: {name: prpod-login, optional: true}
        ports:
        - {name: webhook, containerPort: 8080}
        - {name: http, containerPort: 8081}
        - {name: admin, containerPort: 8082}
        readinessProbe: {httpGet: {path: /readyz, port: admin}, periodSeconds: 2, timeoutSeconds: 3}
        livenessProbe: {httpGet: {path: /healthz, port: admin}, timeoutSeconds: 5}
        # Requests go on arriving for a moment after a Pod is deleted.
        lifecycle: {preStop: {sleep: {seconds: 5}}}
        resources:
          requests: {cpu: 20m, memory: 96Mi}
          limits: {cpu: "1", memory: 512Mi}
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        volumeMounts: [{name: data, mountPath: /data}, {name: registry, mountPath: /registry, readOnly: true}]
      volumes:
      # A volume that outlives the Pod would forbid the surge, and so drop webhooks on each
      # upgrade. Events that are still waiting go with the Pod, and a resync makes up for them.
      - {name: data, emptyDir: {sizeLimit: 1Gi}}
      - {name: registry, secret: {secretName: prpod-registry, optional: true, items: [{key: .dockerconfigjson, path: config.json}]}}
---
apiVersion: v1
kind: Service
metadata: {name: webhook, namespace: prpod}
spec:
  selector: {app.kubernetes.io/name: prpod}
  ports: [{name: webhook, port: 80, targetPort: webhook}]
---
apiVersion: v1
kind: Service
metadata: {name: router, namespace: prpod}
spec:
  selector: {app.kubernetes.io/name: prpod}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: v1
kind: Service
metadata: {name: admin, namespace: prpod, labels: {app.kubernetes.io/component: admin}}
spec:
  selector: {app.kubernetes.io/name: prpod}
  ports: [{name: admin, port: 8082, targetPort: admin}]
