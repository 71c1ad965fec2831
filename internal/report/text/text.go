// Package text makes outside text safe to print.
package text

import (
	"strconv"
	"strings"
	"unicode"
)

// Line writes control characters as escapes, so that text from a PR or an event cannot move
// a terminal's cursor, reorder what it shows, or pose as another line.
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

// Lines is [Line] for text whose line breaks are ours.
func Lines(s, indent string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n"+indent)
}

// Count writes "1 preview" or "3 previews".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}
