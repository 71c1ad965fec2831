package router

import (
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

const (
	headerPreview = "X-Preview"
	queryKey      = "preview"
	off           = "off"
)

// choice is the app and preview that a request asks for.
type choice struct {
	// name is the app's name, or "" if the host is not one of prpod's. app is nil in that case, and
	// also for a retired app.
	name string
	app  *config.App
	// link names one of a stack's further links, and is "" for the preview's own.
	link string
	// asked is the text that named the preview, or "" if the request named none. number is zero
	// unless that text is a PR number.
	asked  string
	number int
	// shared is true on a host that serves all of an app's previews.
	shared bool
	// byQuery is true when the query named the preview. A cookie then remembers the choice.
	byQuery bool
}

func choose(snapshot *load.Snapshot, r *http.Request, cookie string) choice {
	cfg, host := snapshot.Config, hostname(r.Host)
	for _, app := range cfg.Apps {
		if slices.Contains(app.Hosts, host) {
			return onSharedHost(choice{name: app.Name, app: app}, r, cookie)
		}
	}
	label, ours := strings.CutSuffix(host, "."+cfg.URL.Hostname())
	if !ours {
		return choice{}
	}
	name, number, ownHost := preview.ParseName(label)
	if !ownHost {
		name = label
	}
	c := choice{name: name, app: cfg.App(name)}
	if link, rest, ok := preview.CutLink(name); ok && ownHost && !isKnown(snapshot, c) {
		c = choice{name: rest, app: cfg.App(rest), link: link}
	}
	switch {
	case !isKnown(snapshot, c):
		return choice{}
	case ownHost:
		c.asked, c.number = strconv.Itoa(number), number
		return c
	}
	return onSharedHost(c, r, cookie)
}

// isKnown reports whether the app is in the configuration, or has previews that live on, and may have the link.
func isKnown(snapshot *load.Snapshot, c choice) bool {
	if c.app == nil {
		return slices.ContainsFunc(snapshot.Retired, func(p load.Location) bool { return p.App == c.name })
	}
	return c.link == "" || c.app.Stack != nil && slices.ContainsFunc(c.app.Stack.Expose, func(e stack.Expose) bool { return e.Name == c.link })
}

func onSharedHost(c choice, r *http.Request, cookie string) choice {
	c.shared = true
	c.asked, c.byQuery = queryValue(r.URL.RawQuery)
	if !c.byQuery {
		c.asked = r.Header.Get(headerPreview)
		if sticky, err := r.Cookie(cookie); c.asked == "" && err == nil {
			c.asked = sticky.Value
		}
	}
	if strings.EqualFold(c.asked, off) {
		c.asked = ""
	}
	if number, err := strconv.ParseUint(c.asked, 10, 31); err == nil {
		c.number = int(number)
	}
	return c
}

// namesAnother reports whether a request to a preview's own host names a different preview in its
// header or query.
func namesAnother(r *http.Request, number int) bool {
	header := r.Header.Get(headerPreview)
	query, _ := queryValue(r.URL.RawQuery)
	queried, err := strconv.Atoi(query)
	return header != "" && header != strconv.Itoa(number) || err == nil && queried != number
}

// queryValue returns the last value of ?preview= that is a number or "off". Any other value is the
// app's own parameter. It does not use url.ParseQuery, which would decode every pair of every request.
func queryValue(rawQuery string) (value string, found bool) {
	for pair := range strings.SplitSeq(rawQuery, "&") {
		if key, rest, _ := strings.Cut(pair, "="); key == queryKey && (isNumber(rest) || strings.EqualFold(rest, off)) {
			value, found = rest, true
		}
	}
	return value, found
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func hostname(host string) string {
	if strings.Contains(host, ":") {
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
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

// isEmbeddedByAnotherSite reports whether a page of another site made the request, other than by
// sending the browser there. An image with ?preview= must not change the choice in a person's other tabs.
func isEmbeddedByAnotherSite(r *http.Request) bool {
	return r.Header.Get("Sec-Fetch-Site") == "cross-site" && r.Header.Get("Sec-Fetch-Dest") != "document"
}
