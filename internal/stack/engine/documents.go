package engine

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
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

var (
	// separator is Helm's, which also takes a document that begins on the line of its ---.
	separator = regexp.MustCompile(`(?m)^---[ \t]*`)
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
		if len(fields) > 0 {
			documents = append(documents, document{line: first, fields: fields})
		}
		line += strings.Count(part, "\n")
	}
	return documents, nil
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
