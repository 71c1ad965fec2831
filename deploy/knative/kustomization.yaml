# prpod on Knative Serving. `prpod install` adds what depends on you: the configuration, the
# Secrets, and the roles in your apps' namespaces.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
- pairs: {app.kubernetes.io/part-of: prpod}
resources:
- ../common
- accounts.yaml
- functions.yaml
- bridge.yaml
- dispatch.yaml
- router.yaml
- nats.yaml
- schedule.yaml
- network.yaml
configMapGenerator:
- name: nats
  namespace: prpod
  files: [nats.conf]
