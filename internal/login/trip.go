package login

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/prpod/prpod/internal/config"
)

// The login's paths on a preview's host.
const (
	PathPrefix   = "/.prpod/"
	PathSignIn   = PathPrefix + "login"
	PathCallback = PathPrefix + "callback"
	PathVouch    = PathPrefix + "vouch"
	PathSignOut  = PathPrefix + "logout"
	PathToken    = PathPrefix + "token"
)

// The paths on the console's host that the router leads to.
const (
	ConsoleSignIn  = "/login"
	ConsoleSignOut = "/logout"
	ConsoleActions = "/login/actions"
	ConsoleJoin    = "/join"
)

// QueryFor names the host that wants a ticket, where the trip ends on another.
const QueryFor = "for"

// Trip is what a browser carries from redirect to redirect.
type Trip struct {
	// To is where the person wants to go. Only [ParseReturn] may read it.
	To string `json:"to,omitempty"`
	// Challenge is from the host that wants a ticket.
	Challenge string `json:"challenge,omitempty"`
}

// TripOf reads a trip from a request's query.
func TripOf(r *http.Request) Trip {
	query := r.URL.Query()
	return Trip{To: query.Get("to"), Challenge: query.Get("challenge")}
}

// Query returns the trip as a query, to which the caller may add.
func (t Trip) Query() url.Values {
	query := url.Values{}
	if t.To != "" {
		query.Set("to", t.To)
	}
	if t.Challenge != "" {
		query.Set("challenge", t.Challenge)
	}
	return query
}

// Via returns an address with the trip as its query.
func (t Trip) Via(address string) string {
	return strings.TrimSuffix(address+"?"+t.Query().Encode(), "?")
}

// WithTicket returns the address at which a ticket is handed in.
func (t Trip) WithTicket(address, ticket string) string {
	query := Trip{To: t.To}.Query()
	query.Set("ticket", ticket)
	return address + "?" + query.Encode()
}

// ParseReturn returns the host of an address that a person is to be sent to. It accepts only what
// the router itself writes: the origin of a host that isOurs accepts, and then a path. Whatever
// follows that slash, no browser can take it for another host.
func ParseReturn(cfg *config.Config, address string, isOurs func(host string) bool) (host string, ok bool) {
	u, err := url.Parse(address)
	if err != nil || !isOurs(u.Hostname()) || !strings.HasPrefix(address, cfg.Origin(u.Hostname())+"/") {
		return "", false
	}
	return u.Hostname(), true
}

// Redirect sends a browser on. Unlike http.Redirect, it leaves the address as it is.
func Redirect(w http.ResponseWriter, address string, status int) {
	w.Header().Set("Location", address)
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
}

// IsNavigation reports whether a request is a browser's visit to a page, in a window of its own.
// A browser that is too old to say so is known by what it accepts.
func IsNavigation(r *http.Request) bool {
	if destination := r.Header.Get("Sec-Fetch-Dest"); destination != "" {
		return r.Method == http.MethodGet && (destination == "document" || IsPassedOnByWorker(r))
	}
	return r.Method == http.MethodGet && r.Header["Origin"] == nil && strings.Contains(r.Header.Get("Accept"), "text/html")
}

// IsByAnotherSitesPage reports whether a page of another origin has made a request, other than by a link.
func IsByAnotherSitesPage(r *http.Request) bool {
	relation := r.Header.Get("Sec-Fetch-Site")
	return (relation == "same-site" || relation == "cross-site") && !IsNavigation(r)
}

// IsPassedOnByWorker reports whether a request is a navigation that the host's service worker has
// passed on. The browser then no longer says whether it is for a window or for a frame.
func IsPassedOnByWorker(r *http.Request) bool {
	return r.Header.Get("Sec-Fetch-Mode") == "navigate" && r.Header.Get("Sec-Fetch-Dest") == "empty"
}
