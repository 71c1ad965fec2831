# What the Knative and the standalone installation share.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- status.yaml
- policies.yaml
