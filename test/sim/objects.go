package sim

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
)

// locate returns the index of an object, or -1. No two objects of a namespace share a name.
func (c *Cluster) locate(namespace, name string) int {
	return slices.IndexFunc(c.objects, func(o *unstructured.Unstructured) bool { return o.GetName() == name && o.GetNamespace() == namespace })
}

// findObject is [Cluster.locate] for a name that has its preview's in it.
func (c *Cluster) findObject(name string) int { return find(c.objects, name) }

// Objects never lags.
func (c *Cluster) Objects(ctx context.Context, namespace string, kind preview.Kind, selector string) (items []unstructured.Unstructured, _ error) {
	picks, err := labels.Parse(selector)
	if err := cmp.Or(err, c.authorize(ctx, namespace)); err != nil {
		return nil, err
	}
	for _, object := range c.objects {
		if object.GetKind() == kind.Kind && object.GetNamespace() == namespace && picks.Matches(labels.Set(object.GetLabels())) {
			items = append(items, *object)
		}
	}
	return items, nil
}

// Claim is nil for one that does not exist.
func (c *Cluster) Claim(_ context.Context, _, name string) (*unstructured.Unstructured, error) {
	if at := c.findObject(name); at >= 0 {
		return c.objects[at], nil
	}
	return nil, nil
}

// WorkloadPods finds none, since the model has no controller that makes them.
func (c *Cluster) WorkloadPods(context.Context, preview.Manifest) ([]corev1.Pod, error) {
	return nil, nil
}

// TryObject refuses nothing.
func (c *Cluster) TryObject(context.Context, *unstructured.Unstructured) error { return nil }

// ApplyObject creates an object that has no resourceVersion, and is pinned for any other.
func (c *Cluster) ApplyObject(ctx context.Context, object *unstructured.Unstructured) (string, error) {
	if err := c.authorize(ctx, object.GetNamespace()); err != nil {
		return "", err
	}
	at := c.locate(object.GetNamespace(), object.GetName())
	switch {
	case at < 0 && object.GetUID() != "":
		return "", apierrors.NewConflict(corev1.Resource("objects"), object.GetName(), errors.New("the object is gone"))
	case at < 0 && cluster.StackOf(ctx) != "" && c.admit(object.GetNamespace()) != nil:
		return "", c.admit(object.GetNamespace())
	case at < 0:
		object = object.DeepCopy()
		object.SetGeneration(1)
		c.stamp(object)
		c.objects = append(c.objects, object)
		return object.GetResourceVersion(), nil
	}
	if object.GetUID() == "" { // then only the version counts
		object = object.DeepCopy()
		object.SetUID(c.objects[at].GetUID())
	}
	return c.change(at, object, func(stored *unstructured.Unstructured) {
		if !reflect.DeepEqual(stored.Object["spec"], object.Object["spec"]) {
			stored.SetGeneration(stored.GetGeneration() + 1)
		}
		for field, value := range object.Object {
			if field != "metadata" {
				stored.Object[field] = value
			}
		}
	})
}

// PatchObject is pinned. It changes only the metadata and the spec.
func (c *Cluster) PatchObject(_ context.Context, fields *unstructured.Unstructured) (string, error) {
	at := c.locate(fields.GetNamespace(), fields.GetName())
	if at < 0 {
		return "", apierrors.NewNotFound(corev1.Resource("objects"), fields.GetName())
	}
	return c.change(at, fields, func(stored *unstructured.Unstructured) {
		spec, _, _ := unstructured.NestedMap(stored.Object, "spec")
		if given, has, _ := unstructured.NestedMap(fields.Object, "spec"); has {
			merge(spec, given)
			stored.Object["spec"] = spec
			stored.SetGeneration(stored.GetGeneration() + 1)
		}
	})
}

func merge(into, fields map[string]any) {
	for key, value := range fields {
		inner, isMap := value.(map[string]any)
		if old, wasMap := into[key].(map[string]any); isMap && wasMap {
			merge(old, inner)
		} else {
			into[key] = value
		}
	}
}

// change merges the given metadata into an object, and edits the rest. A write that changes nothing keeps the version.
func (c *Cluster) change(at int, given *unstructured.Unstructured, edit func(*unstructured.Unstructured)) (string, error) {
	if err := conflict(c.objects[at], given); err != nil {
		return "", err
	}
	c.editObject(at, func(stored *unstructured.Unstructured) {
		stored.SetLabels(labels.Merge(stored.GetLabels(), given.GetLabels()))
		if annotations := given.GetAnnotations(); annotations != nil {
			stored.SetAnnotations(labels.Merge(stored.GetAnnotations(), annotations))
		}
		if given.GetLabels() != nil { // a patch for sleep has no labels, and leaves the owners
			stored.SetOwnerReferences(given.GetOwnerReferences())
		}
		edit(stored)
	})
	return c.objects[at].GetResourceVersion(), nil
}

// editObject lets edit set the metadata, and replace the other top-level fields.
func (c *Cluster) editObject(at int, edit func(*unstructured.Unstructured)) {
	object := &unstructured.Unstructured{Object: maps.Clone(c.objects[at].Object)}
	object.Object["metadata"] = maps.Clone(object.Object["metadata"].(map[string]any))
	edit(object)
	if !reflect.DeepEqual(object, c.objects[at]) {
		c.stamp(object)
		c.objects[at] = object
	}
}

// DeleteObject is pinned.
func (c *Cluster) DeleteObject(_ context.Context, object *unstructured.Unstructured) error {
	at := c.locate(object.GetNamespace(), object.GetName())
	if at < 0 {
		return nil
	}
	if err := conflict(c.objects[at], object); err != nil {
		return err
	}
	c.deleteObject(at)
	return nil
}

// deleteObject leaves a claim or a namespace terminating, as its finalizer does.
func (c *Cluster) deleteObject(at int) {
	if !preview.KeyOf(c.objects[at]).IsData() {
		c.removeObject(at)
		return
	}
	c.editObject(at, func(claim *unstructured.Unstructured) { claim.SetDeletionTimestamp(new(metav1.Unix(1, 0))) })
}

func (c *Cluster) removeObject(at int) {
	c.version++
	c.objects = slices.Delete(c.objects, at, at+1)
}
