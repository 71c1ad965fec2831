package stack

import (
	"encoding/base64"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/preview"
)

const (
	// Hidden stands in for a secret value.
	Hidden = "(hidden)"
	// shortestSecret keeps a value such as "1" or "true" from blotting out the rest of a message.
	shortestSecret = 6
)

// SecretValues lists the values of an object if it is a Secret.
func SecretValues(object *unstructured.Unstructured) (values []string) {
	if !preview.KeyOf(object).Is(preview.Secret) {
		return nil
	}
	data, _, _ := unstructured.NestedStringMap(object.Object, "data")
	for _, encoded := range data {
		value, _ := base64.StdEncoding.DecodeString(encoded)
		values = append(values, string(value))
	}
	return values
}

// Hide takes secret values out of a text, as they are and in base64.
func Hide(text string, secrets []string) string {
	var forms []string
	for _, secret := range secrets {
		if trimmed := strings.TrimSpace(secret); len(trimmed) >= shortestSecret {
			forms = append(forms, trimmed, base64.StdEncoding.EncodeToString([]byte(secret)))
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) }) // one may be part of another
	for _, form := range forms {
		text = strings.ReplaceAll(text, form, Hidden)
	}
	return text
}
