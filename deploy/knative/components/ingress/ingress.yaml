apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: previews, namespace: prpod}
spec:
  tls:
  - hosts: ["*.preview.example.com"]
    secretName: previews-tls
  rules:
  - host: "*.preview.example.com"
    http:
      paths:
      - path: /
        pathType: Prefix
        backend: {service: {name: router, port: {name: http}}}
