package render

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/prpod/prpod/internal/preview"
)

// narrowServices keeps each Service to the Pods that it is meant for. All PRs share a namespace, so
// a selector such as app=web would otherwise take every PR's Pods.
func narrowServices(bundle *preview.Bundle, ref preview.Ref) {
	var templates []Template
	for i := range bundle.Manifests {
		m := &bundle.Manifests[i]
		selector := selectorOf(*m)
		if len(selector) == 0 {
			continue
		}
		if templates == nil {
			templates = Templates(bundle)
		}
		// A workload's Pods lack the preview's labels, and adding them would restart the workload.
		selected := selectedBy(selector, templates)
		if len(selected) == 0 || slices.ContainsFunc(selected, func(t Template) bool { return t.Labels[preview.LabelPR] == "" }) {
			continue
		}
		// The preview's labels are also on each Pod in resources. Only its own Pod has the commit's.
		// That Pod is not looked for, because the bundle lacks it while a Deployment to replicate is unread.
		selectsOthers := slices.ContainsFunc(selected, func(t Template) bool { return t.Of != "" })
		m.FollowsServing = selectsOthers && selector.AsSelector().Matches(labels.Set(ref.Labels()))
		selector[preview.LabelApp], selector[preview.LabelPR] = ref.App, ref.Labels()[preview.LabelPR]
		_ = unstructured.SetNestedStringMap(m.Content.Object, selector, "spec", "selector") // it was just read from there
	}
}

// selectorOf is nil for anything but a Service with a selector.
func selectorOf(m preview.Manifest) labels.Set {
	if !m.Is(preview.Service) {
		return nil
	}
	selector, _, _ := unstructured.NestedStringMap(m.Content.Object, "spec", "selector")
	return selector
}

func selectedBy(selector labels.Set, templates []Template) []Template {
	return slices.DeleteFunc(slices.Clone(templates), func(t Template) bool { return !selector.AsSelector().Matches(labels.Set(t.Labels)) })
}
