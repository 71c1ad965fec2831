apiVersion: v1
kind: ServiceAccount
metadata: {name: restore, namespace: prpod}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: prpod-restore, labels: {app.kubernetes.io/part-of: prpod}}
rules:
- {apiGroups: [""], resources: [namespaces], verbs: [list, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: prpod-restore, labels: {app.kubernetes.io/part-of: prpod}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: prpod-restore}
subjects:
- {kind: ServiceAccount, name: restore, namespace: prpod}
---
# The role alone would let the account lower any namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: prpod-restore, labels: {app.kubernetes.io/part-of: prpod}}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [UPDATE]}
  matchConditions:
  - name: by-restore
    expression: request.userInfo.username == 'system:serviceaccount:prpod:restore'
  validations:
  - expression: "'prpod/exception' in oldObject.metadata.?annotations.orValue({}) && !('prpod/exception' in object.metadata.?annotations.orValue({}))"
    reason: Forbidden
    message: this account may change a namespace only to end its exception
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: prpod-restore, labels: {app.kubernetes.io/part-of: prpod}}
spec:
  policyName: prpod-restore
  validationActions: [Deny]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: restore, namespace: prpod}
spec:
  schedule: "*/15 * * * *"
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 2
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 300
      template:
        spec:
          serviceAccountName: restore
          enableServiceLinks: false
          restartPolicy: Never
          containers:
          - name: restore
            image: ko://github.com/prpod/prpod/cmd/prpod
            args: [baseline, restore, --all-namespaces]
            resources:
              requests: {cpu: 10m, memory: 16Mi}
              limits: {cpu: "1", memory: 128Mi}
            securityContext:
              runAsNonRoot: true
              runAsUser: 65532
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities: {drop: [ALL]}
              seccompProfile: {type: RuntimeDefault}
