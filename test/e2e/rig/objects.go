package rig

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/prpod/prpod/internal/cli/rbac"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
)

// Create refuses unknown fields, and takes a warning, such as Pod Security's, for an error.
func (r *Rig) Create(object *unstructured.Unstructured, dryRun bool) error {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	path := "/apis/" + object.GetAPIVersion()
	if resource.Group == "" {
		path = "/api/v1"
	}
	body, err := json.Marshal(object)
	r.Must(err)
	request := r.Plane.Watches().Post().AbsPath(path).NamespaceIfScoped(object.GetNamespace(), object.GetNamespace() != "").Resource(resource.Resource).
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

// Read returns a file's text.
func (r *Rig) Read(file string) string {
	r.Helper()
	data, err := os.ReadFile(file)
	r.Must(err)
	return string(data)
}

// Manifests parses YAML documents.
func (r *Rig) Manifests(text string) (objects []*unstructured.Unstructured) {
	r.Helper()
	for document := range strings.SplitSeq("\n"+text, "\n---\n") {
		var fields map[string]any
		r.Must(yaml.Unmarshal([]byte(document), &fields))
		if fields != nil {
			objects = append(objects, &unstructured.Unstructured{Object: fields})
		}
	}
	return objects
}

// Apply is kubectl apply --server-side. It waits for a kind whose CRD is new.
func (r *Rig) Apply(objects ...*unstructured.Unstructured) {
	r.Helper()
	for _, object := range objects {
		body, err := json.Marshal(object)
		r.Must(err)
		await.NoError(r, func() error {
			return r.Request("PATCH", object).SetHeader("Content-Type", string(types.ApplyPatchType)).
				Param("fieldManager", "someone").Param("force", "true").Body(body).Do(r.Context()).Error()
		})
	}
}

// Request starts a request for one object.
func (r *Rig) Request(verb string, object *unstructured.Unstructured) *rest.Request {
	return r.Plane.JSON(verb, object.GetAPIVersion()).NamespaceIfScoped(object.GetNamespace(), object.GetNamespace() != "").
		Resource(Plural(object)).Name(object.GetName())
}

// Put applies an object, as a person with kubectl would. The manifest is a mapping in braces, with no metadata.
func (r *Rig) Put(name, manifest string) {
	r.Helper()
	r.Apply(r.Manifests(fmt.Sprintf("{metadata: {name: %s, namespace: %s}, %s", name, r.Namespace, manifest[1:]))...)
}

// AwaitObjects waits for each "resource/name" to be there, or not.
func (r *Rig) AwaitObjects(there bool, paths ...string) {
	r.Helper()
	for _, path := range paths {
		resource, name, _ := strings.Cut(path, "/")
		await.NoError(r, func() error {
			err := r.Plane.JSON("GET", "v1").Namespace(r.Namespace).Resource(resource).Name(name).Do(r.Context()).Error()
			switch {
			case !there && apierrors.IsNotFound(err):
				return nil
			case !there && err == nil:
				return fmt.Errorf("%s is still there", path)
			}
			return err
		})
	}
}

// AwaitSetting waits for a key of a ConfigMap to have this value.
func (r *Rig) AwaitSetting(name, key, want string) {
	r.Helper()
	await.True(r, fmt.Sprintf("%s of %s to be %q", key, name, want), func() bool {
		object, err := r.Plane.ConfigMaps(r.Namespace).Get(r.Context(), name, metav1.GetOptions{})
		return err == nil && object.Data[key] == want
	})
}

// Plural is the name of an object's resource.
func Plural(object *unstructured.Unstructured) string {
	return rbac.GuessPlural(preview.Kind{Kind: object.GetKind()})
}
