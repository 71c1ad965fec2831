package preview

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// AnnotationDefaultProbe leaves out the default readiness probe if a Pod template sets it to "false".
const AnnotationDefaultProbe = "prpod/default-probe"

// PodFields returns the metadata and spec of the Pod that an object runs, or nil. It shares the object's content.
func PodFields(object *unstructured.Unstructured) map[string]any {
	for _, path := range [][]string{{"spec", "template"}, {"spec", "jobTemplate", "spec", "template"}, nil} {
		field, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
		if fields, _ := field.(map[string]any); len(ItemsAt(fields, "spec", "containers")) > 0 {
			return fields
		}
	}
	return nil
}

// PodTemplateOf returns a copy of the Pod that an object runs. It is nil if there is none, or no valid one.
func PodTemplateOf(object *unstructured.Unstructured) *corev1.PodTemplateSpec {
	fields, template := PodFields(object), &corev1.PodTemplateSpec{}
	if fields == nil || runtime.DefaultUnstructuredConverter.FromUnstructured(fields, template) != nil {
		return nil
	}
	return template
}

// ContainersOf returns the containers of [PodFields], with the init containers first.
func ContainersOf(object *unstructured.Unstructured) []map[string]any {
	pod := PodFields(object)
	return slices.Concat(ItemsAt(pod, "spec", "initContainers"), ItemsAt(pod, "spec", "containers"))
}

// ItemsAt returns the mappings in the list at a path. They are not copies.
func ItemsAt(fields map[string]any, path ...string) (items []map[string]any) {
	field, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	list, _ := field.([]any)
	for _, item := range list {
		if mapping, ok := item.(map[string]any); ok {
			items = append(items, mapping)
		}
	}
	return items
}
