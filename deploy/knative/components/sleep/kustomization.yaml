# Keeps one Pod of pr-opened running, so that a wake does not wait for it to start. On Knative,
# `prpod install` adds this by itself when an app has sleepAfter.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {group: serving.knative.dev, kind: Service, name: pr-opened}
  patch: |
    - {op: add, path: /spec/template/metadata/annotations/autoscaling.knative.dev~1min-scale, value: "1"}
