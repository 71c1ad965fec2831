package description

import (
	"bytes"
	"html"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// line is one line of prose as GitHub shows it, with single spaces and each link as its address.
type line struct {
	text string
	// block is the paragraph or heading that it is part of.
	block  ast.Node
	inList bool
}

// linesOf leaves out code blocks, quotes, HTML and what is struck out.
func linesOf(source []byte) (lines []line) {
	parser := goldmark.New(goldmark.WithExtensions(extension.Strikethrough, extension.TaskList)).Parser()
	_ = ast.Walk(parser.Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) { // it never fails
		switch kind := node.Kind(); {
		case !entering, kind == ast.KindBlockquote:
		case kind == ast.KindParagraph, kind == ast.KindTextBlock, kind == ast.KindHeading:
			var shown strings.Builder
			writeInline(&shown, node, source)
			for text := range strings.Lines(shown.String()) {
				lines = append(lines, line{text: strings.Join(strings.Fields(text), " "), block: node, inList: node.Parent().Kind() == ast.KindListItem})
			}
		default:
			return ast.WalkContinue, nil
		}
		return ast.WalkSkipChildren, nil
	})
	return lines
}

func writeInline(out *strings.Builder, parent ast.Node, source []byte) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch node := node.(type) {
		case *ast.Text:
			out.WriteString(html.UnescapeString(string(util.UnescapePunctuations(node.Value(source)))))
			if node.SoftLineBreak() || node.HardLineBreak() {
				out.WriteByte('\n')
			}
		case *ast.CodeSpan:
			out.WriteByte('`') // so a line that is all code does not start with a key
			writeInline(out, node, source)
			out.WriteByte('`')
		case *ast.Link:
			out.WriteString(" " + string(node.Destination) + " ")
		case *ast.AutoLink:
			out.WriteString(" " + string(node.URL(source)) + " ")
		case *ast.RawHTML:
			if bytes.HasPrefix(bytes.ToLower(node.Segments.Value(source)), []byte("<br")) {
				out.WriteByte('\n')
			}
		case *gfm.Strikethrough, *ast.Image:
		default:
			writeInline(out, node, source)
		}
	}
}
