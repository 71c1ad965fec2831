package replica

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/prpod/prpod/internal/config"
)

// A later Kubernetes may add a kind of volume that names a Secret.
func TestEveryVolumeThatNamesASecretIsSeen(t *testing.T) {
	for kind := range reflect.TypeFor[corev1.VolumeSource]().Fields() {
		for field := range kind.Type.Elem().Fields() {
			if !strings.Contains(field.Name, "SecretRef") && field.Name != "SecretName" {
				continue
			}
			var volume corev1.Volume
			source := reflect.New(kind.Type.Elem())
			reflect.ValueOf(&volume).Elem().FieldByName(kind.Name).Set(source)
			if at := source.Elem().FieldByName(field.Name); at.Kind() == reflect.String {
				at.SetString("s")
			} else {
				at.Set(reflect.ValueOf(&corev1.LocalObjectReference{Name: "s"}))
			}
			if !slices.Equal(Secrets(&corev1.PodSpec{Volumes: []corev1.Volume{volume}}), []string{"s"}) {
				t.Errorf("%s.%s is missed", kind.Name, field.Name)
			}
		}
	}
}

func TestARefusalNamesEverything(t *testing.T) {
	var original corev1.PodTemplateSpec
	if err := yaml.UnmarshalStrict([]byte(`spec:
  imagePullSecrets: [{name: a}]
  initContainers: [{name: init, envFrom: [{secretRef: {name: b, optional: true}}]}]
  volumes:
  - {name: scratch, ephemeral: {}}
  - {name: p, projected: {sources: [{secret: {name: c}}, {secret: {name: allowed}}, {serviceAccountToken: {path: t}}]}}`), &original); err != nil {
		t.Fatal(err)
	}
	got := Of(&original, &config.Replicate{Containers: []string{"init", "wbe"}, AllowSecrets: []string{"allowed"}})
	for _, want := range []string{"no container wbe:", "the Secrets a, b, c:", "the volume claims scratch:", "the service account default:"} {
		if !strings.Contains(got.Refusal.String(), want) || got.Template != nil {
			t.Errorf("%q is missing from %q", want, got.Refusal)
		}
	}
}
