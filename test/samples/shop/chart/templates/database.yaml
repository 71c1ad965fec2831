apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-db
data:
  password: {{ randAlphaNum 24 | b64enc }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-db
spec:
  selector: {app: db}
  ports: [{port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  serviceName: {{ .Release.Name }}-db
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
      - name: db
        image: postgres:17
        {{ include "shop.security" . }}
        command:
        - sh
        - -c
        - |
          echo "$PGPASSWORD" >/data/password
          [ -f /data/pg/PG_VERSION ] || initdb -D /data/pg --no-locale -A scram-sha-256 --pwfile /data/password
          echo host all all all scram-sha-256 >/data/pg/pg_hba.conf
          exec postgres -D /data/pg -h 0.0.0.0 -k ''
        env: {{- include "shop.database" . | nindent 8 }}
        readinessProbe:
          exec: {command: [pg_isready, -h, 127.0.0.1]}
          periodSeconds: 2
          timeoutSeconds: 10
        volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Mi}}}
