package render

import (
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/preview"
)

// scratchPath matches the folders that no program expects to outlast it.
var scratchPath = regexp.MustCompile(`^/(run|dev|var/run)(/|$)|/\.?(tmp|temp|cache|logs?)(/|$)`)

// EmptyDirWarning is for an app with sleepAfter. of names the object that mounts the volume.
func EmptyDirWarning(of, path string) Warning {
	return Warning{
		Problem: fmt.Sprintf("its %s has an emptyDir at %s, which each sleep empties, and a wake runs no Job again", of, path),
		Fix:     "use a volume claim if it holds data, or fill it in an init container",
	}
}

func (s Source) emptyDirWarnings(sample *preview.Bundle) (warnings []Warning) {
	if s.App.SleepAfter == 0 {
		return nil
	}
	if sample.Pod != nil {
		for _, path := range emptyDirs(&sample.Pod.Spec) {
			warnings = append(warnings, EmptyDirWarning("Pod", path))
		}
	}
	for _, m := range sample.Manifests {
		for _, path := range emptyDirsOf(m) {
			warnings = append(warnings, EmptyDirWarning(general(m.String()), path))
		}
	}
	return warnings
}

func emptyDirsOf(m preview.Manifest) []string {
	if template := templateOf(m); template != nil && !m.Is(preview.Job, preview.CronJob) {
		return emptyDirs(&template.Spec)
	}
	return nil
}

// emptyDirs lists where the Pod's containers write to an emptyDir that is not plainly for scratch files,
// and that no init container fills.
func emptyDirs(spec *corev1.PodSpec) (paths []string) {
	for _, container := range spec.Containers {
		for _, mount := range container.VolumeMounts {
			isEmptyDir := slices.ContainsFunc(spec.Volumes, func(volume corev1.Volume) bool {
				return volume.Name == mount.Name && (volume.EmptyDir != nil || volume.VolumeSource == corev1.VolumeSource{})
			})
			isFilled := writesTo(&corev1.PodSpec{InitContainers: spec.InitContainers}, mount.Name)
			if isEmptyDir && !isFilled && !mount.ReadOnly && !scratchPath.MatchString(mount.MountPath) && !slices.Contains(paths, mount.MountPath) {
				paths = append(paths, mount.MountPath)
			}
		}
	}
	return paths
}
