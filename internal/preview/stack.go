package preview

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The labels that only stacks have.
const (
	// LabelStack has the instance. It is on a stack's namespace, its objects, and the Pods that links lead to.
	LabelStack = "prpod/stack"
	// LabelHome, on a stack's namespace, names the namespace of its record.
	LabelHome = "prpod/home"
)

// ReservedPrefix starts the names of prpod's own objects in a stack's namespace.
const ReservedPrefix = "prpod."

// maxGeneration is more than any preview reaches. A chart could set one that overflows.
const maxGeneration = 1 << 30

// DefaultInstance is the instance whose stacks' namespaces have no prefix.
const DefaultInstance = "default"

// StackNamespace is the namespace of a preview that is a stack, such as "shop-pr-12".
func StackNamespace(ref Ref) string { return NamespacePrefix(ref.Instance) + ref.Name() }

// ParseStackNamespace is the reverse of [StackNamespace]. The result has no Namespace, since the name does not tell it.
func ParseStackNamespace(instance, namespace string) (Ref, bool) {
	name, hasPrefix := strings.CutPrefix(namespace, NamespacePrefix(instance))
	app, number, ok := ParseName(name)
	return Ref{Instance: instance, App: app, Number: number}, ok && hasPrefix
}

// NamespacePrefix starts the namespaces of an instance's stacks.
func NamespacePrefix(instance string) string {
	if instance == DefaultInstance {
		return ""
	}
	return instance + "-"
}

// StackLabels are the labels of a stack's objects.
func StackLabels(ref Ref) map[string]string {
	labels := ObjectLabels(ref)
	labels[LabelStack] = ref.Instance
	return labels
}

// NamespaceLabels are the labels by which prpod knows a namespace for one that it has made.
func NamespaceLabels(ref Ref) map[string]string {
	labels := StackLabels(ref)
	labels[LabelHome] = ref.Namespace
	return labels
}

// StackSelector is the label selector for the namespaces and objects of one installation's stacks.
func StackSelector(instance string) string { return LabelStack + "=" + instance + "," + LabelResource }

// RefOfNamespace tells which preview a namespace was made for. It reports false for one that prpod has not made.
func RefOfNamespace(namespace *unstructured.Unstructured) (Ref, bool) {
	ref, ok := RefOf(namespace)
	ref.Namespace = namespace.GetLabels()[LabelHome]
	return ref, ok && ref.Namespace != "" && namespace.GetName() == StackNamespace(ref)
}

// ReadStackObject is [ReadObject] for an object in a stack's namespace. A chart can have objects made
// with any stamp, so whatever could keep the preview from ending is taken from the namespace's alone.
func ReadStackObject(content *unstructured.Unstructured) Object {
	object := ReadObject(content)
	read := object.Stamp
	object.InStack, object.Unstamped, object.RecordUID = true, false, ""
	object.Stamp = Stamp{Spec: read.Spec, Once: read.Once, Kept: read.Kept}
	if read.Generation < maxGeneration {
		object.Stamp.Generation = read.Generation
	}
	return object
}

// IsOfStack reports whether the object is a stack's namespace, or is in one.
func (o Object) IsOfStack() bool { return o.InStack || o.Is(Namespace) }

// StackNotes is what the record knows of a stack's namespace. It is zero for a preview that has none.
type StackNotes struct {
	// MayExist is set before the namespace is made, so that it is found after its app has left the configuration.
	MayExist bool `json:"mayExist,omitempty"`
	// InUse is true while the namespace is there, is prpod's own, and is not doomed.
	InUse bool `json:"inUse,omitempty"`
	// Ending is set while a doomed namespace has yet to go.
	Ending Reason `json:"ending,omitzero"`
	// Kinds is as in [ObjectNotes], for the objects in the namespace.
	Kinds []Kind `json:"kinds,omitempty"`
	// Changes says how the objects of the last render differ from what the files ask for.
	Changes []string `json:"changes,omitempty"`
}

// StackRollout is what came of rendering a stack for one rollout. That happens once.
type StackRollout struct {
	// Why says what began the rollout. That may be long before anything is applied.
	Why string `json:"why,omitempty"`
	// Source is the stack's source as it is configured, and SourceCommit what its ref stood for.
	Source       string `json:"source,omitempty"`
	SourceCommit string `json:"sourceCommit,omitempty"`

	// Digest names the stored bundle. It is "" until there is one.
	Digest string `json:"digest,omitempty"`
	// Outline is its manifests without their content. Dispatch plans from it, since it may read no Secret.
	Outline []Manifest `json:"outline,omitempty"`
	// Failure is a fault of the files, and Obstacle what has kept them from being rendered so far.
	Failure  Reason `json:"failure,omitzero"`
	Obstacle Reason `json:"obstacle,omitzero"`
}

// IsStack reports whether a rollout, which may be nil, is a stack's.
func (r *Rollout) IsStack() bool { return r != nil && r.Stack != nil }
