package preview

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind is a kind of Kubernetes object, in one API version.
type Kind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// GroupKind leaves the version aside, since one object is served in several.
func (k Kind) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(k.APIVersion, k.Kind).GroupKind()
}

// The kinds that prpod reads without being told of them.
var (
	ClaimKind     = Kind{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
	NamespaceKind = Kind{APIVersion: "v1", Kind: "Namespace"}
	SecretKind    = Kind{APIVersion: "v1", Kind: "Secret"}
)

// The kinds that prpod has rules of its own for.
var (
	Claim       = ClaimKind.GroupKind()
	Namespace   = NamespaceKind.GroupKind()
	Secret      = SecretKind.GroupKind()
	ConfigMap   = schema.GroupKind{Kind: "ConfigMap"}
	CronJob     = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	Role        = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "Role"}
	RoleBinding = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "RoleBinding"}
	BarePod     = schema.GroupKind{Kind: "Pod"}
	Service     = schema.GroupKind{Kind: "Service"}
	Job         = schema.GroupKind{Group: "batch", Kind: "Job"}
	Deployment  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	StatefulSet = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	DaemonSet   = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	ReplicaSet  = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
)

// HasKind reports whether the list has a kind, in any version.
func HasKind(kinds []Kind, kind schema.GroupKind) bool {
	return slices.ContainsFunc(kinds, func(k Kind) bool { return k.GroupKind() == kind })
}

// AddKinds returns a new list with those of more that kinds lacks.
func AddKinds(kinds []Kind, more ...Kind) []Kind {
	kinds = slices.Clone(kinds)
	for _, kind := range more {
		if !HasKind(kinds, kind.GroupKind()) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// Key identifies an object within its preview.
type Key struct {
	schema.GroupKind
	Name string
}

// String is how messages speak of an object, such as "Job web-pr-12-migrate".
func (k Key) String() string { return k.Kind + " " + k.Name }

// Is reports whether the object is of one of these kinds.
func (k Key) Is(kinds ...schema.GroupKind) bool { return slices.Contains(kinds, k.GroupKind) }

// IsData reports whether the object outlives its preview's pushes, stops and record.
func (k Key) IsData() bool { return k.Is(Claim, Namespace) }
