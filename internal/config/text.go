package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize limits the size of the configuration and of each podFile. It also bounds how far YAML
// aliases may expand.
const MaxFileSize = 1 << 20

// ToUTF8 removes a byte-order mark and converts UTF-16, both of which editors and PowerShell may
// put in a text file.
func ToUTF8(data []byte) []byte {
	var decoder transform.Transformer = transform.Nop
	switch {
	case len(data) > 1 && data[0] != 0 && data[1] == 0:
		decoder = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case len(data) > 1 && data[0] == 0 && data[1] != 0:
		decoder = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(decoder), data)
	if err != nil {
		return data
	}
	return text
}

// parseYAML returns the one document in a file.
func parseYAML(name string, data []byte) (*yaml.Node, *Problem) {
	fail := func(line int, format string, args ...any) (*yaml.Node, *Problem) {
		return nil, &Problem{File: name, Line: line, Message: fmt.Sprintf(format, args...)}
	}
	if len(data) > MaxFileSize {
		return fail(0, "the file is larger than 1 MB: check that it is the right file, or move Pod templates into podFile")
	}
	data = ToUTF8(data)
	lines := bytes.Split(data, []byte("\n"))
	for i, line := range lines {
		if !utf8.Valid(line) {
			return fail(i+1, "the text is not UTF-8 or UTF-16: save the file as UTF-8")
		}
	}
	if json.Valid(data) {
		data = jsonString.ReplaceAllFunc(data, plainEscapes)
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return fail(0, "the file is empty: `prpod init` writes one to start from")
		case errors.Is(err, io.EOF):
			if budget := 2 * MaxFileSize; !fits(root, &budget, 0) {
				return fail(0, "the file's aliases grow beyond 2 MB or refer to themselves: write the values out")
			}
			return root, nil
		case err != nil:
			line, cause := syntaxError(err, lines)
			return fail(line, "%s", cause)
		case len(document.Content) == 0 || document.Content[0].Tag == "!!null":
		case root != nil:
			return fail(document.Content[0].Line, "a second YAML document starts here: keep one to a file")
		default:
			root = document.Content[0]
		}
	}
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// plainEscapes rewrites the two escapes of JSON that the YAML parser lacks: \/ and surrogate pairs.
func plainEscapes(literal []byte) []byte {
	var text string
	if json.Unmarshal(literal, &text) != nil {
		return literal
	}
	return []byte(quote(text))
}

// fits reports whether a node, with its aliases expanded, stays within the budget of bytes and a
// depth of 100.
func fits(node *yaml.Node, budget *int, depth int) bool {
	*budget -= len(node.Value) + 2
	if *budget < 0 || depth > 100 {
		return false
	}
	if node.Alias != nil {
		return fits(node.Alias, budget, depth+1)
	}
	for _, child := range node.Content {
		if !fits(child, budget, depth+1) {
			return false
		}
	}
	return true
}

var (
	syntaxLine       = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	unquotedTemplate = regexp.MustCompile(`(:|^\s*-)\s+\{\{`)
	oddIndent        = regexp.MustCompile(`^ *[\t\x{a0}]`)
)

// syntaxError returns the line and the cause of a YAML syntax error. It searches for common
// mistakes from the line that the parser names onward, because that line is often only the start of
// the enclosing block.
func syntaxError(err error, lines [][]byte) (int, string) {
	line, cause := 1, err.Error()
	if match := syntaxLine.FindStringSubmatch(cause); match != nil {
		cause = cause[len(match[0]):]
		if n, err := strconv.Atoi(match[1]); err == nil {
			line = n
		}
	}
	for i := max(line-2, 0); i < len(lines); i++ {
		switch {
		case unquotedTemplate.Match(lines[i]):
			return i + 1, quoteTemplate
		case bytes.Contains(lines[i], []byte(":\u00a0")):
			return i + 1, "a no-break space follows the colon: type an ordinary space"
		case oddIndent.Match(lines[i]) && len(bytes.TrimSpace(lines[i])) > 0 && !bytes.HasPrefix(lines[0], []byte("{")):
			return i + 1, "the line is indented with a tab or a no-break space: use ordinary spaces"
		}
	}
	return line, fmt.Sprintf("this is not valid YAML (%s): check the indentation and the quotes from this line on", cause)
}

const quoteTemplate = `a value that starts with {{ must be in quotes, as in "{{ .number }}"`
