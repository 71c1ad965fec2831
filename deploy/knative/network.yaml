# Previews run code that nobody has reviewed. These keep every other namespace from NATS and the admin port,
# unless you give it a label that lets it in.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: nats, namespace: prpod}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: nats}}
  policyTypes: [Ingress]
  ingress:
  - from: [{podSelector: {}}]
  - from: [{namespaceSelector: {matchLabels: {prpod/nats-client: "true"}}}]
    ports: [{port: 4222}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: dispatch, namespace: prpod}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: dispatch}}
  policyTypes: [Ingress]
  ingress:
  - from: [{podSelector: {}}]
  - from: [{namespaceSelector: {matchLabels: {prpod/admin-client: "true"}}}]
    ports: [{port: 8082}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: router, namespace: prpod}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: router}}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 8081}]
  - from: [{namespaceSelector: {matchLabels: {prpod/admin-client: "true"}}}]
    ports: [{port: 8082}]
