# OpenShift gives a Pod's volumes a group from its namespace's range, and refuses any other.
# `prpod install` adds this by itself there.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: StatefulSet, name: nats}
  patch: |
    - {op: remove, path: /spec/template/spec/securityContext/fsGroup}
