// Package resources keeps a preview's further objects, which may be of any kind.
package resources

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
)

// annotationApplied is the digest of what was applied. It shows a field that has left the configuration.
const annotationApplied = "prpod/applied"

// Object is a Kubernetes object of any kind.
type Object = *unstructured.Unstructured

// Kinds lists the kinds that a preview has, or should have.
func Kinds(app *config.App, record *preview.Record) []preview.Kind {
	var kinds []preview.Kind
	if app != nil {
		kinds = app.Kinds()
	}
	if record != nil {
		for _, kind := range record.Resources.Kinds {
			if !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

// Frozen reports whether a preview's objects are to stay as they are: they serve the old
// commit while the new one is held, and a retired app has no templates to go by.
func Frozen(app *config.App, record *preview.Record) bool {
	return record.Blank() || record.Wanted != nil && (app == nil || record.Wanted.Held())
}

// Wanted makes the objects that a written record calls for.
func Wanted(app *config.App, record *preview.Record) ([]Object, error) {
	if record.Wanted == nil {
		return nil, nil
	}
	objects, err := app.Render(&record.Wanted.Pull).Resources()
	ref := app.Ref(record.Pull.Number)
	for _, object := range objects {
		data, _ := object.MarshalJSON() // it was decoded from JSON
		object.SetNamespace(ref.Namespace)
		object.SetOwnerReferences(record.Owner())
		object.SetLabels(labels.Merge(labels.Merge(object.GetLabels(), ref.Labels()), labels.Set{kube.LabelResource: "true"}))
		object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{annotationApplied: fmt.Sprintf("%.8x", sha256.Sum256(data))}))
	}
	return objects, err
}

// Former lists the objects of the commit that still serves. One with a name of its own stays
// until that has been replaced.
func Former(app *config.App, record *preview.Record) []Object {
	if record.Previous == nil {
		return nil
	}
	objects, _ := app.Render(&record.Previous.Pull).Resources() // a template that fails names none
	return objects
}

// Digest stands for all that a wanted object sets.
func Digest(object Object) string { return object.GetAnnotations()[annotationApplied] }

// Diff says what to apply and what to delete.
func Diff(wanted, former, live []Object) (apply, remove []Object) {
	for _, object := range wanted {
		if !slices.ContainsFunc(live, func(l Object) bool { return same(object, l) && covers(l.Object, object.Object) }) {
			apply = append(apply, object)
		}
	}
	for _, object := range live {
		if object.GetDeletionTimestamp() == nil && !slices.ContainsFunc(slices.Concat(wanted, former), func(w Object) bool { return same(w, object) }) {
			remove = append(remove, object)
		}
	}
	return apply, remove
}

// same leaves the version aside, since one object is served in several.
func same(a, b Object) bool {
	return a.GetName() == b.GetName() && a.GroupVersionKind().GroupKind() == b.GroupVersionKind().GroupKind()
}

// covers reports whether the live value has all that the wanted one sets. The server and
// other controllers add fields and list items, leave out zero values and rewrite quantities.
// Where this errs towards false, the apply that follows changes nothing.
func covers(live, wanted any) bool {
	switch wanted := wanted.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		for key, value := range wanted {
			if !covers(fields[key], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := live.([]any)
		for _, item := range wanted {
			at := slices.IndexFunc(items, func(l any) bool { return covers(l, item) })
			if at < 0 {
				return false
			}
			items = items[at+1:]
		}
		return true
	case nil:
		return true
	}
	if live == nil {
		return reflect.ValueOf(wanted).IsZero()
	}
	if live == wanted {
		return true
	}
	quantity, err := resource.ParseQuantity(fmt.Sprint(wanted))
	return err == nil && quantity.String() == live
}
