# Leaves NATS out. `prpod install` adds this by itself when PRPOD_NATS_URL names another one.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- patch: |
    {$patch: delete, apiVersion: apps/v1, kind: StatefulSet, metadata: {name: nats, namespace: prpod}}
- patch: |
    {$patch: delete, apiVersion: v1, kind: Service, metadata: {name: nats, namespace: prpod}}
- patch: |
    {$patch: delete, apiVersion: v1, kind: Service, metadata: {name: nats-nodes, namespace: prpod}}
- patch: |
    {$patch: delete, apiVersion: v1, kind: ServiceAccount, metadata: {name: nats, namespace: prpod}}
- patch: |
    {$patch: delete, apiVersion: v1, kind: ConfigMap, metadata: {name: nats, namespace: prpod}}
- patch: |
    {$patch: delete, apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: nats, namespace: prpod}}
