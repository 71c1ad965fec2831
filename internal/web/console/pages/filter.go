package pages

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/prpod/prpod/internal/preview"
)

// noPort is the state that is shown for a preview that is ready, and whose link cannot open.
const noPort preview.State = "no port"

// states has every state that the list can show, in the order of its counts.
var states = []preview.State{
	preview.Ready, preview.Starting, preview.Failed, preview.Waiting, preview.Asleep, preview.Queued,
	preview.Unapproved, noPort, preview.Stopped, preview.Expired, preview.Ending, preview.Skipped,
}

// standing is the state that the pages show. It takes a preview that has a record.
func standing(observed *preview.Observed) preview.State {
	state, _ := observed.Record.Standing()
	if pod := preview.Serving(observed.Record, observed.Pods); state == preview.Ready && pod != nil && pod.Port == 0 {
		return noPort
	}
	return state
}

// filter is the list's query. All but Search match exactly.
type filter struct {
	Search, App, Number, Author string
	State                       preview.State
}

func filterOf(query url.Values) filter {
	get := func(key string) string { return strings.TrimSpace(query.Get(key)) }
	return filter{Search: get("q"), App: get("app"), Number: get("number"), Author: get("author"), State: preview.State(strings.ToLower(get("state")))}
}

// address is that of the list with this filter, at one of its pages.
func (f filter) address(page int) string {
	query := url.Values{}
	for key, value := range map[string]string{"q": f.Search, "app": f.App, "number": f.Number, "author": f.Author, "state": string(f.State)} {
		if value != "" {
			query.Set(key, value)
		}
	}
	if page > 1 {
		query.Set("page", strconv.Itoa(page))
	}
	return strings.TrimSuffix("./?"+query.Encode(), "?")
}

// entry is a preview that the visitor may see.
type entry struct {
	*preview.Observed
	state preview.State
}

// matches leaves the state aside, so that the counts can show how many there are in each.
func (f filter) matches(e entry, apps []string) bool {
	if f.App != "" && !strings.EqualFold(f.App, e.Ref.App) || f.Number != "" && !e.hasNumber(f.Number) || f.Author != "" && !e.hasAuthor(f.Author) {
		return false
	}
	for word := range strings.FieldsSeq(strings.ToLower(f.Search)) {
		if !e.hasWord(word, apps) {
			return false
		}
	}
	return true
}

func (e entry) hasNumber(text string) bool {
	number, err := strconv.Atoi(strings.TrimPrefix(text, "#"))
	return err == nil && number == e.Ref.Number
}

func (e entry) hasAuthor(name string) bool {
	return strings.EqualFold(strings.TrimPrefix(name, "@"), e.Record.Pull.Author)
}

// hasWord takes a word for a state, an app, a name, a number or an author if it can be one. Only any other
// word is looked for in the text.
func (e entry) hasWord(word string, apps []string) bool {
	record := e.Record
	repository, number, hasHash := strings.Cut(word, "#")
	_, _, isName := preview.ParseName(word)
	isCommit := len(word) >= 4 && (strings.HasPrefix(record.Pull.HeadSHA, word) || strings.HasPrefix(record.Serving, word))
	switch {
	case slices.Contains(states, preview.State(word)), slices.Contains(apps, word):
		return e.state == preview.State(word) || e.Ref.App == word
	case isName:
		return e.Ref.Name() == word
	case isNumber(word):
		return e.hasNumber(word) || len(word) >= 7 && isCommit
	case hasHash && isNumber(number):
		return e.hasNumber(number) && (repository == "" || strings.HasSuffix("/"+strings.ToLower(string(record.Pull.Repository)), "/"+repository))
	case strings.HasPrefix(word, "@"):
		return e.hasAuthor(word)
	}
	_, reason := record.Standing()
	return isCommit || slices.ContainsFunc([]string{e.Ref.Name(), record.Pull.Title, record.Pull.Branch, string(record.Pull.Repository), string(e.state), reason.String()},
		func(text string) bool { return strings.Contains(strings.ToLower(text), word) })
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
