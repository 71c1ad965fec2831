package render

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/preview"
)

// Template is a Pod that a bundle runs, by itself or through one of its objects.
type Template struct {
	// Of names the object, and is "" for the preview's own Pod.
	Of string
	corev1.PodTemplateSpec
}

// Templates lists the preview's own Pod first, if the bundle has it.
func Templates(bundle *preview.Bundle) (all []Template) {
	if pod := bundle.Pod; pod != nil {
		all = append(all, Template{PodTemplateSpec: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}})
	}
	for _, m := range bundle.Manifests {
		if template := templateOf(m); template != nil {
			all = append(all, Template{Of: m.String(), PodTemplateSpec: *template})
		}
	}
	return all
}

// templateOf returns the Pod that an object runs, or nil.
func templateOf(m preview.Manifest) *corev1.PodTemplateSpec {
	if m.Phase == preview.Setup {
		return nil
	}
	return preview.PodTemplateOf(m.Content)
}
