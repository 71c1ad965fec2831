package stack

import (
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/prpod/prpod/internal/preview"
)

// Resource is a kind, with the name that roles know it by.
type Resource struct {
	preview.Kind
	Plural string
}

// Writable lists the built-in kinds that a stack may have.
var Writable = sync.OnceValue(func() []Resource {
	return resources(`
		v1 ConfigMap configmaps
		v1 PersistentVolumeClaim persistentvolumeclaims
		v1 Pod pods
		v1 Secret secrets
		v1 Service services
		v1 ServiceAccount serviceaccounts
		apps/v1 DaemonSet daemonsets
		apps/v1 Deployment deployments
		apps/v1 ReplicaSet replicasets
		apps/v1 StatefulSet statefulsets
		autoscaling/v2 HorizontalPodAutoscaler horizontalpodautoscalers
		batch/v1 CronJob cronjobs
		batch/v1 Job jobs
		policy/v1 PodDisruptionBudget poddisruptionbudgets
		rbac.authorization.k8s.io/v1 Role roles
		rbac.authorization.k8s.io/v1 RoleBinding rolebindings`)
})

// Watched lists those of [Writable] that dispatch watches in all namespaces. None of them holds a secret.
func Watched() []Resource {
	return slices.DeleteFunc(slices.Clone(Writable()), func(r Resource) bool {
		return !preview.Key{GroupKind: r.GroupKind()}.Is(preview.BarePod, preview.Service, preview.DaemonSet, preview.Deployment, preview.ReplicaSet, preview.StatefulSet, preview.Job)
	})
}

// ReadOnly lists the further kinds that lookup, and a stack's own Roles, may read.
func ReadOnly() []Resource {
	return resources(`
		v1 Endpoints endpoints
		v1 Event events
		coordination.k8s.io/v1 Lease leases
		discovery.k8s.io/v1 EndpointSlice endpointslices
		networking.k8s.io/v1 Ingress ingresses
		networking.k8s.io/v1 NetworkPolicy networkpolicies`)
}

// ReadVerbs are the verbs of a role that only reads.
func ReadVerbs() []string { return []string{"get", "list", "watch"} }

func resources(table string) (all []Resource) {
	for row := range slices.Chunk(strings.Fields(table), 3) {
		all = append(all, Resource{Kind: preview.Kind{APIVersion: row[0], Kind: row[1]}, Plural: row[2]})
	}
	return all
}

// IsWritable reports whether a kind is one of [Writable], in any version.
func IsWritable(kind schema.GroupKind) bool {
	return slices.ContainsFunc(Writable(), func(r Resource) bool { return r.GroupKind() == kind })
}

// IsRoute reports whether objects of a kind lead traffic into the cluster. One from a PR could claim
// another's host, or go round the router.
func IsRoute(kind schema.GroupKind) bool {
	switch kind.Group {
	case "networking.k8s.io", "extensions":
		return kind.Kind == "Ingress"
	case "gateway.networking.k8s.io", "route.openshift.io", "traefik.io", "traefik.containo.us", "projectcontour.io", "getambassador.io", "k8s.nginx.org":
		return true
	case "networking.istio.io":
		return kind.Kind == "Gateway" || kind.Kind == "VirtualService"
	}
	return false
}

// ParseKind reads an entry of allowKinds.
func ParseKind(entry string) schema.GroupKind {
	group, kind, _ := strings.Cut(entry, "/")
	return schema.GroupKind{Group: group, Kind: kind}
}

// CustomKinds lists the kinds of allowKinds.
func (s *Spec) CustomKinds() (kinds []schema.GroupKind) {
	for _, entry := range s.AllowKinds {
		kinds = append(kinds, ParseKind(entry))
	}
	return kinds
}
