package reconcile

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
)

// rehearsedVersion is the resourceVersion of an object that only the rehearsal has written.
const rehearsedVersion = "rehearsed"

// objectID identifies an object among those of all namespaces.
type objectID struct {
	namespace string
	preview.Key
}

func idOf(object *unstructured.Unstructured) objectID {
	return objectID{namespace: object.GetNamespace(), Key: preview.KeyOf(object)}
}

// rehearsedObject is the rehearsal's version of an object.
type rehearsedObject struct {
	// content is nil if the object has been deleted.
	content *unstructured.Unstructured
	written bool
}

func (s *rehearsal) Objects(ctx context.Context, namespace string, kind preview.Kind, selector string) ([]unstructured.Unstructured, error) {
	listed, err := readAsAnyone(ctx, s, func(ctx context.Context) ([]unstructured.Unstructured, error) {
		return s.Cluster.Objects(ctx, namespace, kind, selector)
	})
	if err != nil {
		return nil, err
	}
	picks, err := labels.Parse(selector)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var items []unstructured.Unstructured
	for _, object := range listed {
		if id := idOf(&object); !s.objects[id].written {
			s.objects[id] = rehearsedObject{content: &object}
			items = append(items, object)
		}
	}
	for id, object := range s.objects {
		if object.written && object.content != nil && id.namespace == namespace && id.GroupKind == kind.GroupKind() && picks.Matches(labels.Set(object.content.GetLabels())) {
			items = append(items, *object.content)
		}
	}
	slices.SortFunc(items, func(a, b unstructured.Unstructured) int { return strings.Compare(a.GetName(), b.GetName()) })
	return items, nil
}

func (s *rehearsal) Claim(ctx context.Context, namespace, name string) (*unstructured.Unstructured, error) {
	if claim := s.object(objectID{namespace, preview.Key{GroupKind: preview.Claim, Name: name}}); claim.written {
		return claim.content, nil
	}
	return s.Cluster.Claim(ctx, namespace, name)
}

// ApplyObject asks the server whether it would take the object. It cannot tell once the
// rehearsal has changed or deleted the object that it has.
func (s *rehearsal) ApplyObject(ctx context.Context, object *unstructured.Unstructured) (string, error) {
	if !s.object(idOf(object)).written && !s.isInNewNamespace(ctx) {
		if err := s.TryObject(ctx, object); err != nil && !cluster.LacksRight(err) { // who may only read can still plan
			return "", err
		}
	}
	s.write(object)
	return rehearsedVersion, nil
}

func (s *rehearsal) PatchObject(_ context.Context, fields *unstructured.Unstructured) (string, error) {
	s.write(fields)
	return rehearsedVersion, nil
}

// write keeps the spec and the status of an object that exists, since no controller acts on the change.
func (s *rehearsal) write(object *unstructured.Unstructured) {
	stored := object.DeepCopy()
	if live := s.object(idOf(object)).content; live != nil {
		stored = live.DeepCopy()
		stored.SetLabels(labels.Merge(live.GetLabels(), object.GetLabels()))
		stored.SetAnnotations(labels.Merge(live.GetAnnotations(), object.GetAnnotations()))
		stored.SetOwnerReferences(object.GetOwnerReferences())
	}
	s.put(idOf(object), stored)
}

func (s *rehearsal) DeleteObject(_ context.Context, object *unstructured.Unstructured) error {
	s.put(idOf(object), nil)
	return nil
}

func (s *rehearsal) object(id objectID) rehearsedObject {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects[id]
}

func (s *rehearsal) put(id objectID, content *unstructured.Unstructured) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects[id] = rehearsedObject{content: content, written: true}
}
