# A role cannot be limited by label. This does that for every account in prpod's namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: prpod-own-objects}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE, UPDATE, DELETE], scope: Namespaced}
  matchConditions:
  - name: by-prpod
    expression: request.userInfo.username.startsWith('system:serviceaccount:prpod:')
  - name: not-its-status
    expression: "!(request.namespace == 'prpod' && request.resource.resource == 'configmaps' && request.operation == 'UPDATE' && request.name == 'prpod-status')"
  # A StatefulSet that the first release made has claims without the labels. prpod may add them.
  - name: not-labeling-a-statefulsets-claim
    expression: >-
      !(request.resource.resource == 'persistentvolumeclaims' && request.operation == 'UPDATE' && object.spec == oldObject.spec &&
        object.metadata.?labels['prpod/pr'].hasValue() && object.metadata.name.matches('^.+-.*' + object.metadata.labels['prpod/pr'] + '.*-[0-9]+$'))
  validations:
  - expression: >-
      [object, oldObject].all(o, o == null || has(o.metadata.labels) && 'prpod/instance' in o.metadata.labels &&
        'app.kubernetes.io/managed-by' in o.metadata.labels && o.metadata.labels['app.kubernetes.io/managed-by'] == 'prpod')
    reason: Forbidden
    message: prpod's accounts may touch only objects with the labels app.kubernetes.io/managed-by=prpod and prpod/instance
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: prpod-own-objects}
spec:
  policyName: prpod-own-objects
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: prpod-previews}
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector: {matchLabels: {app.kubernetes.io/managed-by: prpod}}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    # These may be among an app's resources. Their Pods do not have prpod's labels.
    - {apiGroups: [apps, batch], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets, replicasets, jobs, cronjobs], operations: [CREATE, UPDATE]}
  variables:
  - name: spec
    expression: "dyn(object).spec.?jobTemplate.spec.template.spec.orValue(dyn(object).spec.?template.spec.orValue(dyn(object).spec))"
  - name: unpinned
    expression: >-
      (variables.spec.containers + variables.spec.?initContainers.orValue([]))
        .filter(c, !c.image.contains('@') && (!c.image.matches(':[^/]+$') || c.image.endsWith(':latest'))).map(c, c.name)
  validations:
  - expression: size(variables.unpinned) == 0
    messageExpression: "'give the image of ' + variables.unpinned[0] + ' a digest, or a tag other than latest'"
    message: give each image a digest, or a tag other than latest
  - expression: >-
      !variables.spec.?automountServiceAccountToken.orValue(true) &&
        variables.spec.?volumes.orValue([]).all(v, !has(v.projected) || v.projected.?sources.orValue([]).all(s, !has(s.serviceAccountToken)))
    message: "a preview should have no service account token: set automountServiceAccountToken to false, and remove any volume with one"
---
# It only warns. To enforce it, add a binding of your own with the action Deny.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: prpod-previews}
spec:
  policyName: prpod-previews
  validationActions: [Warn]
