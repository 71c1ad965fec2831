package router

import (
	"net/http"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/web/badge"
)

// wantsBadge reports whether the answer to a request is to get the badge, if it is a page. A visitor who has
// come by a public path has no session, and could not load the script.
func (h *hop) wantsBadge(r *http.Request) bool {
	return h.owner != nil && h.owner.Badge && opensPage(r) && (!h.underLogin() || h.owner.Public || h.entry.User != "")
}

// opensPage reports whether a link or a form has made the request. Over plain HTTP a browser sends no
// Sec-Fetch-Dest, and only a navigation's Upgrade-Insecure-Requests tells it from a script's request for HTML.
func opensPage(r *http.Request) bool {
	switch destination := r.Header.Get("Sec-Fetch-Dest"); {
	case r.Method != http.MethodGet && r.Method != http.MethodPost:
		return false
	case destination == "":
		return r.Header.Get("Upgrade-Insecure-Requests") == "1"
	default:
		return destination == "document" || login.IsPassedOnByWorker(r)
	}
}

func (h *hop) addBadge(response *http.Response) {
	facts := badge.Facts{
		App: h.Name, Number: h.number, Commit: h.pod.SHA, Status: h.status(),
		Console: h.consolePage(), Shared: h.IsShared(), Fallback: h.owner.Fallback != nil,
	}
	badge.Add(response, h.scheme+"://"+h.host, facts)
}
