// Package text makes untrusted text safe to print.
package text

import (
	"strconv"
	"strings"
	"unicode"
)

// Line replaces control characters with escapes, so that text from a PR or an event cannot move a
// terminal's cursor, reorder what the terminal shows, or pose as another line.
func Line(s string) string {
	var out strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// Lines is like [Line], but keeps line breaks and indents each line after the first. Use it only
// for text whose line breaks prpod wrote.
func Lines(s, indent string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n"+indent)
}

// Count returns a number with its noun, such as "1 preview" or "3 previews".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Sentence gives some words of prpod's own a capital letter and a full stop. It leaves "" as it is.
func Sentence(words string) string {
	if words == "" {
		return ""
	}
	return strings.ToUpper(words[:1]) + words[1:] + "."
}
