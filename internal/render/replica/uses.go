package replica

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Secrets names every Secret that a Pod uses, the optional ones too.
func Secrets(spec *corev1.PodSpec) []string {
	var names []string
	add := func(reference *corev1.LocalObjectReference) {
		if reference != nil {
			names = append(names, reference.Name)
		}
	}
	for _, reference := range spec.ImagePullSecrets {
		add(&reference)
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, env := range container.Env {
			if from := env.ValueFrom; from != nil && from.SecretKeyRef != nil {
				add(&from.SecretKeyRef.LocalObjectReference)
			}
		}
		for _, from := range container.EnvFrom {
			if from.SecretRef != nil {
				add(&from.SecretRef.LocalObjectReference)
			}
		}
	}
	for _, volume := range spec.Volumes {
		switch v := volume.VolumeSource; {
		case v.Secret != nil:
			names = append(names, v.Secret.SecretName)
		case v.AzureFile != nil:
			names = append(names, v.AzureFile.SecretName)
		case v.Projected != nil:
			for _, source := range v.Projected.Sources {
				if source.Secret != nil {
					add(&source.Secret.LocalObjectReference)
				}
			}
		case v.CSI != nil:
			add(v.CSI.NodePublishSecretRef)
			// The Secrets Store driver mounts secrets that Kubernetes never sees.
			if class := v.CSI.VolumeAttributes["secretProviderClass"]; class != "" {
				names = append(names, class)
			}
		case v.CephFS != nil:
			add(v.CephFS.SecretRef)
		case v.Cinder != nil:
			add(v.Cinder.SecretRef)
		case v.FlexVolume != nil:
			add(v.FlexVolume.SecretRef)
		case v.ISCSI != nil:
			add(v.ISCSI.SecretRef)
		case v.RBD != nil:
			add(v.RBD.SecretRef)
		case v.ScaleIO != nil:
			add(v.ScaleIO.SecretRef)
		case v.StorageOS != nil:
			add(v.StorageOS.SecretRef)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ConfigMaps names the ConfigMaps without which a Pod cannot start.
func ConfigMaps(spec *corev1.PodSpec) []string {
	var names []string
	add := func(name string, optional *bool) {
		if optional == nil || !*optional {
			names = append(names, name)
		}
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, env := range container.Env {
			if from := env.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
				add(from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional)
			}
		}
		for _, from := range container.EnvFrom {
			if from.ConfigMapRef != nil {
				add(from.ConfigMapRef.Name, from.ConfigMapRef.Optional)
			}
		}
	}
	for _, volume := range spec.Volumes {
		if volume.ConfigMap != nil {
			add(volume.ConfigMap.Name, volume.ConfigMap.Optional)
		}
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if source.ConfigMap != nil {
				add(source.ConfigMap.Name, source.ConfigMap.Optional)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
