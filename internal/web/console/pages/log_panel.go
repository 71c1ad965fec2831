package pages

import (
	"net/url"
	"slices"

	"github.com/prpod/prpod/internal/cluster/inspect"
)

// logPanel is the part of a preview's page that shows a log.
type logPanel struct {
	Choices []logChoice
	Shown   inspect.Container
	// Previous is true if the run before the last restart is shown. OtherRun leads to the other one, if there is one.
	Previous bool
	OtherRun string
	// Source is the log's address, and "" if there is no log yet.
	Source string
}

type logChoice struct {
	inspect.Container
	Address string
	Chosen  bool
}

func containerQuery(c inspect.Container, previous bool) string {
	query := url.Values{"pod": {c.Pod}, "container": {c.Name}}
	if previous {
		query.Set("previous", "1")
	}
	return "?" + query.Encode()
}

// askedFor finds the container that a query names. No other Pod can be reached than the preview's own.
func askedFor(parts *inspect.Parts, query url.Values) (inspect.Container, bool) {
	all := parts.Containers()
	at := slices.IndexFunc(all, func(c inspect.Container) bool { return c.Pod == query.Get("pod") && c.Name == query.Get("container") })
	if at < 0 {
		return inspect.Container{}, false
	}
	return all[at], true
}

// logPanelOf opens on the container that has failed, unless the address names one that still exists.
// It returns nil if the preview has no container.
func (v *visit) logPanelOf(s subject, parts *inspect.Parts) *logPanel {
	query := v.r.URL.Query()
	shown, found := askedFor(parts, query)
	previous := query.Has("previous") && shown.HasPrevious
	if !found {
		_, reason := s.Record.Standing()
		shown, found = parts.Likeliest(reason)
		previous = shown.CrashIsInPrevious()
	}
	if !found {
		return nil
	}
	page := v.pageOf(s.Ref)
	panel := &logPanel{Shown: shown, Previous: previous}
	if shown.HasLog {
		panel.Source = page + "/log" + containerQuery(shown, previous)
	}
	if shown.HasPrevious && !shown.Waiting {
		panel.OtherRun = page + containerQuery(shown, !previous) + "#log"
	}
	for _, c := range parts.Containers() {
		panel.Choices = append(panel.Choices, logChoice{Container: c, Address: page + containerQuery(c, c.CrashIsInPrevious()) + "#log", Chosen: c == shown})
	}
	return panel
}
