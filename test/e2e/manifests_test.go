package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/rbac"
	"github.com/prpod/prpod/test/await"
)

func (r *rig) kustomize(shape string, components ...string) (objects []*unstructured.Unstructured) {
	r.Helper()
	deploy, err := filepath.Abs("../../deploy")
	r.must(err)
	_ = os.Symlink(deploy, r.file("deploy")) // it is there from the second call on
	text := "resources: [deploy/" + shape + "]\ncomponents:\n"
	for _, name := range components {
		text += "- deploy/knative/components/" + name + "\n"
	}
	r.write("kustomization.yaml", text)
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), r.dir)
	r.must(err)
	for _, resource := range built.Resources() {
		fields, err := resource.Map()
		r.must(err)
		objects = append(objects, &unstructured.Unstructured{Object: fields})
	}
	return objects
}

// create refuses unknown fields, and takes a warning, such as Pod Security's, for an error.
func (r *rig) create(object *unstructured.Unstructured, dryRun bool) error {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	path := "/apis/" + object.GetAPIVersion()
	if resource.Group == "" {
		path = "/api/v1"
	}
	body, err := json.Marshal(object)
	r.must(err)
	request := r.plane.Watches().Post().AbsPath(path).NamespaceIfScoped(object.GetNamespace(), object.GetNamespace() != "").Resource(resource.Resource).
		Param("fieldValidation", "Strict").SetHeader("Content-Type", "application/json").SetHeader("Accept", "application/json").Body(body)
	if dryRun {
		request.Param("dryRun", "All")
	}
	result := request.Do(r.Context())
	if warnings := result.Warnings(); result.Error() == nil && len(warnings) > 0 && dryRun {
		return fmt.Errorf("warning: %s", warnings[0].Text)
	}
	return result.Error()
}

func (r *rig) createPrpodNamespace(objects []*unstructured.Unstructured) {
	at := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "Namespace" })
	if err := r.create(objects[at], false); !apierrors.IsAlreadyExists(err) {
		r.must(err)
	}
}

// The cluster tests apply what this API server has no schema for.
func TestEveryShapeAndComponentIsValidAndRestricted(t *testing.T) {
	r := newRig(t)
	for _, build := range []string{"knative", "knative warm nats-cluster ingress gateway eventing restore", "knative outside-nats", "standalone ingress restore"} {
		objects := r.kustomize(strings.Fields(build)[0], strings.Fields(build)[1:]...)
		r.createPrpodNamespace(objects)
		for _, object := range objects {
			group := object.GroupVersionKind().Group
			if strings.HasSuffix(group, "knative.dev") || strings.HasPrefix(group, "gateway.") || object.GetKind() == "Namespace" {
				continue
			}
			if err := r.create(object, true); err != nil {
				t.Errorf("%s: %s %s: %v", build, object.GetKind(), object.GetName(), err)
			}
			if strings.Contains(build, "outside-nats") && strings.HasPrefix(object.GetName(), "nats") {
				t.Errorf("with an outside NATS there is still the %s %s", object.GetKind(), object.GetName())
			}
		}
	}
}

func TestManifestsOfOtherProjectsFitTheirSchemas(t *testing.T) {
	schemas, _ := filepath.Glob("../../../shared/schemas/*.yaml")
	if len(schemas) == 0 {
		t.Skip("the CRDs of Knative Eventing and the Prometheus Operator are not in ../shared/schemas")
	}
	r := newRig(t)
	for _, file := range schemas {
		crd := r.manifests(r.read(file))[0]
		unstructured.RemoveNestedField(crd.Object, "spec", "conversion") // it names a webhook that does not run here
		if err := r.create(crd, false); !apierrors.IsAlreadyExists(err) {
			r.must(err)
		}
	}
	objects := r.kustomize("knative", "eventing", "monitor", "alerts")
	r.createPrpodNamespace(objects)
	var kinds []string
	for _, object := range objects {
		if !slices.Contains([]string{"eventing.knative.dev", "sources.knative.dev", "monitoring.coreos.com"}, object.GroupVersionKind().Group) {
			continue
		}
		kinds = append(kinds, object.GetKind())
		await.NoError(t, func() error { return r.create(object, true) })

		object.Object["spec"] = "not an object"
		if r.create(object, true) == nil {
			t.Errorf("the schema of %s checks nothing", object.GetKind())
		}
	}
	if slices.Sort(kinds); fmt.Sprint(kinds) != "[Broker PingSource PrometheusRule ServiceMonitor SinkBinding Trigger Trigger Trigger]" {
		t.Errorf("checked %v", kinds)
	}
}

func (r *rig) read(file string) string {
	r.Helper()
	data, err := os.ReadFile(file)
	r.must(err)
	return string(data)
}

func (r *rig) manifests(text string) (objects []*unstructured.Unstructured) {
	r.Helper()
	for document := range strings.SplitSeq("\n"+text, "\n---\n") {
		var fields map[string]any
		if r.must(yaml.Unmarshal([]byte(document), &fields)); fields != nil {
			objects = append(objects, &unstructured.Unstructured{Object: fields})
		}
	}
	return objects
}

// apply is kubectl apply --server-side. It waits for a kind whose CRD is new.
func (r *rig) apply(objects ...*unstructured.Unstructured) {
	r.Helper()
	for _, object := range objects {
		body, err := json.Marshal(object)
		r.must(err)
		await.NoError(r, func() error {
			return r.request("PATCH", object).SetHeader("Content-Type", string(types.ApplyPatchType)).
				Param("fieldManager", "someone").Param("force", "true").Body(body).Do(r.Context()).Error()
		})
	}
}

func (r *rig) request(verb string, object *unstructured.Unstructured) *rest.Request {
	return r.plane.JSON(verb, object.GetAPIVersion()).NamespaceIfScoped(object.GetNamespace(), object.GetNamespace() != "").
		Resource(rbac.GuessPlural(preview.Kind{Kind: object.GetKind()})).Name(object.GetName())
}
