package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/prpod/prpod/internal/preview"
)

// document is JSON in which some strings are templates. Each template makes one whole string, which
// is quoted after the template has run, so a PR's text cannot change the shape of an object.
type document []segment

type segment struct {
	syntax   string
	template *template.Template
	key      string
}

// variables holds the values that a template can use. It is a map because the names are Argo CD's,
// which are not Go identifiers.
type variables map[string]any

func (a *App) variables(pull *preview.Pull) variables {
	name := a.Ref(pull.Number).Name()
	return variables{
		"number":             strconv.Itoa(pull.Number),
		"title":              pull.Title,
		"author":             pull.Author,
		"labels":             pull.Labels,
		"branch":             pull.Branch,
		"branch_slug":        slug(pull.Branch),
		"target_branch":      pull.TargetBranch,
		"target_branch_slug": slug(pull.TargetBranch),
		"head_sha":           pull.HeadSHA,
		"head_short_sha":     trunc(8, pull.HeadSHA),
		"head_short_sha_7":   trunc(7, pull.HeadSHA),
		"app":                a.Name,
		"name":               name,
		"repository":         string(a.Repository),
		"url":                a.config.HostURL(name),
	}
}

// slug makes a DNS label of at most 50 characters.
func slug(text string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	if len(words) == 0 {
		return "branch"
	}
	return strings.TrimRight(trunc(50, strings.Join(words, "-")), "-")
}

// trunc keeps the first n characters, or the last -n.
func trunc(n int, text string) string {
	runes := []rune(text)
	if n < 0 {
		return string(runes[max(0, len(runes)+n):])
	}
	return string(runes[:min(n, len(runes))])
}

const escapeFunc = "_escapeDollars"

func functions() template.FuncMap {
	return template.FuncMap{
		"lower":   strings.ToLower,
		"trunc":   trunc,
		"replace": func(from, to, text string) string { return strings.ReplaceAll(text, from, to) },
		"default": func(fallback, given any) any {
			if set, _ := template.IsTrue(given); set {
				return given
			}
			return fallback
		},
		escapeFunc: func(given any) string { return strings.ReplaceAll(fmt.Sprint(given), "$", "$$") },
	}
}

func (d document) render(vars variables) ([]byte, error) {
	var out []byte
	for _, s := range d {
		out = append(out, s.syntax...)
		if s.template == nil {
			continue
		}
		var text strings.Builder
		if err := s.template.Execute(&text, vars); err != nil {
			return nil, preview.Reason{Code: preview.TemplateFails, Detail: s.key + ": " + templateCause(err)}
		}
		out = append(out, quote(text.String())...)
	}
	return out, nil
}

// compile parses every template under v, and tries each on a sample PR.
func (c *checker) compile(v *value, sample variables) document {
	var d document
	var syntax strings.Builder
	v.write(func(s string) { syntax.WriteString(s) }, func(text *value) {
		t := c.parseTemplate(text, sample)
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
	templatePrefix  = regexp.MustCompile(`^template: [^ ]* (executing "[^"]*" )?`)
)

func templateCause(err error) string { return templatePrefix.ReplaceAllString(err.Error(), "") }

// parseTemplate parses and checks the template in v. It returns nil for plain text, and for a
// template with a problem.
func (c *checker) parseTemplate(v *value, sample variables) *template.Template {
	if !strings.Contains(*v.text, "{{") {
		return nil
	}
	before := len(c.problems)
	t, err := template.New("value").Option("missingkey=error").Funcs(functions()).Parse(*v.text)
	if err != nil {
		match := unknownFunction.FindStringSubmatch(err.Error())
		switch {
		case match == nil:
			c.fail(v, `the template cannot be read (%s): write a variable as {{ .number }}, and a literal {{ as {{ "{{" }}`, templateCause(err))
		case sample[match[1]] != nil:
			c.fail(v, "a variable needs a dot: write {{ .%s }}", match[1])
		default:
			c.fail(v, "unknown function %q: %s", match[1], suggest(match[1], []string{"default", "lower", "replace", "trunc"}))
		}
		return nil
	}
	if len(t.Templates()) > 1 {
		c.fail(v, "a template cannot define others: write the text in place")
		return nil
	}
	escape := kubeletExpands.MatchString(v.key)
	walk(t.Root, func(node parse.Node) { c.inspect(v, node, sample, escape) })
	if len(c.problems) > before {
		return nil
	}
	if err := t.Execute(&boundedWriter{left: MaxFileSize}, sample); err != nil {
		c.fail(v, "the template fails for a sample PR (%s): correct it", templateCause(err))
		return nil
	}
	return t
}

// inspect checks one node of a template. Where the kubelet expands $(NAME), it also makes an action
// double each $ in its output. The doubling comes last in the pipeline, so trunc or replace cannot
// undo it.
func (c *checker) inspect(v *value, node parse.Node, sample variables, escape bool) {
	switch node := node.(type) {
	case *parse.FieldNode:
		if name := node.Ident[0]; sample[name] == nil {
			c.fail(v, "unknown variable .%s: %s", name, suggest(name, slices.Sorted(maps.Keys(sample))))
		}
	case *parse.RangeNode:
		if over := node.Pipe.Cmds; len(over) != 1 || !strings.HasSuffix(over[0].String(), ".labels") {
			c.fail(v, "range works only on the labels: write {{ range .labels }}")
		}
	case *parse.TextNode:
		text := string(node.Text)
		if dollars := len(text) - len(strings.TrimRight(text, "$")); escape && dollars%2 == 1 && int(node.Pos)+len(text) < len(*v.text) {
			c.fail(v, "a $ before {{ would let a PR name an environment variable: remove it, or write $$ for a dollar sign")
		}
	case *parse.ActionNode:
		if escape && len(node.Pipe.Decl) == 0 {
			node.Pipe.Cmds = append(node.Pipe.Cmds, &parse.CommandNode{NodeType: parse.NodeCommand, Args: []parse.Node{parse.NewIdentifier(escapeFunc)}})
		}
	}
}

func walk(node parse.Node, visit func(parse.Node)) {
	visit(node)
	branch := func(b parse.BranchNode) {
		walk(b.Pipe, visit)
		walk(b.List, visit)
		if b.ElseList != nil {
			walk(b.ElseList, visit)
		}
	}
	switch node := node.(type) {
	case *parse.ListNode:
		for _, child := range node.Nodes {
			walk(child, visit)
		}
	case *parse.ActionNode:
		walk(node.Pipe, visit)
	case *parse.PipeNode:
		for _, command := range node.Cmds {
			for _, arg := range command.Args {
				walk(arg, visit)
			}
		}
	case *parse.IfNode:
		branch(node.BranchNode)
	case *parse.RangeNode:
		branch(node.BranchNode)
	case *parse.WithNode:
		branch(node.BranchNode)
	}
}

type boundedWriter struct{ left int }

func (w *boundedWriter) Write(p []byte) (int, error) {
	w.left -= len(p)
	if w.left < 0 {
		return 0, fmt.Errorf("its output is over %d bytes", MaxFileSize)
	}
	return len(p), nil
}
