package router

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/web/page"
	"github.com/prpod/prpod/internal/web/site"
)

const headerPreview = "X-Preview"

// choice is the app and preview that a request asks for.
type choice struct {
	site.Site
	// asked is the text that named the preview, or "" if the request named none. number is zero
	// unless that text is a PR number.
	asked  string
	number int
	// byQuery is true when the query named the preview. A cookie then remembers the choice.
	byQuery bool
	// sticky is the value of that cookie as the request has it.
	sticky string
	// caller is the preview that the baggage names, if its app has links. X-Preview is then that preview's
	// number, and says nothing of this app. noCaller says why its links are not known.
	caller   string
	noCaller *page.Notice
}

func choose(snapshot *load.Snapshot, r *http.Request, cookie string) choice {
	c := choice{Site: site.Of(snapshot, r.Host)}
	switch {
	case c.IsShared():
		return onSharedHost(c, r, cookie)
	case c.Number != 0:
		c.asked, c.number = strconv.Itoa(c.Number), c.Number
	}
	return c
}

// isForFallback reports whether the request names no preview, on a host that has a fallback.
func (c choice) isForFallback() bool { return c.asked == "" && c.App != nil && c.App.Fallback != nil }

func onSharedHost(c choice, r *http.Request, cookie string) choice {
	c.asked, c.byQuery = site.Chosen(r.URL.RawQuery)
	if sticky, err := r.Cookie(cookie); err == nil {
		c.sticky = sticky.Value
	}
	if !c.byQuery {
		c.asked = cmp.Or(r.Header.Get(headerPreview), c.sticky)
	}
	if strings.EqualFold(c.asked, site.Off) {
		c.asked = ""
	}
	if number, err := strconv.ParseUint(c.asked, 10, 31); err == nil {
		c.number = int(number)
	}
	return c
}

// namesAnother reports whether a request to a preview's own host names a different preview in its
// header or query.
func (c choice) namesAnother(r *http.Request) bool {
	header := r.Header.Get(headerPreview)
	query, _ := site.Chosen(r.URL.RawQuery)
	queried, err := strconv.Atoi(query)
	return header != "" && header != strconv.Itoa(c.number) && c.caller == "" || err == nil && queried != c.number
}

// cookieName returns the name of the cookie that remembers a preview. The name has the __Host-
// prefix where browsers allow it, so that code on one preview's host cannot set the cookie for
// other hosts.
func cookieName(scheme string) string {
	if scheme == "https" {
		return "__Host-prpod-preview"
	}
	return "prpod-preview"
}

// stickyCookie returns a cookie that remembers a preview for the browser's session, or that forgets
// the preview if number is zero. It is also sent with a request from another site, such as a single
// sign-on's POST, though browsers allow that only under https.
func stickyCookie(scheme string, number int) *http.Cookie {
	cookie := &http.Cookie{Name: cookieName(scheme), Path: "/", HttpOnly: true, Secure: scheme == "https", SameSite: http.SameSiteLaxMode, MaxAge: -1} //nolint:gosec // Secure wherever there is TLS
	if cookie.Secure {
		cookie.SameSite = http.SameSiteNoneMode
	}
	if number > 0 {
		cookie.Value, cookie.MaxAge = strconv.Itoa(number), 0
	}
	return cookie
}

// isAPersonsChoice reports whether a request with ?preview= may change the choice in a person's other tabs. An
// image or a page's script may not, nor a frame in another site. A page that the browser loads ahead may,
// since it is not loaded again when it is shown. A program says nothing of all this.
func isAPersonsChoice(r *http.Request) bool {
	switch destination := r.Header.Get("Sec-Fetch-Dest"); {
	case destination == "document":
		return true
	case r.Header.Get("Sec-Fetch-Site") == "cross-site":
		return false
	default:
		return destination == "" || r.Header.Get("Sec-Fetch-Mode") == "navigate"
	}
}
