package render

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestAPodsInputsHaveTheSecretsThatItNames(t *testing.T) {
	var objects []*unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(`[
  {apiVersion: v1, kind: Pod, spec: {containers: [{envFrom: [{secretRef: {name: mine}}]}]}},
  {apiVersion: v1, kind: Secret, metadata: {name: mine}, data: {API: aHR0cDovL2FwaQ==}},
  {apiVersion: v1, kind: ConfigMap, metadata: {name: other}, data: {DB: "http://db"}}]`), &objects); err != nil {
		t.Fatal(err)
	}
	if got := inputsOf(objects[0].Object, objects); !strings.Contains(got, "http://api") || strings.Contains(got, "http://db") {
		t.Errorf("got %s", got)
	}
}
