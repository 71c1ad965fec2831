package guard

// All previews are one site to a browser, so SameSite does not keep one PR's page from using the
// visitor's session on another. This file does, and lets the hosts of one stack work together.

import (
	"net/http"
	"slices"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/web/site"
)

// hostsPerPage keeps a browser under its limit of 20 redirects. Each host takes four, and a page begins the count anew.
const hostsPerPage = 3

// trusts reports whether a host is this one, or another of the same preview.
func (v *visit) trusts(host string) bool {
	other := site.Of(v.Snapshot, host)
	return other.Host == host && v.isOwn(other)
}

func (v *visit) isOwn(other site.Site) bool {
	return other.Host == v.Site.Host || v.Site.IsSamePreview(other)
}

// trustedHostOf returns the host of an address, if this host trusts it or isCaller accepts it.
func (v *visit) trustedHostOf(address string, isCaller func(site.Site) bool) (host string, ok bool) {
	return login.ParseReturn(v.cfg, address, func(host string) bool {
		other := site.Of(v.Snapshot, host)
		return other.Host == host && (v.isOwn(other) || isCaller(other))
	})
}

// isFromAnotherSite reports whether a page that this host does not trust has made the request, other
// than by sending the browser here.
func (v *visit) isFromAnotherSite() bool {
	header := v.r.Header
	relation := header.Get("Sec-Fetch-Site")
	switch {
	case relation == "same-origin", relation == "none", login.IsNavigation(v.r):
		return false
	case header["Origin"] != nil: // a WebSocket has only this
		return !v.trustsPage(header.Get("Origin") + "/")
	case relation == "": // not a browser
		return false
	}
	return !v.trustsPage(header.Get("Referer")) // an image, a script or a frame has no Origin
}

func (v *visit) trustsPage(address string) bool {
	_, ok := v.trustedHostOf(address, v.isCalledBy)
	return ok
}

// otherHosts lists the hosts of the same stack, without this one.
func (v *visit) otherHosts() (others []site.Site) {
	if v.Site.Number == 0 || v.Site.App == nil || v.Site.App.Stack == nil {
		return nil
	}
	for _, expose := range v.Site.App.Stack.Expose {
		other := site.Of(v.Snapshot, preview.LinkHost(expose.Name, v.Site.App.Ref(v.Number))+"."+v.cfg.URL.Hostname())
		if other.Host != v.Site.Host && v.Site.IsSamePreview(other) {
			others = append(others, other)
		}
	}
	return others
}

// framePolicy has the browser refuse a sibling's frame, where the request does not show that it is one.
func (v *visit) framePolicy() string {
	if !login.IsPassedOnByWorker(v.r) {
		return ""
	}
	policy := "frame-ancestors 'self'"
	for _, other := range v.otherHosts() {
		policy += " " + v.cfg.Origin(other.Host)
	}
	return policy
}

// joinedAs is how a host is noted in [login.Grant.Joined].
func (v *visit) joinedAs(other site.Site) string {
	if v.Site.IsSamePreview(other) {
		return other.Link
	}
	return other.Host
}

// joinNextHost sends a navigation through another host that the page may call, so that this one gets a
// session too: a page's script could not follow the login's redirects. It reports false when none is left.
func (v *visit) joinNextHost(grant login.Grant) bool {
	header := v.r.Header
	isPrefetch := header["Sec-Purpose"] != nil // it may be dropped half-way
	if header.Get("Sec-Fetch-Mode") != "navigate" || !login.IsNavigation(v.r) || isPrefetch || header[login.HeaderToken] != nil {
		return false
	}
	others := append(v.otherHosts(), v.linkedHosts(grant)...)
	for _, other := range others {
		if slices.Contains(grant.Joined, v.joinedAs(other)) {
			continue
		}
		grant.Joined = slices.DeleteFunc(slices.Clone(grant.Joined), func(name string) bool { // links come and go, and a cookie is small
			return !slices.ContainsFunc(others, func(other site.Site) bool { return v.joinedAs(other) == name })
		})
		if joined := len(grant.Joined); joined%hostsPerPage == hostsPerPage-1 && grant.PausedAt != joined {
			grant.PausedAt = joined
			v.setSession(grant)
			signingIn(v.origin()+v.pathAndQuery()).Write(v.w, v.r)
			return true
		}
		// The host is noted before it has its session, so that one that is broken cannot keep people from this one.
		grant.Joined = append(grant.Joined, v.joinedAs(other))
		v.setSession(grant)
		onward := login.Trip{To: v.origin() + v.pathAndQuery()}.Via(v.cfg.Origin(other.Host) + login.PathSignIn)
		login.Redirect(v.w, onward, http.StatusSeeOther)
		return true
	}
	return false
}

// vouch gives another host of the stack a ticket with this host's grant.
func (v *visit) vouch() {
	to, _ := v.returnAddress()
	host := v.r.URL.Query().Get(login.QueryFor)
	grant, ok := v.session()
	if !ok || !v.trusts(host) || v.check(grant) != nil {
		login.Redirect(v.w, to, http.StatusSeeOther)
		return
	}
	if !slices.Contains(grant.Joined, v.Site.Link) {
		grant.Joined = append(slices.Clone(grant.Joined), v.Site.Link)
	}
	ticket := login.SignIn.Sign(v.keys, host, login.After(login.TicketLife), login.Ticket{Grant: grant, Challenge: login.TripOf(v.r).Challenge})
	login.Redirect(v.w, login.Trip{To: to}.WithTicket(v.cfg.Origin(host)+login.PathCallback, ticket), http.StatusSeeOther)
}
