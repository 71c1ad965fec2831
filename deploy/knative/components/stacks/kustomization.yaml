# Gives the parts that fetch or render a stack's files the memory for it. `prpod install` adds this by
# itself when an app has a stack.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {group: serving.knative.dev, kind: Service, name: pr-opened|resync}
  patch: |
    - {op: replace, path: /spec/template/spec/containers/0/resources/limits/memory, value: 1Gi}
    - {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: PRPOD_RENDER_URL, value: "http://render.prpod.svc"}}
- target: {kind: Deployment, name: prpod}
  patch: |
    - {op: replace, path: /spec/template/spec/containers/0/resources/limits/memory, value: 1536Mi}
    - {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: TMPDIR, value: /data}}
