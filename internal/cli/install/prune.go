package install

import (
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/cli/rbac"
	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
)

// findStale lists what an earlier run applied and this one does not, in the order in which to delete it.
func (p *Plan) findStale(ctx context.Context) (stale []*object, _ error) {
	for _, o := range p.found.installed {
		if !wasAppliedByUs(o) || contains(p.objects, o) || isData(o) {
			continue
		}
		needed, err := p.previewsNeed(ctx, o)
		if err != nil {
			return nil, err
		}
		if !needed {
			stale = append(stale, o)
		}
	}
	slices.SortStableFunc(stale, func(a, b *object) int { return applyOrder(b, a) })
	return stale, nil
}

// previewsNeed is for an object that the configuration no longer calls for. What has left the
// configuration runs on until its PR closes or is pushed to.
func (p *Plan) previewsNeed(ctx context.Context, o *object) (bool, error) {
	rights := rbac.Installation{Namespace: Namespace}
	switch {
	case isForStacks(o):
		return p.found.hasStacks && !p.Config.HasStacks(), nil
	case is(o, networkPolicyKind) && o.GetName() == rights.ResourcesPolicyName() && p.Config.Login != nil:
		return p.client.hasAny(ctx, "v1", "pods", o.GetNamespace(), "!"+preview.LabelSHA)
	case is(o, roleKind, roleBindingKind) && rights.OutlivesItsApp(o.GetName()):
		return p.hasObjectsFor(ctx, o.GetNamespace(), o.GetName())
	}
	return false, nil
}

// isForStacks knows that only stacks and the component restore have rights in the whole cluster.
func isForStacks(o *object) bool {
	return is(o, rightsKinds()...) && o.GetNamespace() == "" && o.GetName() != "prpod-restore"
}

// isData is for what an overlay may have added, too. A StatefulSet's claims were never applied, and so are never pruned.
func isData(o *object) bool {
	return slices.Contains([]string{"Namespace", "Secret", "PersistentVolumeClaim", "PersistentVolume", "CustomResourceDefinition"}, o.GetKind()) ||
		is(o, configMapKind) && o.GetNamespace() == Namespace && slices.Contains([]string{recordName, "prpod-status"}, o.GetName())
}

// hasObjectsFor reports whether previews still have objects of the one resource that a role is for.
func (p *Plan) hasObjectsFor(ctx context.Context, namespace, name string) (bool, error) {
	role, err := get[rbacv1.Role](ctx, p.client, roleKind, namespace, name)
	if role == nil || len(role.Rules) == 0 {
		return false, err
	}
	group, apiVersion := role.Rules[0].APIGroups[0], "v1" // the API server takes no rule without a group and a resource
	if group != "" {
		var served metav1.APIGroup
		if err := cluster.Decode(ctx, p.client.JSON("GET", "").AbsPath("/apis", group), &served); err != nil {
			return false, cluster.IgnoreGone(err)
		}
		apiVersion = served.PreferredVersion.GroupVersion
	}
	return p.client.hasAny(ctx, apiVersion, role.Rules[0].Resources[0], role.Namespace, preview.InstanceSelector(p.Config.Instance))
}

// namespacesWithRoles lists the apps' namespaces, of today and of earlier.
func namespacesWithRoles(installed []*object) (names []string) {
	for _, role := range only(installed, roleKind) {
		if role.GetLabels()[rbac.LabelInstallation] == Namespace {
			names = append(names, role.GetNamespace())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
