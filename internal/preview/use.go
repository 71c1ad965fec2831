package preview

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// LabelUse marks a [UseLease]. Its value is the version of the Lease's format.
const LabelUse = "prpod/use"

// LeaseKind is the kind of a [UseLease].
var LeaseKind = Kind{APIVersion: "coordination.k8s.io/v1", Kind: "Lease"}

// Use is what the routers last noted of a preview's use. It is zero if they have noted none.
type Use struct {
	// At is by a router's clock.
	At time.Time
	// Version is the Lease's resourceVersion.
	Version string
	// Unknown is true if the Lease was not read.
	Unknown bool
}

// UseName is the name of a preview's [UseLease].
func UseName(ref Ref) string { return ref.Name() + ".use" }

// UseSelector is the label selector for the Leases of one installation.
func UseSelector(instance string) string { return Selector(instance) + "," + LabelUse }

// UseLease makes the Lease in which a router notes a use. It goes with the preview's record.
func UseLease(ref Ref, record *Record, at time.Time) *unstructured.Unstructured {
	lease := &unstructured.Unstructured{}
	lease.SetAPIVersion(LeaseKind.APIVersion)
	lease.SetKind(LeaseKind.Kind)
	lease.SetNamespace(ref.Namespace)
	lease.SetName(UseName(ref))
	labels := ref.Labels()
	labels[LabelUse] = "1"
	lease.SetLabels(labels)
	lease.SetOwnerReferences([]metav1.OwnerReference{record.Owner()})
	_ = unstructured.SetNestedField(lease.Object, at.UTC().Format(metav1.RFC3339Micro), "spec", "renewTime") // it has no spec yet
	return lease
}

// ReadUse sums up a [UseLease]. It reports false for any other object.
func ReadUse(lease *unstructured.Unstructured) (Ref, Use, bool) {
	ref, ok := RefOf(lease)
	if !ok || lease.GetKind() != LeaseKind.Kind || lease.GetName() != UseName(ref) || lease.GetLabels()[LabelUse] == "" {
		return Ref{}, Use{}, false
	}
	renewed, _, _ := unstructured.NestedString(lease.Object, "spec", "renewTime")
	at, _ := time.Parse(time.RFC3339Nano, renewed) // a Lease without a time still has a version
	return ref, Use{At: at, Version: lease.GetResourceVersion()}, true
}
