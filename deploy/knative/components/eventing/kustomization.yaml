# Sends events through a Knative Broker, where your own services can subscribe too, and
# resyncs by PingSource. An event then counts as handled once the Broker has it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [eventing.yaml]
patches:
- patch: |
    {$patch: delete, apiVersion: batch/v1, kind: CronJob, metadata: {name: resync, namespace: prpod}}
- patch: |
    {$patch: delete, apiVersion: v1, kind: ServiceAccount, metadata: {name: schedule, namespace: prpod}}
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: dispatch, namespace: prpod}
    spec:
      template:
        spec:
          containers:
          - name: dispatch
            env:
            - {name: PRPOD_OPENED_URL, $patch: delete}
            - {name: PRPOD_CLOSED_URL, $patch: delete}
