package config

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/preview"
)

// Awaited lists the images that waitForImage asks for: those that differ from PR to PR, or
// all if none does. A fixed sidecar's registry need not be one that prpod can reach.
// It lists none if the template fails, which making the Pod reports.
func (a *App) Awaited(pull *preview.Pull, original *corev1.PodTemplateSpec) []string {
	all, fixed := a.images(pull, original), a.images(otherPull(), original)
	varying := slices.DeleteFunc(slices.Clone(all), func(image string) bool { return slices.Contains(fixed, image) })
	if len(varying) > 0 {
		return varying
	}
	return all
}

func (a *App) images(pull *preview.Pull, original *corev1.PodTemplateSpec) (images []string) {
	if a.Stack != nil {
		return a.Render(pull).StackImages()
	}
	template, err := a.Render(pull).Template(original)
	if err != nil {
		return nil
	}
	for _, container := range slices.Concat(template.Spec.InitContainers, template.Spec.Containers) {
		if !slices.Contains(images, container.Image) {
			images = append(images, container.Image)
		}
	}
	return images
}

// StackImages lists the images of a stack's key images, each once. It lists none if the template fails.
func (r Rendered) StackImages() []string {
	spec, err := r.Stack()
	if err != nil {
		return nil
	}
	return slices.Compact(slices.Sorted(maps.Values(spec.Images)))
}

// ImagesIn lists the values under every key "image" of an object of any kind. An image that is
// given in parts, as a volume or a Helm chart gives it, comes back as JSON.
func ImagesIn(node any) (images []string) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			images = append(images, ImagesIn(item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			text, isText := node[key].(string)
			switch {
			case key != "image":
				images = append(images, ImagesIn(node[key])...)
			case isText:
				images = append(images, text)
			default:
				parts, _ := json.Marshal(node[key]) // it was decoded from JSON
				images = append(images, string(parts))
			}
		}
	}
	return images
}
