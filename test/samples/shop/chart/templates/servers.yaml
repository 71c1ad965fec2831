{{- range $name := list "web" "api" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
spec:
  selector:
    matchLabels: {app: {{ $name }}}
  template:
    metadata:
      labels: {app: {{ $name }}}
    spec:
      containers:
      - name: {{ $name }}
        image: {{ $.Values.image }}
        {{ include "shop.security" $ }}
        ports: [{name: http, containerPort: 8080}]
        envFrom: [{configMapRef: {name: {{ $name }}}}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
data:
  GREETING: {{ eq $name "web" | ternary $.Values.greeting "api" | quote }}
  UPSTREAM: http://api
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  type: {{ eq $name "web" | ternary "LoadBalancer" "ClusterIP" }}
  selector: {app: {{ $name }}}
  ports: [{name: http, port: 80, targetPort: http}]
{{- end }}
