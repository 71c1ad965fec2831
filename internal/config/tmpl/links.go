package tmpl

import (
	"fmt"
	"slices"
	"text/template/parse"
)

const exposedFunc = "exposed"

// LinksVariable is the key, in a template's data, of a map from a further link's name to its address.
const LinksVariable = "_links"

func exposed(links map[string]string, name string) (string, error) {
	address, ok := links[name]
	if !ok {
		return "", fmt.Errorf("the stack's expose has no entry with the name %.60q", name)
	}
	return address, nil
}

// passLinks gives each call of exposed its first argument, so that the function itself knows no PR.
func passLinks(tree *parse.Tree) {
	Walk(tree.Root, func(node parse.Node) {
		command, ok := node.(*parse.CommandNode)
		if !ok {
			return
		}
		if function, ok := command.Args[0].(*parse.IdentifierNode); ok && function.Ident == exposedFunc {
			links := &parse.VariableNode{NodeType: parse.NodeVariable, Ident: []string{"$", LinksVariable}}
			command.Args = slices.Insert(command.Args, 1, parse.Node(links))
		}
	})
}
