package router

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/web/page"
)

// This file routes a call that has passed through services which are no previews. They pass on W3C's
// header baggage, in which the member prpod names the preview that the request first came to.

const (
	headerBaggage = "Baggage"
	baggageKey    = "prpod"
)

var (
	unknownCaller = &page.Notice{
		Status: http.StatusNotFound, State: "not found",
		Title: "The preview that this request is for does not run", Next: "The header baggage names it, so the request is sent to no other version.",
	}
	notLinked = &page.Notice{
		Status: http.StatusNotFound, State: "not found",
		Title: "No PR of this app is linked, and it has no fallback", Next: "Name one on a Depends-On line in the description, or give the app a fallback.",
	}
)

// splitBaggage returns the value of the last member prpod, and the other members as they are.
func splitBaggage(header http.Header) (name string, others []string) {
	for _, line := range header[headerBaggage] {
		for member := range strings.SplitSeq(line, ",") {
			key, value, _ := strings.Cut(member, "=")
			switch member = strings.TrimSpace(member); {
			case strings.TrimSpace(key) == baggageKey:
				value, _, _ = strings.Cut(value, ";") // properties may follow
				name = strings.TrimSpace(value)
			case member != "":
				others = append(others, member)
			}
		}
	}
	return name, others
}

// followBaggage has the links of the preview in the baggage choose, on a shared host. Only a person's
// ?preview= comes before that.
func (rt *Router) followBaggage(cfg *config.Config, r *http.Request, c *choice) {
	name, _ := splitBaggage(r.Header)
	appName, number, _ := preview.ParseName(name)
	app := cfg.App(appName)
	if app == nil || !app.HasLinks() || c.byQuery {
		return
	}
	c.caller = name
	if !c.IsShared() {
		return
	}
	switch caller, known := rt.previews.Get(app.Ref(number)); {
	case c.App == app:
	case !known:
		number, c.noCaller = 0, routerStarting
	case caller.Record.Blank() || !caller.Record.State.MayRun():
		number, c.noCaller = 0, unknownCaller
	default:
		number = caller.Record.Linked.NumberOf(c.Name)
	}
	c.asked, c.number = "", number
	if number != 0 || c.noCaller != nil {
		c.asked = strconv.Itoa(number)
	}
}

// setBaggage puts prpod's member first, so that a service which cuts a long header short keeps it.
func (h *hop) setBaggage(header http.Header) {
	name := ""
	switch {
	case h.IsShared() && h.caller != "":
		name = h.caller
	case h.App == nil || !h.App.HasLinks():
		return
	case h.fallback == nil:
		name = h.PreviewName(h.number)
	}
	_, members := splitBaggage(header)
	if name != "" {
		members = append([]string{baggageKey + "=" + name}, members...)
	}
	delete(header, headerBaggage)
	if len(members) > 0 {
		header[headerBaggage] = []string{strings.Join(members, ",")}
	}
}
