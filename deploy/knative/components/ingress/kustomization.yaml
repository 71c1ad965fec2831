# An Ingress for the router. `prpod install` puts in the host of your configuration's url.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [ingress.yaml]
