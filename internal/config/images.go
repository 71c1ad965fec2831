package config

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/preview"
)

// Awaited lists the images that waitForImage asks for: those that differ from PR to PR, or
// all if none does. A fixed sidecar's registry need not be one that prpod can reach.
// It lists none if the template fails, which making the Pod reports.
func (a *App) Awaited(pull *preview.Pull, original *corev1.PodTemplateSpec) []string {
	if varying := a.varying(pull, original); len(varying) > 0 {
		return varying
	}
	return a.images(pull, original)
}

func (a *App) varying(pull *preview.Pull, original *corev1.PodTemplateSpec) []string {
	fixed := a.images(otherPull(), original)
	return slices.DeleteFunc(a.images(pull, original), func(image string) bool { return slices.Contains(fixed, image) })
}

func (a *App) images(pull *preview.Pull, original *corev1.PodTemplateSpec) (images []string) {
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
