package plan

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/preview"
)

// hasDrifted reports whether someone has changed a field that the manifest sets.
func hasDrifted(live *preview.Object, wanted *unstructured.Unstructured) bool {
	return live.Content != nil && wanted != nil && !covers(live.Content.Object, wanted.Object)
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
