package tmpl

import (
	"fmt"
	"slices"
	"text/template/parse"
)

// The functions that give an address.
const (
	exposedFunc = "exposed"
	// URLFunc and AddressFunc take the name of an app.
	URLFunc     = "url"
	AddressFunc = "address"
)

// LinksVariable is the key, in a template's data, of the map that those functions look into. A further
// link is there under its name, and an app under the String of its [AppCall].
const LinksVariable = "_links"

// AppCall is one call of url or address.
type AppCall struct {
	Function string
	// App is "" unless the call has one argument, which is text in quotes.
	App string
}

func (c AppCall) String() string { return c.Function + " " + c.App }

// NoAddressError names an app whose address is "".
type NoAddressError string

func (e NoAddressError) Error() string { return string(e) + " has no address" }

func exposed(links map[string]string, name string) (string, error) {
	address, ok := links[name]
	if !ok {
		return "", fmt.Errorf("the stack's expose has no entry with the name %.60q", name)
	}
	return address, nil
}

// ofApp makes url or address. The map has no apps while the configuration is still being read.
func ofApp(function string) func(map[string]string, string) (string, error) {
	return func(links map[string]string, app string) (string, error) {
		switch address, known := links[AppCall{function, app}.String()]; {
		case !known:
			return "http://" + app + ".example.com:80", nil
		case address == "":
			return "", NoAddressError(app)
		default:
			return address, nil
		}
	}
}

// eachCall visits the commands that call one of some functions.
func eachCall(tree *parse.Tree, visit func(function string, command *parse.CommandNode), functions ...string) {
	Walk(tree.Root, func(node parse.Node) {
		if command, ok := node.(*parse.CommandNode); ok {
			if function, ok := command.Args[0].(*parse.IdentifierNode); ok && slices.Contains(functions, function.Ident) {
				visit(function.Ident, command)
			}
		}
	})
}

// AppCalls lists a tree's calls of url and address.
func AppCalls(tree *parse.Tree) (calls []AppCall) {
	eachCall(tree, func(function string, command *parse.CommandNode) {
		call := AppCall{Function: function}
		if name, ok := command.Args[len(command.Args)-1].(*parse.StringNode); ok && len(command.Args) == 2 {
			call.App = name.Text
		}
		calls = append(calls, call)
	}, URLFunc, AddressFunc)
	return calls
}

// passLinks gives each call its first argument, so that the functions themselves know no PR.
func passLinks(tree *parse.Tree) {
	eachCall(tree, func(_ string, command *parse.CommandNode) {
		links := &parse.VariableNode{NodeType: parse.NodeVariable, Ident: []string{"$", LinksVariable}}
		command.Args = slices.Insert(command.Args, 1, parse.Node(links))
	}, exposedFunc, URLFunc, AddressFunc)
}
