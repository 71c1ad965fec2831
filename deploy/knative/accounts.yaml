# One account per part. Their rights in the apps' namespaces come from `prpod rbac`.
apiVersion: v1
kind: ServiceAccount
metadata: {name: pr-opened, namespace: prpod}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: pr-closed, namespace: prpod}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: resync, namespace: prpod}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: dispatch, namespace: prpod}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: router, namespace: prpod}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: bridge, namespace: prpod}
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: nats, namespace: prpod}
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: schedule, namespace: prpod}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: read-config, namespace: prpod}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: read-config}
subjects:
- {kind: ServiceAccount, name: pr-opened, namespace: prpod}
- {kind: ServiceAccount, name: pr-closed, namespace: prpod}
- {kind: ServiceAccount, name: resync, namespace: prpod}
- {kind: ServiceAccount, name: dispatch, namespace: prpod}
- {kind: ServiceAccount, name: router, namespace: prpod}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: write-status, namespace: prpod}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: write-status}
subjects:
- {kind: ServiceAccount, name: pr-opened, namespace: prpod}
- {kind: ServiceAccount, name: pr-closed, namespace: prpod}
- {kind: ServiceAccount, name: resync, namespace: prpod}
