package plan

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/prpod/prpod/internal/preview"
)

// Verb is what is done to an object.
type Verb string

// The verbs.
const (
	// Add creates the object, and fails if one of its name exists.
	Add Verb = "add"
	// Update applies the manifest, and fails if the object has changed since it was read.
	Update Verb = "update"
	// Mark is an Update of prpod's own metadata alone.
	Mark Verb = "mark"
	// Suspend keeps an object from running Pods while its preview sleeps, and Resume undoes that.
	Suspend Verb = "suspend"
	Resume  Verb = "resume"

	leave Verb = ""
	// replace deletes an object that cannot be changed in place. A later plan adds it again.
	replace Verb = "replace"
)

// ObjectStep writes one object other than the preview's Pod.
type ObjectStep struct {
	Verb Verb
	Key  preview.Key
	// InStack is true for an object in a stack's namespace.
	InStack bool
	// Retry is true if the server has refused this manifest before. That alone calls for no pass.
	Retry bool

	ref                preview.Ref
	content            *unstructured.Unstructured
	defaultAnnotations map[string]string
	live               *preview.Object
	stamp              preview.Stamp
}

// ID identifies the step. The plan's record must have been written, as for the methods that follow.
func (s ObjectStep) ID(record *preview.Record) StepID {
	id := StepID{Record: record.UID(), Object: s.Key, Generation: s.stamp.Generation, Selects: s.stamp.Selects}
	if s.IsForSleep() {
		id.Sleep = s.Verb
	}
	return id
}

// IsForSleep reports whether the step is a [Suspend] or a [Resume].
func (s ObjectStep) IsForSleep() bool { return s.Verb == Suspend || s.Verb == Resume }

// Patch is the merge patch to send, or nil. It is all of any step but an [Add] or an [Update]. Before
// an [Update] it changes what an apply cannot, because the field has another manager.
func (s ObjectStep) Patch(record *preview.Record) *unstructured.Unstructured {
	if s.IsForSleep() {
		return s.live.SleepPatch(s.Verb == Suspend, s.stamp.Generation)
	}
	otherOwner := s.Verb == Update && s.live.RecordUID != "" && (s.Key.IsData() || s.live.RecordUID != record.UID())
	stopsRolling := s.Verb == Update && s.Key.Is(preview.Deployment) && strategyOf(s.content) == "Recreate" && strategyOf(s.live.Content) != "Recreate"
	if s.Verb != Mark && !otherOwner && !stopsRolling {
		return nil
	}
	patch := s.live.Identity()
	patch.SetLabels(preview.ObjectLabels(s.ref))
	owners := append([]metav1.OwnerReference{}, without(s.live.Content.GetOwnerReferences(), preview.IsRecord)...)
	patch.SetOwnerReferences(append(owners, s.owners(record)...))
	if s.Verb == Mark || s.Key.IsData() {
		setStamp(patch, s.stamp)
	}
	if stopsRolling {
		patch.Object["spec"] = map[string]any{"strategy": map[string]any{"type": "Recreate", "rollingUpdate": nil}}
	}
	return patch
}

func strategyOf(deployment *unstructured.Unstructured) string {
	strategy, _, _ := unstructured.NestedString(deployment.Object, "spec", "strategy", "type")
	return strategy
}

// Manifest is the object to apply, and nil for a step that only patches. For an [Update] it has the UID and the
// resourceVersion that were read.
func (s ObjectStep) Manifest(record *preview.Record) *unstructured.Unstructured {
	if s.Verb == Mark || s.IsForSleep() {
		return nil
	}
	object := s.content.DeepCopy()
	object.SetAnnotations(labels.Merge(s.defaultAnnotations, object.GetAnnotations()))
	setStamp(object, s.stamp)
	object.SetOwnerReferences(s.owners(record))
	if s.Verb == Update {
		object.SetUID(s.live.UID)
		object.SetResourceVersion(s.live.ResourceVersion)
		return object
	}
	for i, template := range preview.ClaimTemplates(object) {
		stamp := s.stamp
		stamp.Claim = preview.ClaimPrefixes(object)[i]
		setStamp(template, stamp)
	}
	return object
}

// owners is nil for data, which must outlive the record, and in another namespace than the record's.
func (s ObjectStep) owners(record *preview.Record) []metav1.OwnerReference {
	if s.Key.IsData() || s.InStack {
		return nil
	}
	return []metav1.OwnerReference{record.Owner()}
}

func setStamp(object *unstructured.Unstructured, stamp preview.Stamp) {
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{preview.AnnotationStamp: stamp.String()}))
}
