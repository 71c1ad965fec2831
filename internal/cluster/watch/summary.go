package watch

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/preview"
)

// summary is what an informer keeps in the place of a whole object.
type summary struct {
	metav1.ObjectMeta
	// ref is zero, and part nil, for an object that belongs to no preview.
	ref  preview.Ref
	part part
}

// part is a record, a Pod or another object, as a part of its preview. Its methods replace the
// preview's lists and never edit them, since readers may hold the old ones.
type part interface {
	addTo(*preview.Observed)
	removeFrom(*preview.Observed)
}

func (s *summary) id() string { return s.Namespace + "/" + s.Name }

// summarize takes an object from a list or a watch, or its summary.
func (s scope) summarize(item any) *summary {
	if done, ok := item.(*summary); ok {
		return done
	}
	object := item.(metav1.Object)
	made := &summary{ObjectMeta: metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName(), ResourceVersion: object.GetResourceVersion()}}
	if s.isStacks() {
		made.ref, made.part = stackPartOf(s.instance, object)
	} else {
		made.ref, made.part = partOf(object)
	}
	return made
}

func partOf(object metav1.Object) (preview.Ref, part) {
	ref, ok := preview.RefOf(object)
	if !ok {
		return preview.Ref{}, nil
	}
	switch object := object.(type) {
	case *corev1.ConfigMap:
		if object.Name == ref.Name() {
			record, err := preview.DecodeRecord(object)
			return ref, recordPart{record, err}
		}
		if object.Name == preview.ShareName(ref) {
			return ref, sharePart{object.UID}
		}
	case *corev1.Pod:
		return ref, podPart{preview.ReadPod(object)}
	case *unstructured.Unstructured:
		if _, use, isUse := preview.ReadUse(object); isUse {
			return ref, usePart{use}
		}
		return ref, withoutContent(preview.ReadObject(object))
	}
	return preview.Ref{}, nil
}

func withoutContent(object preview.Object) objectPart {
	object.Content = nil
	return objectPart{object}
}

type recordPart struct {
	record     *preview.Record
	unreadable error
}

func (p recordPart) addTo(o *preview.Observed)    { o.Record, o.Unreadable = p.record, p.unreadable }
func (recordPart) removeFrom(o *preview.Observed) { o.Record, o.Unreadable = nil, nil }

type sharePart struct{ uid types.UID }

func (p sharePart) addTo(o *preview.Observed)    { o.Share = p.uid }
func (sharePart) removeFrom(o *preview.Observed) { o.Share = "" }

type podPart struct{ preview.Pod }

func (p podPart) addTo(o *preview.Observed) {
	p.removeFrom(o)
	o.Pods = append(o.Pods, p.Pod)
}

func (p podPart) removeFrom(o *preview.Observed) {
	o.Pods = slices.DeleteFunc(slices.Clone(o.Pods), func(pod preview.Pod) bool { return pod.Name == p.Name })
}

type objectPart struct{ preview.Object }

func (p objectPart) addTo(o *preview.Observed) {
	p.removeFrom(o)
	o.Objects = append(o.Objects, p.Object)
}

func (p objectPart) removeFrom(o *preview.Observed) {
	o.Objects = slices.DeleteFunc(slices.Clone(o.Objects), func(object preview.Object) bool { return object.Key == p.Key })
}
