# Keeps one Pod of pr-opened, of pr-closed and of any render running, so that no event waits for a cold start.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {group: serving.knative.dev, kind: Service, name: pr-opened|pr-closed|render}
  patch: |
    - {op: add, path: /spec/template/metadata/annotations/autoscaling.knative.dev~1min-scale, value: "1"}
