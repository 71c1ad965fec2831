apiVersion: v1
kind: ServiceAccount
metadata: {name: prpod, namespace: prpod}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: read-config, namespace: prpod}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: read-config}
subjects:
- {kind: ServiceAccount, name: prpod, namespace: prpod}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: write-status, namespace: prpod}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: write-status}
subjects:
- {kind: ServiceAccount, name: prpod, namespace: prpod}
