# Has cert-manager keep the wildcard certificate. `prpod install` puts in the host and the issuer.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [certificate.yaml]
