package fence

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// checkRole keeps a Role that only reads. The API server also refuses one that grants more than the
// account that applies it has.
func (p *passage) checkRole(object stack.Object) bool {
	if !preview.KeyOf(object.Content).Is(preview.Role) {
		return true
	}
	var role rbacv1.Role
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Content.Object, &role); err != nil {
		return p.refuse(object, "is not a valid Role: %s", err)
	}
	for _, rule := range role.Rules {
		switch {
		case slices.ContainsFunc(rule.Verbs, func(verb string) bool { return !slices.Contains(stack.ReadVerbs(), verb) }):
			return p.leaveOut(object, "a preview's Roles may only read")
		case !isReadable(rule):
			return p.leaveOut(object, "a preview's Roles may read only the ordinary kinds")
		}
	}
	return true
}

func isReadable(rule rbacv1.PolicyRule) bool {
	readable := slices.Concat(stack.Writable(), stack.ReadOnly())
	for _, group := range rule.APIGroups {
		for _, plural := range rule.Resources {
			if !slices.ContainsFunc(readable, func(r stack.Resource) bool { return r.GroupKind().Group == group && r.Plural == plural }) {
				return false
			}
		}
	}
	return len(rule.NonResourceURLs) == 0
}

// checkBinding keeps a binding of a kept Role to the stack's own accounts. Any other subject could
// read the preview's Secrets from outside.
func (p *passage) checkBinding(object stack.Object) bool {
	if !preview.KeyOf(object.Content).Is(preview.RoleBinding) {
		return true
	}
	var binding rbacv1.RoleBinding
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Content.Object, &binding); err != nil {
		return p.refuse(object, "is not a valid RoleBinding: %s", err)
	}
	role := preview.Key{GroupKind: preview.Role, Name: binding.RoleRef.Name}
	switch {
	case binding.RoleRef.Kind != role.Kind || !slices.ContainsFunc(p.objects, func(o stack.Object) bool { return preview.KeyOf(o.Content) == role }):
		return p.leaveOut(object, "the preview lacks the role that is bound")
	case slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool { return s.Kind != rbacv1.ServiceAccountKind || !p.isOwn(s.Namespace) }):
		return p.leaveOut(object, "a preview's Roles are only for its own accounts")
	}
	for _, subject := range preview.ItemsAt(object.Content.Object, "subjects") {
		subject["namespace"] = p.namespace
	}
	return true
}
