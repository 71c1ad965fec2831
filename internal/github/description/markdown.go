package description

import (
	"bytes"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markdown "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// line is one line of prose as GitHub shows it, with single spaces and each link as its address.
type line struct {
	text string
	// block is the paragraph, heading or item that it is part of, and list the innermost list around that, if any.
	block, list *html.Node
}

// linesOf leaves out code blocks, quotes, comments and what is struck out, in Markdown and in HTML alike.
func linesOf(source string) []line {
	var page bytes.Buffer
	converter := goldmark.New(goldmark.WithExtensions(extension.Strikethrough, extension.TaskList), goldmark.WithRendererOptions(markdown.WithUnsafe()))
	_ = converter.Convert([]byte(source), &page) // a buffer takes every write
	root, err := html.Parse(&page)
	if err != nil {
		return nil // it is nested hundreds deep
	}
	var r reader
	r.readBlock(root)
	return r.lines
}

// reader collects the lines of a page.
type reader struct {
	lines       []line
	current     strings.Builder
	block, list *html.Node
}

func (r *reader) endLine() {
	if words := strings.Fields(r.current.String()); len(words) > 0 {
		r.lines = append(r.lines, line{text: strings.Join(words, " "), block: r.block, list: r.list})
	}
	r.current.Reset()
}

func (r *reader) readBlock(block *html.Node) {
	r.endLine()
	outerBlock, outerList := r.block, r.list
	r.block = block
	if block.DataAtom == atom.Ul || block.DataAtom == atom.Ol {
		r.list = block
	}
	r.readChildren(block)
	r.endLine()
	r.block, r.list = outerBlock, outerList
}

func (r *reader) readChildren(parent *html.Node) {
	for node := range parent.ChildNodes() {
		switch node.Type {
		case html.TextNode:
			r.readText(node.Data)
		case html.ElementNode:
			r.readElement(node)
		}
	}
}

func (r *reader) readText(text string) {
	for part := range strings.Lines(text) {
		r.current.WriteString(part)
		if strings.HasSuffix(part, "\n") {
			r.endLine()
		}
	}
}

func (r *reader) readElement(node *html.Node) {
	switch node.DataAtom {
	case atom.Del, atom.S, atom.Strike:
	case atom.Br, atom.Pre, atom.Blockquote:
		r.endLine()
	case atom.Code:
		r.current.WriteByte('`') // so a line that is all code does not start with a key
		r.readChildren(node)
		r.current.WriteByte('`')
	case atom.A:
		for _, attribute := range node.Attr {
			if attribute.Key == "href" {
				r.current.WriteString(" " + attribute.Val + " ")
			}
		}
	case atom.P, atom.Div, atom.Ul, atom.Ol, atom.Li, atom.Td, atom.Summary, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		r.readBlock(node)
	default:
		r.readChildren(node)
	}
}
