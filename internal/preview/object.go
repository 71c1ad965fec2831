package preview

import (
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// Object is what prpod needs to know of one of a preview's objects in the cluster, other than its Pod.
type Object struct {
	Key
	APIVersion, Namespace string
	UID                   types.UID
	ResourceVersion       string
	Terminating           bool
	// DeletedAt is when a terminating object was deleted.
	DeletedAt time.Time
	// InStack is true for an object in a stack's namespace.
	InStack bool

	// Digest stands for the manifest that was last applied.
	Digest string
	Stamp  Stamp
	// Unstamped is true if the stamp is damaged, or if someone has taken it off the preview's data.
	// The object's age is then not known, and nothing but the end of the preview dooms it.
	Unstamped bool
	// RecordUID is of the record that owns the object, and "" if none does.
	RecordUID types.UID
	// HasOtherOwner is true for an object that another object owns, such as an operator's.
	HasOtherOwner bool
	// Unlabeled is true for a StatefulSet's claim that lacks the preview's labels.
	Unlabeled bool

	Health Health
	// Replicas is what the spec of a Deployment, a StatefulSet or a ReplicaSet asks for.
	Replicas int64
	// Claims names the claims that a workload or a Pod mounts. A Job has none.
	Claims []string
	// Active is true for an object that runs Pods or may start some, and that sleep can stop.
	Active     bool
	Suspension Suspension
	// Content is the whole object. A watch does not keep it, and so cannot see a changed field.
	Content *unstructured.Unstructured
}

// ReadObject sums up an object.
func ReadObject(content *unstructured.Unstructured) Object {
	annotations := content.GetAnnotations()
	object := Object{
		Key: KeyOf(content), APIVersion: content.GetAPIVersion(), Namespace: content.GetNamespace(),
		UID: content.GetUID(), ResourceVersion: content.GetResourceVersion(), Terminating: content.GetDeletionTimestamp() != nil,
		Digest: annotations[AnnotationApplied], Health: healthOf(content), Replicas: ReplicasOf(content), Claims: mountedClaims(content), Content: content,
	}
	object.Active, object.Suspension = isActive(content, object.Health), readSuspension(annotations[AnnotationSleep])
	if object.Terminating {
		object.DeletedAt = content.GetDeletionTimestamp().UTC()
	}
	stamp, ok := parseStamp(annotations[AnnotationStamp])
	object.Stamp = stamp
	for _, owner := range content.GetOwnerReferences() {
		if IsRecord(owner) {
			object.RecordUID = owner.UID
		} else {
			object.HasOtherOwner = true
		}
	}
	// The first release left no stamp, but made the record the owner of all that it applied.
	object.Unstamped = !ok || annotations[AnnotationStamp] == "" && object.RecordUID == ""
	return object
}

func mountedClaims(content *unstructured.Unstructured) (names []string) {
	path := []string{"spec", "template", "spec", "volumes"}
	switch key := KeyOf(content); {
	case key.Is(BarePod):
		path = path[2:]
	case !key.Is(Deployment, StatefulSet, DaemonSet, ReplicaSet):
		return nil
	}
	for _, volume := range ItemsAt(content.Object, path...) {
		if name, set, _ := unstructured.NestedString(volume, "persistentVolumeClaim", "claimName"); set {
			names = append(names, name)
		}
	}
	return names
}

// Identity is enough of the Kubernetes object to patch or delete it as it was seen.
func (o Object) Identity() *unstructured.Unstructured {
	identity := &unstructured.Unstructured{}
	identity.SetAPIVersion(o.APIVersion)
	identity.SetKind(o.Kind)
	identity.SetNamespace(o.Namespace)
	identity.SetName(o.Name)
	identity.SetUID(o.UID)
	identity.SetResourceVersion(o.ResourceVersion)
	return identity
}

// IsRunningJob reports whether the object is a Job that has neither succeeded nor failed.
func (o Object) IsRunningJob() bool { return o.Is(Job) && o.Health.State == Starting }

// IsRecord reports whether an owner is a preview's record.
func IsRecord(owner metav1.OwnerReference) bool {
	_, _, named := ParseName(owner.Name)
	return named && owner.APIVersion == "v1" && owner.Kind == "ConfigMap"
}

// KindAndVersion is the object's kind, in the version that it was read in.
func (o Object) KindAndVersion() Kind { return Kind{APIVersion: o.APIVersion, Kind: o.Kind} }

// KeyOf identifies an object or a manifest.
func KeyOf(content *unstructured.Unstructured) Key {
	return Key{GroupKind: content.GroupVersionKind().GroupKind(), Name: content.GetName()}
}

// ReplicasOf returns the count that a workload asks for, and zero for a kind that has none.
func ReplicasOf(content *unstructured.Unstructured) int64 {
	if !KeyOf(content).Is(Deployment, StatefulSet, ReplicaSet) {
		return 0
	}
	if replicas, set, _ := unstructured.NestedInt64(content.Object, "spec", "replicas"); set {
		return replicas
	}
	return 1
}

// ClaimTemplates returns a StatefulSet's volumeClaimTemplates. They share its content.
func ClaimTemplates(content *unstructured.Unstructured) (templates []*unstructured.Unstructured) {
	if !KeyOf(content).Is(StatefulSet) {
		return nil
	}
	for _, fields := range ItemsAt(content.Object, "spec", "volumeClaimTemplates") {
		templates = append(templates, &unstructured.Unstructured{Object: fields})
	}
	return templates
}

// ClaimPrefixes returns how the names of a StatefulSet's claims start. Each Pod's number follows.
func ClaimPrefixes(content *unstructured.Unstructured) (prefixes []string) {
	for _, template := range ClaimTemplates(content) {
		prefixes = append(prefixes, template.GetName()+"-"+content.GetName()+"-")
	}
	return prefixes
}

// MakesClaim reports whether a StatefulSet's controller makes a claim of this name.
func MakesClaim(content *unstructured.Unstructured, name string) bool {
	for _, prefix := range ClaimPrefixes(content) {
		rest, ok := strings.CutPrefix(name, prefix)
		if _, err := strconv.ParseUint(rest, 10, 31); ok && err == nil {
			return true
		}
	}
	return false
}
