package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// This file is about reused tags: those that differ by PR and not by commit, such as pr-12. A node
// that has such an image would run it again for every later commit.

// addImages notes the images that the bundle waits for, and has its reused tags pulled anew.
func (s Source) addImages(bundle *preview.Bundle, filled config.Rendered) {
	reused := s.reusedImages(bundle.Pull, filled)
	if len(reused) > 0 {
		s.pullAnew(bundle, reused)
	}
	s.addAwaited(bundle)
}

func (s Source) addAwaited(bundle *preview.Bundle) {
	if s.App.WaitForImage {
		bundle.Awaited = s.App.Awaited(&bundle.Pull, s.Original.OrNone())
		for _, image := range bundle.Reused {
			bundle.Awaited = withImage(bundle.Awaited, image)
		}
	}
}

// reusedImages lists the images that a push would leave as they are, and that another PR would not share.
// That PR has the same base branch and labels, since an image that follows those is not built from the PR.
func (s Source) reusedImages(pull preview.Pull, filled config.Rendered) []string {
	images, _ := s.imagesOf(filled)
	images = slices.DeleteFunc(images, func(image string) bool { return strings.Contains(image, pull.HeadSHA) || strings.Contains(image, "@") })
	if len(images) == 0 {
		return nil // the usual case needs no further render
	}
	afterPush, _ := s.imagesOf(s.atAnotherCommit(pull))
	other := func(text string) string { return "z" + text + "z" }
	pull.Number, pull.Branch, pull.Title, pull.Author = pull.Number+1, other(pull.Branch), other(pull.Title), other(pull.Author)
	shared, ok := s.imagesOf(s.App.Render(&pull))
	if !ok {
		return nil
	}
	return slices.DeleteFunc(images, func(image string) bool { return !slices.Contains(afterPush, image) || slices.Contains(shared, image) })
}

// imagesOf reports false if the templates fail. It leaves out a Pod that cannot be made, such as the
// copy of a Deployment that was not read.
func (s Source) imagesOf(filled config.Rendered) (images []string, ok bool) {
	objects, err := filled.Resources()
	if err != nil {
		return nil, false
	}
	if s.App.Stack != nil {
		return filled.StackImages(), true
	}
	if template, err := filled.Template(s.Original.OrNone()); err == nil {
		for _, container := range containersOf(&template.Spec) {
			images = append(images, container.Image)
		}
		for _, volume := range template.Spec.Volumes {
			if volume.Image != nil {
				images = append(images, volume.Image.Reference)
			}
		}
	}
	for _, object := range objects {
		images = append(images, config.ImagesIn(object.Object["spec"])...)
	}
	return images, true
}

// pullAnew gives the containers with a reused tag the pull policy Always, and notes where that cannot be done.
func (s Source) pullAnew(bundle *preview.Bundle, reused []string) {
	note := func(image string, pulled bool) {
		bundle.Reused = withImage(bundle.Reused, image)
		if !pulled {
			bundle.Unpulled = cmp.Or(bundle.Unpulled, image)
		}
	}
	if bundle.Pod != nil {
		for _, container := range containersOf(&bundle.Pod.Spec) {
			if !slices.Contains(reused, container.Image) {
				continue
			}
			// A copy has the policy that the API server chose for the original's image.
			copied := s.App.Replicate != nil && container.ImagePullPolicy == corev1.PullIfNotPresent
			if container.ImagePullPolicy == "" || copied {
				container.ImagePullPolicy = corev1.PullAlways
			}
			note(container.Image, container.ImagePullPolicy == corev1.PullAlways)
		}
	}
	for i := range bundle.Manifests {
		pullObjectAnew(&bundle.Manifests[i], reused, note)
	}
	for _, image := range reused {
		inOtherKind := slices.ContainsFunc(bundle.Manifests, func(m preview.Manifest) bool {
			return podSpecPath(m.GroupKind) == nil && slices.Contains(config.ImagesIn(m.Content.Object["spec"]), image)
		})
		if inOtherKind || !slices.Contains(bundle.Reused, image) {
			bundle.Unpulled = cmp.Or(bundle.Unpulled, image)
		}
	}
}

// pullObjectAnew sets [preview.Manifest.Pulling], and calls note for each container with a reused tag.
func pullObjectAnew(m *preview.Manifest, reused []string, note func(image string, pulled bool)) {
	path := podSpecPath(m.GroupKind)
	if path == nil {
		return
	}
	content := m.Content.DeepCopy()
	for _, list := range []string{"initContainers", "containers"} {
		field, _, _ := unstructured.NestedFieldNoCopy(content.Object, slices.Concat(path, []string{list})...)
		items, _ := field.([]any)
		for _, item := range items {
			container, _ := item.(map[string]any)
			image, _ := container["image"].(string)
			if !slices.Contains(reused, image) {
				continue
			}
			if policy, _ := container["imagePullPolicy"].(string); policy == "" {
				container["imagePullPolicy"] = string(corev1.PullAlways)
			}
			note(image, container["imagePullPolicy"] == string(corev1.PullAlways))
			m.Pulling = content
		}
	}
}

// podSpecPath is nil for a kind whose Pods prpod does not know how to replace.
func podSpecPath(kind schema.GroupKind) []string {
	switch kind {
	case preview.BarePod:
		return []string{"spec"}
	case preview.Deployment, preview.StatefulSet, preview.DaemonSet, preview.Job:
		return []string{"spec", "template", "spec"}
	case preview.CronJob:
		return []string{"spec", "jobTemplate", "spec", "template", "spec"}
	}
	return nil
}

func containersOf(spec *corev1.PodSpec) (all []*corev1.Container) {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			all = append(all, &containers[i])
		}
	}
	return all
}

func withImage(images []string, image string) []string {
	if slices.Contains(images, image) {
		return images
	}
	return append(images, image)
}

// tagWarnings is for the sample's reused tags.
func (s Source) tagWarnings(sample *preview.Bundle) (warnings []Warning) {
	const fix = "put {{ .head_sha }} in its tag"
	if image := sample.Unpulled; image != "" {
		warnings = append(warnings, Warning{
			Problem: fmt.Sprintf("its image %s has the same tag at every commit and is not pulled anew, so a node may go on running an earlier commit", general(image)),
			Fix:     fix + ", or remove its imagePullPolicy if it has one",
		})
	}
	for _, image := range sample.Reused {
		warning := Warning{Problem: fmt.Sprintf("its image %s has the same tag at every commit, so a push ", general(image)), Fix: fix}
		switch {
		case image == sample.Unpulled:
			continue
		case s.App.WaitForImage:
			warning.Problem += "waits up to 10 minutes for a new image, and may then start from an earlier commit's"
		default:
			warning.Problem += "may start from an earlier commit's image"
			warning.Fix += ", or set waitForImage: true"
		}
		warnings = append(warnings, warning)
	}
	return warnings
}
