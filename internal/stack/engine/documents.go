package engine

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamlstream "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/prpod/prpod/internal/stack"
)

// document is one YAML document that is not empty.
type document struct {
	line   int
	fields map[string]any
}

// lineError is a mistake in a text.
type lineError struct {
	line  int
	cause string
}

func (e *lineError) in(file string) error { return stack.Failf("%s:%d: %s", file, e.line, e.cause) }

var (
	// separator is Helm's, which also takes a document that begins on the line of its ---, or YAML's own end mark.
	separator = regexp.MustCompile(`(?m)^(---[ \t]*|\.\.\.[ \t\r]*$)`)
	kindKey   = regexp.MustCompile(`(?m)^kind:`)
	preamble  = regexp.MustCompile(`^(\s*#.*)*\s*`)
	yamlLine  = regexp.MustCompile(`line (\d+): `)
	// quoted is where the YAML parser repeats a part of the text, which may be a secret.
	quoted = regexp.MustCompile("(?s) ?(`.*`|'[^']{2,}'|map\\[.*|\\[\\]interface.*|, key: .*)")
)

// splitDocuments reads YAML as Kubernetes' own tools do.
func splitDocuments(text string) (documents []document, _ *lineError) {
	line := 1
	for _, part := range separator.Split(text, -1) {
		data, err := yaml.YAMLToJSON([]byte(part))
		if err != nil {
			return nil, yamlError(err, line)
		}
		first := line + strings.Count(preamble.FindString(part), "\n")
		var fields map[string]any
		if json.Unmarshal(data, &fields) != nil {
			return nil, &lineError{first, "this is text or a list, and not an object with apiVersion and kind"}
		}
		if hasSecondObject(part) {
			return nil, &lineError{first, "a second object follows this one: put a line with --- between them"}
		}
		if len(fields) > 0 {
			documents = append(documents, document{line: first, fields: fields})
		}
		line += strings.Count(part, "\n")
	}
	return documents, nil
}

// hasSecondObject reports whether the parser has passed over an object, as it does without a word.
func hasSecondObject(part string) bool {
	if !strings.HasPrefix(part[len(preamble.FindString(part)):], "{") {
		return len(kindKey.FindAllString(part, 2)) > 1
	}
	var node yamlstream.Node
	stream := yamlstream.NewDecoder(strings.NewReader(part))
	return stream.Decode(&node) == nil && !errors.Is(stream.Decode(&node), io.EOF)
}

// yamlError places the parser's error in a text whose document begins on firstLine.
func yamlError(err error, firstLine int) *lineError {
	line, cause := firstLine, strings.TrimPrefix(err.Error(), "yaml: ")
	if match := yamlLine.FindStringSubmatchIndex(cause); match != nil {
		offset, _ := strconv.Atoi(cause[match[2]:match[3]])
		line, cause = firstLine+offset-1, cause[match[1]:]
	}
	return &lineError{line, fmt.Sprintf("this is not valid YAML (%s): check the indentation and the quotes", quoted.ReplaceAllString(cause, ""))}
}

// objects returns the items of a List, or else the document itself.
func (d document) objects() (all []*unstructured.Unstructured) {
	object := &unstructured.Unstructured{Object: d.fields}
	if _, hasItems := d.fields["items"]; !hasItems || !strings.HasSuffix(object.GetKind(), "List") {
		return []*unstructured.Unstructured{object}
	}
	items, _ := d.fields["items"].([]any)
	for _, item := range items {
		if fields, ok := item.(map[string]any); ok {
			all = append(all, document{fields: fields}.objects()...)
		}
	}
	return all
}

const lacksKind = "the object lacks apiVersion or kind: add them, or remove a --- that splits it"

func hasKind(object *unstructured.Unstructured) bool {
	return object.GetKind() != "" && object.GetAPIVersion() != ""
}
