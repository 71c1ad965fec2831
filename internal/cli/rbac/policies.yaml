---
# A role cannot be limited by label or by pattern. This holds prpod to the namespaces that it has made.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ index .Names 0 }}
  labels: {app.kubernetes.io/part-of: prpod}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
  - name: by-prpod
    expression: request.userInfo.username.startsWith('system:serviceaccount:{{ .Installation }}:')
  # That account has no right for stacks, and a policy of its own.
  - name: not-by-restore
    expression: request.userInfo.username != 'system:serviceaccount:{{ .Installation }}:restore'
  validations:
  - expression: >-
      [object, oldObject].all(o, o == null ||
        o.metadata.?labels['app.kubernetes.io/managed-by'].orValue('') == 'prpod' &&
        o.metadata.?labels['prpod/stack'].orValue('') == '{{ .Instance }}' &&
        o.metadata.name.matches('^{{ .Prefix }}.+-pr-[0-9]+$'))
    reason: Forbidden
    message: prpod's accounts may touch only the namespaces of its stacks
  - expression: object == null || object.metadata.?labels['pod-security.kubernetes.io/enforce'].orValue('') in ['baseline', 'restricted']
    reason: Forbidden
    message: a stack's namespace must enforce the Pod Security level baseline or restricted
---
# prpod may create bindings anywhere, since a stack's namespace is new. This holds it to three.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ index .Names 1 }}
  labels: {app.kubernetes.io/part-of: prpod}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], resources: [rolebindings], operations: [CREATE]}
  matchConditions:
  - name: by-prpod
    expression: request.userInfo.username.startsWith('system:serviceaccount:{{ .Installation }}:')
  variables:
  - name: inStack
    expression: has(namespaceObject.metadata.labels) && 'prpod/stack' in namespaceObject.metadata.labels && namespaceObject.metadata.labels['prpod/stack'] == '{{ .Instance }}'
  - name: subjects
    expression: object.?subjects.orValue([]).map(s, s.kind + ' ' + s.?namespace.orValue('') + '/' + s.name)
  validations:
  # Where an app has bindings in its resources, prpod has a role for those, which includes patch.
  - expression: >-
      !variables.inStack && !(object.roleRef.name in ['{{ .GuardRole }}', '{{ .ApplyRole }}', '{{ .LogsRole }}']) &&
        authorizer.group('rbac.authorization.k8s.io').resource('rolebindings').namespace(request.namespace).check('patch').allowed() ||
      variables.inStack && object.roleRef.kind == 'ClusterRole' && (
        object.roleRef.name in ['{{ .GuardRole }}', '{{ .LogsRole }}'] && variables.subjects == ['User /' + request.userInfo.username] ||
        object.roleRef.name == '{{ .ApplyRole }}' && variables.subjects == ['ServiceAccount ' + request.namespace + '/prpod.apply'])
    reason: Forbidden
    message: prpod's accounts may bind only its three roles for stacks, to itself, in a stack's namespace
---
# What no stack may have, since it would lead out of its namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ index .Names 2 }}
  labels: {app.kubernetes.io/part-of: prpod}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector: {matchLabels: {prpod/stack: "{{ .Instance }}"}}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts, secrets, services], operations: [CREATE, UPDATE]}
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    - {apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], resources: [roles, rolebindings], operations: [CREATE, UPDATE, DELETE]}
  variables:
  - name: kind
    expression: request.kind.kind
  - name: byStack
    expression: request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':')
  validations:
  - expression: variables.kind != 'ServiceAccount' || object.metadata.name != 'prpod.apply'
    reason: Forbidden
    message: no account may have the name prpod.apply
  - expression: variables.kind != 'Secret' || object.?type.orValue('') != 'kubernetes.io/service-account-token'
    reason: Forbidden
    message: a stack may have no Secret with a service account's token
  - expression: >-
      variables.kind != 'Service' || size(object.spec.?externalIPs.orValue([])) == 0 &&
        !(variables.byStack && object.spec.?type.orValue('') in ['NodePort', 'LoadBalancer'])
    reason: Forbidden
    message: a stack's Service may have no externalIPs, node port or load balancer
  - expression: variables.kind != 'Pod' || !object.spec.?priorityClassName.orValue('').startsWith('system-')
    reason: Forbidden
    message: a stack's Pod may have no system priority class
  - expression: >-
      variables.kind != 'Role' || !variables.byStack || object == null || !has(object.rules) || object.rules == null ||
        object.rules.all(r, r.verbs.all(verb, verb in ['get', 'list', 'watch']))
    reason: Forbidden
    message: a stack's Role may only read
  - expression: >-
      variables.kind != 'RoleBinding' || !variables.byStack || [object, oldObject].all(o, o == null ||
        o.roleRef.kind == 'Role' && !o.metadata.name.startsWith('prpod.') &&
        o.?subjects.orValue([]).all(s, s.kind == 'ServiceAccount' && s.?namespace.orValue(request.namespace) == request.namespace))
    reason: Forbidden
    message: a stack may bind only its own Roles, to its own accounts
{{- range .Names }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
  labels: {app.kubernetes.io/part-of: prpod}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
{{- end }}
