# Where people sign in. On Knative, `prpod install` adds this by itself when the configuration has a login.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [console.yaml]
