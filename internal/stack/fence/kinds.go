package fence

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// clusterWide has the kinds outside any namespace that charts are known to have. It only chooses the
// words of a refusal.
var clusterWide = strings.Fields(`
	APIService CSIDriver ClusterIssuer ClusterRole ClusterRoleBinding CustomResourceDefinition IngressClass
	MutatingWebhookConfiguration PersistentVolume PodSecurityPolicy PriorityClass RuntimeClass StorageClass
	ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration`)

func (p *passage) checkKind(object stack.Object) bool {
	version := object.Content.GroupVersionKind()
	kind := version.GroupKind()
	switch {
	case kind == preview.Namespace:
		return true // for checkNamespace
	case stack.IsRoute(kind):
		return p.leaveOut(object, "the preview's links lead to its Services")
	case isBuiltIn(kind) && slices.Contains([]string{"NetworkPolicy", "ResourceQuota", "LimitRange"}, kind.Kind):
		return p.leaveOut(object, "the namespace has its own")
	case slices.Contains(clusterWide, kind.Kind):
		return p.refuseKind(object, "is cluster-wide, and a preview has only its namespace")
	case slices.Contains(p.Spec.CustomKinds(), kind):
		return true
	case !isBuiltIn(kind):
		return p.refuseKind(object, "is of a custom kind: if previews may have it, add %s/%s to the stack's allowKinds", kind.Group, kind.Kind)
	}
	at := slices.IndexFunc(stack.Writable(), func(r stack.Resource) bool { return r.Kind.Kind == kind.Kind })
	switch {
	case at < 0:
		return p.refuseKind(object, "is of a kind that is misspelt, or that a preview cannot have")
	case !stack.IsWritable(kind) || strings.Contains(version.Version, "beta") || strings.Contains(version.Version, "alpha"):
		return p.refuse(object, "has the apiVersion %s, which Kubernetes does not serve: write %s", object.Content.GetAPIVersion(), stack.Writable()[at].APIVersion)
	}
	return true
}

func isBuiltIn(kind schema.GroupKind) bool {
	return !strings.Contains(kind.Group, ".") || strings.HasSuffix(kind.Group, ".k8s.io")
}
