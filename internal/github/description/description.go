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

const (
	// mostUnreadable is how many lines that name no PR are quoted.
	mostUnreadable = 3
	// forkLength is how many bytes of a fork's description are read. Anyone can write one, and the time
	// that some Markdown takes grows with the square of its length.
	forkLength = 8 << 10
)

var (
	anyKey = regexp.MustCompile(`(?i)depends.{0,6}on`)
	// key may follow a sign or an emoji's name.
	key = regexp.MustCompile(`(?i)^(?::\w+:|[\p{So}\p{Mn}\s])*depends[\s_\p{Pd}]?on\b\s*(:?)\s*(.*)`)
	// reference is owner/repo#7, #7 or a PR's address.
	reference = regexp.MustCompile(`(?i)^(?:([\w.-]+/[\w.-]+)?#|(?:https?://)?[\w.:-]+/([\w.-]+/[\w.-]+)/(?:pull|issues)/)(\d+)(?:[/?#][^#]*(?:#\D.*)?)?$`)
	numbered  = regexp.MustCompile(`#\d`)
	// spaced is the start of "owner/repo #7" or "owner/repo PR #7", which must not be taken for a bare #7.
	spaced = regexp.MustCompile(`((?:^|[ ,;])[\w-]+/[\w.-]+) (?i:PR )?#`)
	filler = regexp.MustCompile(`(?i)^(and|PRs?|pull|requests?|\|)?$`)
	remark = regexp.MustCompile(`\([^()]*\)`)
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
func Read(own repo.Name, body string, fromFork bool) (d Dependencies) {
	if fromFork && len(body) > forkLength {
		body = body[:strings.LastIndexByte(body[:forkLength], '\n')+1]
	}
	if !strings.Contains(strings.ToLower(body), "depends") || !anyKey.MatchString(body) {
		return d // most descriptions, which a resync reads by the thousand
	}
	lines := linesOf(body)
	for at := 0; at < len(lines); at++ {
		match := key.FindStringSubmatch(lines[at].text)
		if match == nil {
			continue
		}
		hasColon, value := match[1] != "", match[2]
		if !hasColon && value != "" && !startsWithPR(value) {
			continue // it is a sentence
		}
		d.add(own, value)
		if value == "" || strings.HasSuffix(value, ",") || strings.HasSuffix(value, " and") {
			items := itemsAfter(lines[at], lines[at+1:])
			d.addItems(own, items)
			at += len(items)
		}
	}
	return d
}

// itemsAfter returns the lines that go on with a key's value: a list of its own, or else the lines of the
// next paragraph or list for as long as each starts with a PR.
func itemsAfter(keyLine line, rest []line) []line {
	for i, l := range rest {
		inOwnList := l.list != nil && l.list == rest[0].list && l.list != keyLine.list
		goesOn := (l.block == rest[0].block || l.list != nil) && startsWithPR(l.text)
		if !inOwnList && !goesOn || key.MatchString(l.text) {
			return rest[:i]
		}
	}
	return rest
}

// addItems passes over an item with no PR in it, since a checklist may follow an empty key.
func (d *Dependencies) addItems(own repo.Name, items []line) {
	for _, item := range items {
		if slices.ContainsFunc(wordsOf(item.text), isMeantAsPR) {
			d.add(own, item.text)
		}
	}
}

// add takes the PRs that a value names. A bare #7 after other words, as in "api #7", may be of any
// repository, so it gets a warning.
func (d *Dependencies) add(own repo.Name, value string) {
	value = withoutRemarks(value)
	meant, other := false, ""
	for _, word := range wordsOf(value) {
		switch pr, ok := parse(own, word); {
		case !isMeantAsPR(word):
			other = word
			continue
		case word[0] == '#' && other != "":
			d.noteUnreadable(other + " " + word)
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

// withoutRemarks drops what is in parentheses, as in "(fixes #3)", if the rest is an answer by itself.
func withoutRemarks(value string) string {
	rest := strings.TrimSpace(remark.ReplaceAllString(value, " "))
	if rest != "" && nothing.MatchString(rest) || slices.ContainsFunc(wordsOf(rest), isMeantAsPR) {
		return rest
	}
	return value
}

func (d *Dependencies) noteUnreadable(text string) {
	if len(d.Unreadable) < mostUnreadable {
		d.Unreadable = append(d.Unreadable, fmt.Sprintf("%.100s", text))
	}
}

func wordsOf(value string) []string {
	words := strings.FieldsFunc(spaced.ReplaceAllString(value, "$1#"), func(r rune) bool { return strings.ContainsRune(" ,，;&+()[]<>\"'`", r) })
	for i, word := range words {
		words[i] = strings.TrimRight(word, ".:!?")
	}
	return slices.DeleteFunc(words, filler.MatchString)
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
