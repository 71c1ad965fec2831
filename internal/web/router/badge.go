package router

import (
	"net/http"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/web/badge"
)

// wantsBadge reports whether the answer to a request is to get the badge, if it is a page. A visitor who has
// come by a public path has no session, and could not load the script.
func (h *hop) wantsBadge(r *http.Request) bool {
	isPage := login.IsNavigation(r) || r.Method == http.MethodPost && r.Header.Get("Sec-Fetch-Dest") == "document"
	return h.owner != nil && h.owner.Badge && isPage && (!h.underLogin || h.owner.Public || h.entry.User != "")
}

func (h *hop) addBadge(response *http.Response) {
	facts := badge.Facts{
		App: h.Name, Number: h.number, Commit: h.pod.SHA, Status: h.status(),
		Console: h.config.ConsolePage(h.PreviewName(h.number)), Shared: h.IsShared(), Fallback: h.owner.Fallback != nil,
	}
	badge.Add(response, h.scheme+"://"+h.host, facts)
}
