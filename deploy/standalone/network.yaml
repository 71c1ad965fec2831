# Previews run code that nobody has reviewed. This keeps every other namespace from the admin port,
# unless you give it a label that lets it in.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: prpod, namespace: prpod}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: prpod}}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 8080}, {port: 8081}]
  - from: [{namespaceSelector: {matchLabels: {prpod/admin-client: "true"}}}]
    ports: [{port: 8082}]
