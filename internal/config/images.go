package config

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/preview"
)

// Awaited lists the images that waitForImage asks for: those that differ from PR to PR, or
// all if none does. A fixed sidecar's registry need not be one that prpod can reach.
func (a *App) Awaited(pull *preview.Pull, original *corev1.PodTemplateSpec) ([]string, error) {
	all, err := a.images(pull, original)
	fixed, _ := a.images(otherPull(), original)
	varying := slices.DeleteFunc(slices.Clone(all), func(image string) bool { return slices.Contains(fixed, image) })
	if len(varying) == 0 {
		return all, err
	}
	return varying, err
}

func (a *App) images(pull *preview.Pull, original *corev1.PodTemplateSpec) (images []string, _ error) {
	template, err := a.Render(pull).Template(original)
	if err != nil {
		return nil, err
	}
	for _, container := range slices.Concat(template.Spec.InitContainers, template.Spec.Containers) {
		if !slices.Contains(images, container.Image) {
			images = append(images, container.Image)
		}
	}
	return images, nil
}
