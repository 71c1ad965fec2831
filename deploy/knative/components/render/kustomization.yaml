# The fourth function. On Knative, `prpod install` adds this by itself when an app has a stack.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [render.yaml]
