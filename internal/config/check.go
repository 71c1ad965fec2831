package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/config/tmpl"
)

// checker collects every problem in a configuration.
type checker struct {
	problems, warnings Problems
	used               usage
	// templates holds those that have been parsed, since aliases and podFiles repeat them.
	templates map[source]*tmpl.Template
	// appCalls are those of the app that is being read, each with the first value that has it.
	appCalls []appCall
}

func (c *checker) fail(at *value, format string, args ...any) {
	c.problems = append(c.problems, Problem{File: at.file, Line: at.line, Key: at.key, Message: fmt.Sprintf(format, args...)})
}

// warn records something that works, but probably not as its author meant.
func (c *checker) warn(at *value, format string, args ...any) {
	c.warnings = append(c.warnings, Problem{File: at.file, Line: at.line, Key: at.key, Message: fmt.Sprintf(format, args...)})
}

// deferred marks a field whose YAML is checked later, against another type.
type deferred struct{}

// free stands for YAML of any shape, such as an object of a kind that only the cluster knows.
type free struct{}

// helmValue is as [free], and is read as Helm reads a values file: an unquoted yes is a boolean,
// and a null is kept, since it takes a key out of the chart's own values.
type helmValue struct{}

// naturalType returns the Go type that matches a node's own kind and tag. loose is [free] or [helmValue].
func naturalType(node *yaml.Node, loose reflect.Type) reflect.Type {
	switch {
	case node.Kind == yaml.MappingNode:
		return reflect.MapOf(reflect.TypeFor[string](), loose)
	case node.Kind == yaml.SequenceNode:
		return reflect.SliceOf(loose)
	case loose == reflect.TypeFor[helmValue]() && node.Style == 0 && node.Tag == "!!str" && node.Decode(new(bool)) == nil:
		return reflect.TypeFor[bool]()
	case node.Tag == "!!int":
		return reflect.TypeFor[int64]()
	case node.Tag == "!!bool":
		return reflect.TypeFor[bool]()
	case node.Tag == "!!float" && json.Valid([]byte(node.Value)):
		return reflect.TypeFor[float64]()
	}
	return reflect.TypeFor[string]()
}

// check compares YAML with the Go type that its JSON form will be decoded into, and records each
// mismatch. A decoder would stop at the first mistake, and could not give its line. check returns
// nil for a null.
func (c *checker) check(node *yaml.Node, t reflect.Type, file, key string) *value {
	v := &value{file: file, line: node.Line, key: key}
	node = resolve(node)
	v.tagged = hasOwnTag(node)
	if node.Style == 0 {
		v.unquoted = node.Value
	}
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == reflect.TypeFor[helmValue]() && node.Tag == "!!null" {
		v.literal = "null"
		return v
	}
	if t == reflect.TypeFor[free]() || t == reflect.TypeFor[helmValue]() {
		t = naturalType(node, t)
	}
	switch {
	case node.Tag == "!!null":
		return nil
	case node.Kind == yaml.MappingNode && len(node.Content) > 0 && node.Content[0].Kind == yaml.MappingNode:
		c.fail(v, "%s", quoteTemplate)
	case t == reflect.TypeFor[deferred]():
		v.raw = node
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		c.checkCustom(v, node, t)
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		c.checkMapping(v, node, t)
	case t.Kind() == reflect.Slice:
		c.checkList(v, node, t.Elem())
	default:
		c.checkScalar(v, node, t)
	}
	return v
}

func (c *checker) checkMapping(v *value, node *yaml.Node, t reflect.Type) {
	if node.Kind != yaml.MappingNode {
		c.fail(v, "found %s: write keys and values here, as in key: value", describe(node))
		return
	}
	known := fieldTypes(t)
	v.fields = map[string]*value{}
	for _, pair := range c.pairs(v, node) {
		name := pair.key.Value
		at := &value{file: v.file, line: pair.key.Line, key: joinKey(v.key, name)}
		fieldType, ok := known[name]
		switch {
		case strings.Contains(name, "{{"):
			c.fail(at, "a key cannot be a template: use variables in values only")
			continue
		case t.Kind() == reflect.Map:
			fieldType = t.Elem()
		case !ok && isExtension(t, name):
			continue
		case !ok:
			names := slices.Sorted(maps.Keys(known))
			c.fail(at, "unknown key: %s", suggest(name, names))
			v.misspelt = append(v.misspelt, nearest(name, names))
			continue
		}
		if field := c.check(pair.value, fieldType, v.file, at.key); field != nil {
			field.line = at.line
			v.fields[name] = field
		} else if fieldType == reflect.TypeFor[*loginKeys]() {
			c.fail(at, "the key is empty, which would leave every link public: add github: true or oidc under it, or remove it")
		} else if t.Kind() == reflect.Map && fieldType.Kind() == reflect.String {
			at.text = new("") // Kubernetes reads a label without a value as an empty one
			v.fields[name] = at
		}
	}
}

// isExtension reports whether a key is there for the file's author alone, as a place for anchors.
func isExtension(parent reflect.Type, name string) bool {
	allowed := parent == reflect.TypeFor[fileKeys]() || parent == reflect.TypeFor[appKeys]() || parent == reflect.TypeFor[corev1.Pod]()
	return allowed && strings.HasPrefix(name, "x-")
}

type pair struct{ key, value *yaml.Node }

// pairs lists a mapping's own entries, then those that it merges in with "<<".
func (c *checker) pairs(v *value, node *yaml.Node) []pair {
	var own, merged []pair
	seen := map[string]int{}
	for entry := range slices.Chunk(node.Content, 2) {
		key, val := entry[0], entry[1]
		if key.Tag == "!!merge" {
			merged = append(merged, c.merged(v, val)...)
		} else if first, again := seen[key.Value]; again {
			at := &value{file: v.file, line: key.Line, key: joinKey(v.key, key.Value)}
			c.fail(at, "the key is also on line %d: keep one of the two", first)
		} else {
			seen[key.Value] = key.Line
			own = append(own, pair{key, val})
		}
	}
	for _, p := range merged {
		if _, overridden := seen[p.key.Value]; !overridden {
			seen[p.key.Value] = p.key.Line
			own = append(own, p)
		}
	}
	return own
}

func (c *checker) merged(v *value, node *yaml.Node) []pair {
	switch {
	case node.Alias != nil:
		return c.merged(v, node.Alias)
	case node.Kind == yaml.MappingNode:
		return c.pairs(v, node)
	case node.Kind == yaml.SequenceNode:
		var all []pair
		for _, item := range node.Content {
			all = append(all, c.merged(v, item)...)
		}
		return all
	}
	c.fail(v, "<< merges %s: give it an alias of a mapping", describe(node))
	return nil
}

func fieldTypes(t reflect.Type) map[string]reflect.Type {
	if t.Kind() != reflect.Struct {
		return nil
	}
	types := map[string]reflect.Type{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			maps.Copy(types, fieldTypes(field.Type))
		case name != "" && name != "-":
			types[name] = field.Type
		}
	}
	return types
}

func (c *checker) checkList(v *value, node *yaml.Node, itemType reflect.Type) {
	if node.Kind != yaml.SequenceNode {
		c.fail(v, `found %s: write a list here, in [brackets] or with "- " before each item`, describe(node))
		return
	}
	v.items = []*value{}
	for i, itemNode := range node.Content {
		key := fmt.Sprintf("%s[%d]", v.key, i)
		if item := c.check(itemNode, itemType, v.file, key); item != nil {
			v.items = append(v.items, item)
		} else {
			c.fail(&value{file: v.file, line: itemNode.Line, key: key}, "the item is empty: fill it in or remove it")
		}
	}
}

func (c *checker) checkScalar(v *value, node *yaml.Node, t reflect.Type) {
	scalar := node.Kind == yaml.ScalarNode
	target := reflect.New(t)
	switch {
	case t.Kind() == reflect.String && scalar:
		v.text = &node.Value // as written, so that 1.10 or 0123 is not turned into a number
	case t.Kind() == reflect.String:
		c.fail(v, "found %s: write text here", describe(node))
	case t.Kind() == reflect.Float64:
		v.literal = node.Value
	case scalar && !hasFraction(node) && node.Decode(target.Interface()) == nil:
		v.literal = fmt.Sprint(target.Elem())
	case strings.Contains(node.Value, "{{"):
		c.fail(v, "templates work only in text values: write a fixed value here")
	case t.Kind() == reflect.Bool:
		c.fail(v, "found %s: write true or false, without quotes", describe(node))
	default:
		c.fail(v, "found %s: write a whole number, without quotes", describe(node))
	}
}

// hasFraction is false for 8080.0, which kubectl takes for a whole number.
func hasFraction(node *yaml.Node) bool {
	var number float64
	return node.Tag == "!!float" && (node.Decode(&number) != nil || number != math.Trunc(number))
}

// checkCustom checks a value of a Kubernetes type with its own JSON decoding, such as a quantity or
// a port that may be a name.
func (c *checker) checkCustom(v *value, node *yaml.Node, t reflect.Type) {
	var number int64
	switch {
	case node.Kind == yaml.MappingNode && t.Name() == "FieldsV1":
		return // from a manifest that kubectl printed
	case node.Kind != yaml.ScalarNode:
		c.fail(v, "found %s: write a single value here", describe(node))
		return
	case node.Tag == "!!int" && node.Decode(&number) == nil:
		v.literal = strconv.FormatInt(number, 10)
	default:
		v.text = &node.Value
	}
	if strings.Contains(node.Value, "{{") || json.Unmarshal(v.json(), reflect.New(t).Interface()) == nil {
		return
	}
	if t.Name() == "Quantity" {
		c.fail(v, "%s is not a quantity: write one such as 250m, 2 or 512Mi", describe(node))
	} else {
		c.fail(v, "%s is not a valid %s: correct or remove it", describe(node), t.Name())
	}
	v.text, v.literal = nil, ""
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "keys and values"
	case yaml.SequenceNode:
		return "a list"
	default:
		return fmt.Sprintf("%.60q", node.Value)
	}
}
