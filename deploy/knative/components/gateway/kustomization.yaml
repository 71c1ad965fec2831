# An HTTPRoute for the router. `task deploy` puts in the host of your configuration's url.
# Patch parentRefs to name your Gateway.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [route.yaml]
