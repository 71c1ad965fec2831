// Package description finds the Depends-On lines in a PR's description.
package description

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
)

// mostUnreadable is how many lines that name no PR are quoted.
const mostUnreadable = 3

var (
	key = regexp.MustCompile(`(?i)^\s*depends[\s_\p{Pd}]?on\b\s*(:?)\s*(.*)`)
	// reference is owner/repo#7, #7 or a PR's address.
	reference = regexp.MustCompile(`(?i)^(?:([\w.-]+/[\w.-]+)?#|(?:https?://)?[\w.:-]+/([\w.-]+/[\w.-]+)/(?:pull|issues)/)(\d+)(?:[/?#].*)?$`)
	numbered  = regexp.MustCompile(`#\d`)
	// spaced is the start of "owner/repo #7", which must not be taken for a bare #7.
	spaced = regexp.MustCompile(`((?:^|[ ,;])[\w-]+/[\w.-]+) #`)
	// nothing is what people write into a template's line that does not apply.
	nothing = regexp.MustCompile(`(?i)^(none|nothing|no|n/?a|[\p{P}\s]*)\.?$`)
)

// Dependencies is what a description says.
type Dependencies struct {
	// PRs has one more than [preview.MostLinked] at most, which shows that there are too many.
	PRs []preview.PR
	// Unreadable quotes what is meant to name a PR, and does not.
	Unreadable []string
}

// Read takes the description of a PR of this repository.
func Read(own repo.Name, body string) (d Dependencies) {
	if !strings.Contains(strings.ToLower(body), "depends") {
		return d // most descriptions, which a resync reads by the thousand
	}
	lines := linesOf([]byte(body))
	for i, line := range lines {
		match := key.FindStringSubmatch(line.text)
		switch {
		case match == nil:
		case match[2] == "":
			for _, item := range itemsAfter(lines, i) {
				d.add(own, item.text)
			}
		case match[1] != "", startsWithPR(match[2]): // without a colon, anything else is a sentence
			d.add(own, match[2])
		}
	}
	return d
}

// itemsAfter returns the lines that stand for a key's value, for as long as each starts with a PR: those
// of the next line's paragraph, or the items of a list.
func itemsAfter(lines []line, at int) []line {
	rest := lines[at+1:]
	end := slices.IndexFunc(rest, func(l line) bool { return l.block != rest[0].block && !l.inList || !startsWithPR(l.text) })
	if end < 0 {
		return rest
	}
	return rest[:end]
}

// add takes the PRs that a value names. Its other words are remarks, and so is a bare #7 after them, as in "(fixes #7)".
func (d *Dependencies) add(own repo.Name, value string) {
	meant, inRemark := false, false
	for _, word := range wordsOf(value) {
		switch pr, ok := parse(own, word); {
		case !isMeantAsPR(word), inRemark && word[0] == '#':
			inRemark = meant && !strings.EqualFold(word, "and")
			continue
		case !ok:
			d.noteUnreadable(word)
		case !slices.Contains(d.PRs, pr) && len(d.PRs) <= preview.MostLinked:
			d.PRs = append(d.PRs, pr)
		}
		meant = true
	}
	if !meant && !nothing.MatchString(value) {
		d.noteUnreadable(value)
	}
}

func (d *Dependencies) noteUnreadable(text string) {
	if len(d.Unreadable) < mostUnreadable {
		d.Unreadable = append(d.Unreadable, fmt.Sprintf("%.100s", text))
	}
}

func wordsOf(value string) []string {
	words := strings.FieldsFunc(spaced.ReplaceAllString(value, "$1#"), func(r rune) bool { return strings.ContainsRune(" ,;&+()[]<>\"'`", r) })
	for i, word := range words {
		words[i] = strings.TrimRight(word, ".:!?")
	}
	return words
}

func isMeantAsPR(word string) bool { return numbered.MatchString(word) || reference.MatchString(word) }

func startsWithPR(value string) bool {
	words := wordsOf(value)
	return len(words) > 0 && isMeantAsPR(words[0])
}

func parse(own repo.Name, word string) (_ preview.PR, ok bool) {
	match := reference.FindStringSubmatch(word)
	if match == nil {
		return preview.PR{}, false
	}
	number, err := strconv.ParseUint(match[3], 10, 31)
	if written := match[1] + match[2]; written != "" && err == nil {
		own, err = repo.Parse(written)
	}
	return preview.PR{Repository: own, Number: int(number)}, err == nil && number > 0
}
