package stack

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/prpod/prpod/internal/preview"
)

// Generated holds the results of a chart's random functions. It is stored in the preview's namespace.
type Generated struct {
	// Chart is the digest of the chart that Values were last dealt to.
	Chart string `json:"chart,omitempty"`
	// Values has those of the last render first, in the order of their calls. Used counts those.
	Values []GeneratedValue `json:"values,omitempty"`
	Used   int              `json:"used,omitempty"`
}

// GeneratedValue is the result of one call.
type GeneratedValue struct {
	// Call is the function's name, with a digest of its arguments.
	Call string `json:"call"`
	// Places lists the fields that have depended on the value, as in "Secret db .data.password".
	Places []string        `json:"places,omitempty"`
	Value  json.RawMessage `json:"value"`
}

// Reaches reports whether a generated value is, or has been, in an object.
func (g Generated) Reaches(object preview.Key) bool {
	return slices.ContainsFunc(g.Values, func(v GeneratedValue) bool {
		return slices.ContainsFunc(v.Places, func(place string) bool { return strings.HasPrefix(place, object.String()+" ") })
	})
}

// Texts lists the values that are text, and the keys of the certificates.
func (g Generated) Texts() (texts []string) {
	for _, v := range g.Values {
		var text string
		var certificate struct{ Key string }
		if json.Unmarshal(v.Value, &text) == nil {
			texts = append(texts, text)
		} else if json.Unmarshal(v.Value, &certificate) == nil {
			texts = append(texts, certificate.Key)
		}
	}
	return texts
}
