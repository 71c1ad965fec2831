// Package rbac knows the least that each part of prpod needs from Kubernetes.
package rbac

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// Installation says whose roles are wanted.
type Installation struct {
	// Namespace holds the service accounts.
	Namespace string
	// Standalone is `prpod serve`, with one account for everything.
	Standalone bool
}

type account struct {
	name                       string
	configMaps, pods, services string
}

func (i Installation) accounts() []account {
	if i.Standalone {
		return []account{{"prpod", "get list watch create update delete", "get list watch create delete", "get create update delete"}}
	}
	return []account{
		{"pr-opened", "get create update", "get list create delete", "get create update"},
		{"pr-closed", "get create update", "get list delete", ""},
		{"resync", "get list create update delete", "get list create delete", "get create update delete"},
		{"dispatch", "list watch", "list watch", ""},
		{"router", "list watch", "list watch", ""},
	}
}

const roleAndBinding = `---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: %[1]s
  namespace: %[2]q
  labels: {app.kubernetes.io/part-of: prpod, prpod/installation: %[3]q}
rules:
%[5]s---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: %[1]s
  namespace: %[2]q
  labels: {app.kubernetes.io/part-of: prpod, prpod/installation: %[3]q}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}
subjects:
- {kind: ServiceAccount, name: %[4]s, namespace: %[3]q}
`

// Write prints a Role and a RoleBinding for each account in each namespace of previews.
func (i Installation) Write(w io.Writer, namespaces []string) error {
	if slices.Contains(namespaces, i.Namespace) {
		return fmt.Errorf("an app has the namespace %q, where its Pods could mount prpod's own Secrets: give the app another", i.Namespace)
	}
	for _, namespace := range namespaces {
		for _, a := range i.accounts() {
			rules := rule("configmaps", a.configMaps) + rule("pods", a.pods) + rule("services", a.services)
			if _, err := fmt.Fprintf(w, roleAndBinding, i.Namespace+"-"+a.name, namespace, i.Namespace, a.name, rules); err != nil {
				return err
			}
		}
	}
	return nil
}

func rule(resource, verbs string) string {
	if verbs == "" {
		return ""
	}
	return fmt.Sprintf("- {apiGroups: [\"\"], resources: [%s], verbs: [%s]}\n", resource, strings.ReplaceAll(verbs, " ", ", "))
}
