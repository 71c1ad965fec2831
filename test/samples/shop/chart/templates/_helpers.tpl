{{- define "shop.security" -}}
securityContext: {runAsNonRoot: true, runAsUser: 65532, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
{{- end }}

{{- define "shop.database" -}}
- {name: PGHOST, value: {{ .Release.Name }}-db}
- name: PGPASSWORD
  valueFrom: {secretKeyRef: {name: {{ .Release.Name }}-db, key: password}}
{{- end }}
