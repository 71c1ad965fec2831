# `prpod serve` as one Deployment, for clusters without Knative. `prpod install` adds
# the configuration, the Secrets, and the roles in your apps' namespaces.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
- pairs: {app.kubernetes.io/part-of: prpod}
resources:
- ../common
- account.yaml
- prpod.yaml
- network.yaml
