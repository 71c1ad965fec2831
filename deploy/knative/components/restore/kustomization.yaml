# Ends the Pod Security exceptions whose date has passed, in every namespace.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [restore.yaml]
