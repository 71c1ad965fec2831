package config

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template/parse"

	"github.com/prpod/prpod/internal/config/tmpl"
	"github.com/prpod/prpod/internal/preview"
)

// document is JSON in which some strings are templates. Each template makes one whole string, which
// is quoted after the template has run, so a PR's text cannot change the shape of an object.
type document []segment

type segment struct {
	syntax   string
	template *tmpl.Template
	key      string
}

func (d document) render(vars variables, budget *tmpl.Budget) ([]byte, error) {
	var out []byte
	for _, s := range d {
		out = append(out, s.syntax...)
		if s.template == nil {
			continue
		}
		text, err := s.template.Execute(vars, budget)
		if app, ok := errors.AsType[tmpl.NoAddressError](err); ok {
			return nil, preview.Reason{Code: preview.NoAddress, Value: string(app)}
		}
		if err != nil {
			return nil, preview.Reason{Code: preview.TemplateFails, Detail: s.key + ": " + err.Error()}
		}
		out = append(out, quote(text)...)
	}
	return out, nil
}

// hasTemplates reports whether the document can differ from PR to PR.
func (d document) hasTemplates() bool { return len(d) > 1 }

// compile parses every template under v, and tries each on a sample PR.
func (c *checker) compile(v *value, sample variables) document {
	var d document
	var syntax strings.Builder
	v.write(func(s string) { syntax.WriteString(s) }, func(text *value) {
		t := c.template(text, sample)
		if t == nil {
			syntax.WriteString(quote(*text.text))
			return
		}
		d = append(d, segment{syntax: syntax.String(), template: t, key: text.key})
		syntax.Reset()
	})
	return append(d, segment{syntax: syntax.String()})
}

var (
	// kubeletExpands matches the keys in whose values the kubelet replaces $(NAME).
	kubeletExpands  = regexp.MustCompile(`ontainers\[\d+\]\.((command|args|\w+Probe\.exec\.command)\[\d+\]|env\[\d+\]\.value|volumeMounts\[\d+\]\.subPathExpr)$`)
	unknownFunction = regexp.MustCompile(`function "(\w+)" not defined`)
)

const needsDot = "a variable needs a dot: write {{ .%s }}"

// source is all that a parsed template depends on.
type source struct {
	text string
	// escaped is set where the kubelet expands $(NAME).
	escaped bool
}

// template returns the template in v, once it has run for a sample PR. It returns nil for plain
// text, and for a template with a problem.
func (c *checker) template(v *value, sample variables) *tmpl.Template {
	if !strings.Contains(*v.text, "{{") || len(c.problems) > maxProblems {
		return nil
	}
	from := source{text: *v.text, escaped: kubeletExpands.MatchString(v.key)}
	t := c.templates[from]
	if t == nil {
		t = c.parseTemplate(v, sample, from.escaped)
		c.templates[from] = t
	}
	if t == nil {
		return nil
	}
	err := c.trial(func(budget *tmpl.Budget) error {
		_, err := t.Execute(sample, budget)
		return err
	})
	switch _, tooMuch := errors.AsType[tmpl.LimitError](err); {
	case err == nil:
		c.noteAppCalls(v, t)
		return t
	case tooMuch:
		c.fail(v, "the template fails for a sample PR (%s): use smaller counts and widths, and fewer loops", err)
	case strings.Contains(err.Error(), "args for title: want 1 got 0"): // title is also a function
		c.fail(v, needsDot, "title")
	default:
		c.fail(v, "the template fails for a sample PR (%s): correct it", err)
	}
	return nil
}

// parseTemplate parses and checks the template in v. It returns nil if it records a problem.
func (c *checker) parseTemplate(v *value, sample variables, escape bool) *tmpl.Template {
	c.used.memory += actionMemory * strings.Count(*v.text, "{{")
	if !c.hasMemory(v.file) {
		return nil
	}
	tree, err := tmpl.Parse(*v.text)
	if err != nil {
		c.unreadable(v, err, sample)
		return nil
	}
	before := len(c.problems)
	tmpl.EachField(tree.Root, func(name string) {
		if sample[name] == nil {
			c.fail(v, "unknown variable .%s: %s", name, suggestVariable(name, sample))
		}
	})
	c.appCallsAreFixed(v, tree)
	tmpl.Walk(tree.Root, func(node parse.Node) { c.inspect(v, node, sample, escape) })
	if len(c.problems) > before {
		return nil
	}
	return tmpl.New(tree)
}

func suggestVariable(name string, sample variables) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(sample)), func(name string) bool { return name == tmpl.LinksVariable })
	return suggest(name, names)
}

// unreadable reports a template that cannot be parsed.
func (c *checker) unreadable(v *value, err error, sample variables) {
	const literal = `a literal {{ as {{ "{{" }}`
	match := unknownFunction.FindStringSubmatch(err.Error())
	switch {
	case errors.Is(err, tmpl.ErrDefines):
		c.fail(v, "a template cannot define others: write the text in place")
	case strings.Contains(err.Error(), "U+00A0"):
		c.fail(v, "the template has a no-break space: type an ordinary space")
	case strings.Contains(err.Error(), "U+201"):
		c.fail(v, `the template has a typographic quote or dash: type " or - in its place`)
	case match == nil:
		c.fail(v, "the template cannot be read (%s): write a variable as {{ .number }}, and %s", err, literal)
	case sample[match[1]] != nil:
		c.fail(v, needsDot, match[1])
	case tmpl.IsLeftOut(match[1]):
		c.fail(v, "Sprig's %s is left out: use the text and list functions that docs/configuration.md lists", match[1])
	case nearest(match[1], tmpl.Functions()) != "":
		c.fail(v, "unknown function %q: %s", match[1], suggest(match[1], tmpl.Functions()))
	default:
		c.fail(v, "unknown function %q: use Sprig's text and list functions, or write %s", match[1], literal)
	}
}

// inspect checks one node of a template. Where the kubelet expands $(NAME), it also makes an action
// double each $ in its output.
func (c *checker) inspect(v *value, node parse.Node, sample variables, escape bool) {
	switch node := node.(type) {
	case *parse.VariableNode:
		// This only warns, since a template that never reaches it works.
		if len(node.Ident) > 1 && node.Ident[0] == "$" && sample[node.Ident[1]] == nil {
			c.warn(v, "unknown variable $.%s: %s", node.Ident[1], suggestVariable(node.Ident[1], sample))
		}
	case *parse.TextNode:
		text := string(node.Text)
		if dollars := len(text) - len(strings.TrimRight(text, "$")); escape && dollars%2 == 1 && int(node.Pos)+len(text) < len(*v.text) {
			c.fail(v, "a $ before {{ would let a PR name an environment variable: remove it, or write $$ for a dollar sign")
		}
	case *parse.ActionNode:
		if escape {
			tmpl.EscapeDollars(node)
		}
	}
}
