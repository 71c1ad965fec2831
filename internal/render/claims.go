package render

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// protectClaims keeps two Pods from writing to one volume, and labels a StatefulSet's claims as the
// preview's. ReadWriteOnce does not do the first: it lets any number of Pods on one node mount the volume.
func (s Source) protectClaims(bundle *preview.Bundle) {
	if s.App.Strategy != config.RollingUpdate && bundle.Pod != nil {
		bundle.PodClaims = s.soleClaims(bundle, &bundle.Pod.Spec)
		bundle.Volumes = s.volumeUse(bundle)
	}
	for i := range bundle.Manifests {
		m := &bundle.Manifests[i]
		for _, template := range preview.ClaimTemplates(m.Content) {
			template.SetLabels(labels.Merge(template.GetLabels(), s.labels(bundle)))
		}
		if m.Is(preview.Job) || m.Is(preview.Deployment) && rollsOnPurpose(m.Content) {
			continue
		}
		m.Claims = s.soleClaimsOf(bundle, *m)
		if m.Is(preview.Deployment) && len(m.Claims) > 0 {
			m.RunsAlone = true
			_ = unstructured.SetNestedField(m.Content.Object, "Recreate", "spec", "strategy", "type") // the API server reports a spec of the wrong shape
		}
	}
}

func (s Source) volumeUse(bundle *preview.Bundle) preview.VolumeUse {
	claims := bundle.PodClaims
	if len(claims) == 0 {
		return preview.NoSoleClaim
	}
	other, err := s.atAnotherCommit(bundle.Pull).Template(s.Original.OrNone())
	if err != nil || slices.ContainsFunc(preview.ClaimsOf(&other.Spec), func(name string) bool { return slices.Contains(claims, name) }) {
		return preview.ClaimPerPreview
	}
	return preview.ClaimPerCommit
}

func (s Source) soleClaimsOf(bundle *preview.Bundle, m preview.Manifest) []string {
	if template := templateOf(m); template != nil {
		return s.soleClaims(bundle, &template.Spec)
	}
	return nil
}

// rollsOnPurpose reports whether a Deployment has a rolling update written out.
func rollsOnPurpose(deployment *unstructured.Unstructured) bool {
	strategy, _, _ := unstructured.NestedMap(deployment.Object, "spec", "strategy")
	return len(strategy) > 0 && strategy["type"] != "Recreate"
}

// soleClaims names the Pod's claims that no second Pod may use meanwhile. A claim whose access
// modes are not known counts as one, since a wrong guess the other way can destroy data.
func (s Source) soleClaims(bundle *preview.Bundle, spec *corev1.PodSpec) (names []string) {
	for _, volume := range spec.Volumes {
		claim := volume.PersistentVolumeClaim
		if claim == nil || slices.Contains(s.sharedClaims, claim.ClaimName) {
			continue
		}
		modes := accessModes(bundle, claim.ClaimName)
		writes := !claim.ReadOnly && writesTo(spec, volume.Name)
		if slices.Contains(modes, string(corev1.ReadWriteOncePod)) || writes && !slices.Contains(modes, string(corev1.ReadWriteMany)) {
			names = append(names, claim.ClaimName)
		}
	}
	return names
}

func writesTo(spec *corev1.PodSpec, volume string) bool {
	return slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume && !mount.ReadOnly }) ||
			slices.ContainsFunc(c.VolumeDevices, func(device corev1.VolumeDevice) bool { return device.Name == volume })
	})
}

// accessModes is nil for a claim that is not in the bundle.
func accessModes(bundle *preview.Bundle, claim string) []string {
	for _, m := range bundle.Manifests {
		if m.Is(preview.Claim) && m.Name == claim {
			return modesOf(m.Content)
		}
	}
	return nil
}

// OutsideClaims names the claims that the bundles' Pods mount and that the bundles do not make.
func OutsideClaims(bundles ...*preview.Bundle) (names []string) {
	for _, bundle := range bundles {
		for _, template := range Templates(bundle) {
			for _, name := range preview.ClaimsOf(&template.Spec) {
				if !bundle.Wants(preview.Key{GroupKind: preview.Claim, Name: name}) && !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
		}
	}
	return names
}

// IsShared reports whether several Pods may write to a claim. One that does not exist is nil.
func IsShared(claim *unstructured.Unstructured) bool {
	return claim != nil && slices.Contains(modesOf(claim), string(corev1.ReadWriteMany))
}

func modesOf(claim *unstructured.Unstructured) []string {
	modes, _, _ := unstructured.NestedStringSlice(claim.Object, "spec", "accessModes")
	return modes
}
