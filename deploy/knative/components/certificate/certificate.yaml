apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: previews, namespace: prpod}
spec:
  secretName: previews-tls
  dnsNames: ["*.preview.example.com"]
  issuerRef: {kind: ClusterIssuer, name: previews}
