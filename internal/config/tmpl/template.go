// Package tmpl runs Go templates with Sprig's pure functions, within a budget.
//
// A running template cannot be stopped from outside. So each step and each call of a function pays
// beforehand, and the one that cannot pay ends the run. The budget counts work and not time: two
// processes must agree on whether a template fails, however busy either is.
package tmpl

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"
)

const (
	templateName = "value"
	// These functions are added to a template after it is parsed, so its author cannot call them.
	stepFunc  = "_step"
	rangeFunc = "_range"
	// callWeight is the steps that a {{ template }} counts as. It keeps recursion, and so the
	// stack, shallow.
	callWeight = 500
)

// ErrDefines is the error for a template that has {{ define }} or {{ block }}.
var ErrDefines = errors.New("it defines another template")

// Parse reads a template. The caller may check and change the tree before it gives it to [New].
func Parse(text string) (*parse.Tree, error) {
	// The parser searches all the variables so far for each one that it meets.
	if strings.Count(text, ":=")*strings.Count(text, "$") > MaxWork {
		return nil, errVariables
	}
	trees, err := parse.Parse(templateName, text, "", "", functions(), builtins())
	switch {
	case err != nil:
		return nil, cause(err)
	case len(trees) > 1:
		return nil, ErrDefines
	}
	return trees[templateName], nil
}

// Template is safe for concurrent use.
type Template struct {
	// Apps is its [AppCalls].
	Apps []AppCall

	parsed *template.Template
	// metered is false for a template that only prints text and variables, which its output bounds.
	metered bool
	// calls names the functions that the template uses.
	calls []string
	// A step is slower with more variables to search, and longer texts to compare.
	variables, longestText int
}

// New makes a template from a tree, which it changes.
func New(tree *parse.Tree) *Template {
	t := &Template{Apps: AppCalls(tree), metered: slices.ContainsFunc(tree.Root.Nodes, func(node parse.Node) bool { return !onlyPrints(node) })}
	if t.metered {
		passLinks(tree)
		t.addMeter(tree)
	}
	t.parsed = template.New(templateName).Option("missingkey=error").Funcs(template.FuncMap{escapeFunc: escapeDollars})
	template.Must(t.parsed.AddParseTree(templateName, tree))
	return t
}

func onlyPrints(node parse.Node) bool {
	action, ok := node.(*parse.ActionNode)
	if !ok {
		return node.Type() == parse.NodeText
	}
	commands := action.Pipe.Cmds
	isField := len(commands[0].Args) == 1 && commands[0].Args[0].Type() == parse.NodeField
	return isField && len(action.Pipe.Decl) == 0 && (len(commands) == 1 || len(commands) == 2 && commands[1].String() == escapeFunc)
}

// addMeter makes each step of the tree pay, and notes what the price depends on.
func (t *Template) addMeter(tree *parse.Tree) {
	var lists []*parse.ListNode
	Walk(tree.Root, func(node parse.Node) {
		switch node := node.(type) {
		case *parse.ListNode:
			lists = append(lists, node)
		case *parse.RangeNode:
			appendCall(node.Pipe, rangeFunc)
		case *parse.PipeNode:
			t.variables += len(node.Decl)
		case *parse.StringNode:
			t.longestText = max(t.longestText, len(node.Text))
		case *parse.IdentifierNode:
			if functions()[node.Ident] != nil && !slices.Contains(t.calls, node.Ident) {
				t.calls = append(t.calls, node.Ident)
			}
		}
	})
	for _, list := range lists {
		nodes := []parse.Node{step(1)} // for a loop with an empty body
		for _, node := range list.Nodes {
			nodes = append(nodes, step(weight(node)), node)
		}
		list.Nodes = nodes
	}
}

// weight counts the steps that a node takes itself, without those of the lists in it.
func weight(node parse.Node) int {
	steps := 1
	if node.Type() == parse.NodeTemplate {
		steps = callWeight
	}
	for _, child := range children(node) {
		if child.Type() != parse.NodeList {
			steps += weight(child)
		}
	}
	return steps
}

// Execute fills in the template, and takes what that costs from the budget.
func (t *Template) Execute(data any, budget *Budget) (string, error) {
	run := t.parsed
	if t.metered {
		run = template.Must(run.Clone()).Funcs(budget.functionsFor(t))
	}
	out := &output{budget: budget}
	if err := run.Execute(out, data); err != nil {
		return "", cause(err)
	}
	return out.text.String(), nil
}

var errorPrefix = regexp.MustCompile(`^template: [^ ]* (executing "[^"]*" )?`)

// cause shortens an error of the template package, which may quote a value of any size.
func cause(err error) error {
	if limit, ok := errors.AsType[LimitError](err); ok {
		return limit
	}
	if noAddress, ok := errors.AsType[NoAddressError](err); ok {
		return noAddress
	}
	return errors.New(errorPrefix.ReplaceAllString(fmt.Sprintf("%.500s", err), ""))
}
