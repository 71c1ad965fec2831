package program

import (
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

// WriteObjects prints each object as a YAML document, for kubectl apply.
func WriteObjects[T runtime.Object](w io.Writer, objects []T) error {
	for _, object := range objects {
		manifest, err := yaml.Marshal(object)
		if err == nil {
			_, err = fmt.Fprintf(w, "---\n%s", manifest)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
