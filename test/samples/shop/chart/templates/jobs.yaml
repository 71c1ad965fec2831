{{- $jobs := dict "migrate" (list "pre-install,pre-upgrade" .Values.migration) "seed" (list "post-install" "insert into notes values ('seed')") }}
{{- range $name, $job := $jobs }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  annotations:
    helm.sh/hook: {{ first $job }}
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: {{ $name }}
        image: postgres:17
        {{ include "shop.security" $ }}
        command: [psql, -c, {{ last $job | quote }}]
        env: {{- include "shop.database" $ | nindent 8 }}
{{- end }}
