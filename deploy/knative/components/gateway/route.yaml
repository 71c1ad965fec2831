apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: previews, namespace: prpod}
spec:
  parentRefs: [{name: previews}]
  hostnames: ["*.preview.example.com"]
  rules:
  - backendRefs: [{name: router, port: 80}]
