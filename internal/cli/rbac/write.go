package rbac

import (
	"fmt"
	"io"
	"strings"
)

const roleAndBinding = `---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: %[1]s
  namespace: %[2]q
  labels: {app.kubernetes.io/part-of: prpod, prpod/installation: %[3]q}
rules:
%[4]s---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: %[1]s
  namespace: %[2]q
  labels: {app.kubernetes.io/part-of: prpod, prpod/installation: %[3]q}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}
subjects:
%[5]s`

// Write prints each role as a Role and a RoleBinding.
func (i Installation) Write(w io.Writer, roles []Role) error {
	for _, role := range roles {
		var rules, subjects strings.Builder
		for _, rule := range role.Rules {
			only := ""
			if rule.Name != "" {
				only = fmt.Sprintf(" resourceNames: [%q],", rule.Name)
			}
			fmt.Fprintf(&rules, "- {apiGroups: [%q], resources: [%s],%s verbs: [%s]}\n", rule.Group, rule.Resource, only, strings.Join(rule.Verbs, ", "))
		}
		for _, account := range role.Accounts {
			fmt.Fprintf(&subjects, "- {kind: ServiceAccount, name: %s, namespace: %q}\n", account, i.Namespace)
		}
		if _, err := fmt.Fprintf(w, roleAndBinding, role.Name, role.Namespace, i.Namespace, rules.String(), subjects.String()); err != nil {
			return err
		}
	}
	return nil
}
