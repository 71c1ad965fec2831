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
)

const (
	headerPreview = "X-Preview"
	queryKey      = "preview"
	off           = "off"
)

// choice is where a request asks to go.
type choice struct {
	// name is "" when the host is none of ours. app is nil also for a retired app.
	name string
	app  *config.App
	// asked is what named the preview, and "" when nothing did. number is zero unless that is a PR number.
	asked  string
	number int
	// shared is true on a host that serves all of an app's previews.
	shared bool
	// byQuery is true when the choice should stick.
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
	switch {
	case c.app == nil && !slices.ContainsFunc(snapshot.Retired, func(p load.Location) bool { return p.App == name }):
		return choice{}
	case ownHost:
		c.asked, c.number = strconv.Itoa(number), number
		return c
	}
	return onSharedHost(c, r, cookie)
}

func onSharedHost(c choice, r *http.Request, cookie string) choice {
	c.shared = true
	if c.asked, c.byQuery = queryValue(r.URL.RawQuery); !c.byQuery {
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

// namesAnother is for a preview's own host. There, a ?preview= that is no number is the app's own parameter.
func namesAnother(r *http.Request, number int) bool {
	header := r.Header.Get(headerPreview)
	query, _ := queryValue(r.URL.RawQuery)
	queried, err := strconv.Atoi(query)
	return header != "" && header != strconv.Itoa(number) || err == nil && queried != number
}

// queryValue does not use url.ParseQuery, which drops a pair that it finds malformed. The
// request would then silently get the fallback.
func queryValue(rawQuery string) (value string, found bool) {
	for pair := range strings.SplitSeq(rawQuery, "&") {
		if key, rest, _ := strings.Cut(pair, "="); key == queryKey {
			value, found = rest, true
		}
	}
	return value, found
}

func hostname(host string) string {
	if strings.Contains(host, ":") {
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

// cookieName has the __Host- prefix where browsers allow it, so that code on one preview's
// host cannot set the cookie for its neighbours.
func cookieName(scheme string) string {
	if scheme == "https" {
		return "__Host-prpod-preview"
	}
	return "prpod-preview"
}

// stickyCookie remembers a preview for the browser's session, or forgets it for number zero.
func stickyCookie(scheme string, number int) *http.Cookie {
	cookie := &http.Cookie{Name: cookieName(scheme), Path: "/", HttpOnly: true, Secure: scheme == "https", SameSite: http.SameSiteLaxMode, MaxAge: -1} //nolint:gosec // Secure wherever there is TLS
	if number > 0 {
		cookie.Value, cookie.MaxAge = strconv.Itoa(number), 0
	}
	return cookie
}
