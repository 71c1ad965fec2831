package deploy

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
)

// The cluster tests apply what this API server has no schema for.
func TestEveryShapeAndComponentIsValidAndRestricted(t *testing.T) {
	r := rig.New(t)
	for _, build := range []string{"knative", "knative sleep warm nats-cluster ingress gateway eventing restore", "knative outside-nats", "knative openshift console", "standalone ingress restore"} {
		objects := r.Kustomize(strings.Fields(build)[0], strings.Fields(build)[1:]...)
		r.CreatePrpodNamespace(objects)
		for _, object := range objects {
			group := object.GroupVersionKind().Group
			if strings.HasSuffix(group, "knative.dev") || strings.HasPrefix(group, "gateway.") || object.GetKind() == "Namespace" {
				continue
			}
			if err := r.Create(object, true); err != nil {
				t.Errorf("%s: %s %s: %v", build, object.GetKind(), object.GetName(), err)
			}
			if strings.Contains(build, "outside-nats") && strings.HasPrefix(object.GetName(), "nats") {
				t.Errorf("with an outside NATS there is still the %s %s", object.GetKind(), object.GetName())
			}
		}
	}
}

func TestManifestsOfOtherProjectsFitTheirSchemas(t *testing.T) {
	schemas, _ := filepath.Glob("../../../../shared/schemas/*.yaml")
	if len(schemas) == 0 {
		t.Skip("the CRDs of Knative Eventing and the Prometheus Operator are not in ../shared/schemas")
	}
	r := rig.New(t)
	for _, file := range schemas {
		crd := r.Manifests(r.Read(file))[0]
		unstructured.RemoveNestedField(crd.Object, "spec", "conversion") // it names a webhook that does not run here
		if err := r.Create(crd, false); !apierrors.IsAlreadyExists(err) {
			r.Must(err)
		}
	}
	objects := r.Kustomize("knative", "eventing", "monitor", "alerts")
	r.CreatePrpodNamespace(objects)
	var kinds []string
	for _, object := range objects {
		if !slices.Contains([]string{"eventing.knative.dev", "sources.knative.dev", "monitoring.coreos.com"}, object.GroupVersionKind().Group) {
			continue
		}
		kinds = append(kinds, object.GetKind())
		await.NoError(t, func() error { return r.Create(object, true) })

		object.Object["spec"] = "not an object"
		if r.Create(object, true) == nil {
			t.Errorf("the schema of %s checks nothing", object.GetKind())
		}
	}
	slices.Sort(kinds)
	if fmt.Sprint(kinds) != "[Broker PingSource PrometheusRule ServiceMonitor SinkBinding Trigger Trigger Trigger]" {
		t.Errorf("checked %v", kinds)
	}
}
