# prpod keeps the last good configuration here. It ships empty, because the right to create
# a ConfigMap cannot be limited to one name, and the right to update one can.
apiVersion: v1
kind: ConfigMap
metadata:
  name: prpod-status
  namespace: prpod
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: read-config
  namespace: prpod
rules:
- {apiGroups: [""], resources: [configmaps], resourceNames: [prpod, prpod-status], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: write-status
  namespace: prpod
rules:
- {apiGroups: [""], resources: [configmaps], resourceNames: [prpod-status], verbs: [update]}
