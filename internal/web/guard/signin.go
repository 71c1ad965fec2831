package guard

import (
	_ "embed"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/web"
	"github.com/prpod/prpod/internal/web/page"
	"github.com/prpod/prpod/internal/web/site"
)

//go:embed worker.js
var idleWorker string

// refuse sends a person to sign in, and tells anyone else why they do not get in.
func (v *visit) refuse(refusal *page.Notice) {
	address := v.origin() + v.pathAndQuery()
	switch {
	case refusal == signInNeeded && login.IsNavigation(v.r):
		v.askForTicket(v.consoleOrigin()+login.ConsoleSignIn, address)
	case refusal.Status == http.StatusUnauthorized && v.r.Header.Get("Service-Worker") == "script":
		v.replaceWorker()
	default:
		v.show(refusal, address)
	}
}

// show offers a sign-in that leads to address, where that could help.
func (v *visit) show(refusal *page.Notice, address string) {
	notice := *refusal
	if notice.Status == http.StatusUnauthorized {
		v.w.Header().Set("WWW-Authenticate", "Prpod-Token")
	}
	if notice.Status == http.StatusUnauthorized || refusal == notCovered {
		notice.Buttons = []page.Button{{Label: "Sign in", URL: login.Trip{To: address}.Via(v.origin() + login.PathSignIn)}}
	}
	notice.Write(v.w, v.r)
}

// askForTicket sends the browser to the console, or to another host of the same stack.
func (v *visit) askForTicket(issuer, to string) {
	login.Redirect(v.w, login.Trip{To: to, Challenge: login.Challenge(v.w, v.r, v.cfg)}.Via(issuer), http.StatusSeeOther)
}

// replaceWorker answers a browser's check for a new service worker. An app's worker that shows its
// own page for every address would keep the browser from the login and its callback for good.
func (v *visit) replaceWorker() {
	v.w.Header().Set("Content-Type", "text/javascript")
	v.w.Header().Set("Cache-Control", "no-store")
	v.w.Header().Set("Service-Worker-Allowed", "/")
	_, _ = io.WriteString(v.w, idleWorker) // it fails only when the client has gone
}

// serveLoginPath answers on the login's own paths, and reports whether the request was for one.
func (v *visit) serveLoginPath() bool {
	if !strings.HasPrefix(v.r.URL.Path, login.PathPrefix) {
		return false
	}
	serve := map[string]func(){
		login.PathSignIn: v.signIn, login.PathCallback: v.callback, login.PathVouch: v.vouch,
		login.PathSignOut: v.signOut, login.PathToken: v.issueToken,
	}[v.r.URL.Path]
	switch {
	case serve == nil:
		return false
	case v.keys == nil:
		noKey.Write(v.w, v.r)
	case v.r.URL.Path != login.PathToken && !login.IsNavigation(v.r):
		notAVisit.Write(v.w, v.r)
	default:
		serve()
	}
	return true
}

// returnAddress returns where the trip ends, and that site: this host, another of the same preview, or one
// that may call this. For any other address it returns this host's front page.
func (v *visit) returnAddress() (string, site.Site) {
	to := login.TripOf(v.r).To
	host, ok := v.trustedHostOf(to, v.mayBeCalledFrom) // whether they are linked is not for a stranger to learn
	if !ok {
		return v.origin() + "/", v.Site
	}
	return to, site.Of(v.Snapshot, host)
}

// signIn begins a sign-in. If the trip ends on another host of the stack, that host is asked for the ticket.
func (v *visit) signIn() {
	to, end := v.returnAddress()
	if end.Host == v.Site.Host {
		v.askForTicket(v.consoleOrigin()+login.ConsoleSignIn, to)
		return
	}
	query := login.Trip{To: to, Challenge: login.Challenge(v.w, v.r, v.cfg)}.Query()
	query.Set(login.QueryFor, v.Site.Host)
	issuer := v.consoleOrigin() + login.ConsoleJoin
	if v.Site.IsSamePreview(end) {
		issuer = v.cfg.Origin(end.Host) + login.PathVouch
	}
	login.Redirect(v.w, issuer+"?"+query.Encode(), http.StatusSeeOther)
}

// callback trades a ticket for a session.
func (v *visit) callback() {
	to, end := v.returnAddress()
	ticket, ok := v.takeTicket(login.SignIn)
	if ok {
		v.startSession(ticket.Grant)
	}
	// Another tab may have used the nonce first. And a host that passed its session on has one itself.
	if _, signedIn := v.session(); ok || signedIn || end.Host != v.Site.Host {
		login.Redirect(v.w, to, http.StatusSeeOther)
		return
	}
	v.show(badTicket, to)
}

// takeTicket accepts a ticket once. Using it ends the nonce, which every router then misses. A copy
// of both the ticket and the nonce is known only to the router that saw them.
func (v *visit) takeTicket(kind login.Kind[login.Ticket]) (login.Ticket, bool) {
	text := v.r.URL.Query().Get("ticket")
	ticket, ok := kind.Open(v.keys, v.Site.Host, text)
	if _, used := v.usedTickets.Get(text); !ok || used || !login.Answers(v.r, v.cfg, ticket.Challenge) {
		return login.Ticket{}, false
	}
	v.usedTickets.Add(text, true, login.TicketLife+time.Minute)
	login.NonceCookie.Clear(v.w, v.cfg)
	return ticket, true
}

// signOut has the person confirm on the console, which no preview's page can do for them, and ends
// this host's session when they come back with its ticket.
func (v *visit) signOut() {
	if !v.r.URL.Query().Has("ticket") {
		v.askForTicket(v.consoleOrigin()+login.ConsoleSignOut, v.origin()+"/")
		return
	}
	if _, ok := v.takeTicket(login.SignOut); !ok {
		signOutFailed.Write(v.w, v.r)
		return
	}
	login.SessionCookie.Clear(v.w, v.cfg)
	login.Redirect(v.w, v.consoleOrigin()+login.ConsoleSignOut, http.StatusSeeOther)
}

// issueToken gives a token for this one preview. A session does not get one, since the preview's own
// page could ask with that. A token that is not prpod's may be an Actions job's, which the console checks.
func (v *visit) issueToken() {
	if v.r.Method != http.MethodPost || v.r.Header[login.HeaderToken] == nil {
		badTokenRequest.Write(v.w, v.r)
		return
	}
	v.w.Header().Set("Cache-Control", "no-store")
	grant, ours := v.token()
	if !ours {
		request := v.r.Clone(v.r.Context())
		request.URL = &url.URL{Path: login.ConsoleActions, RawQuery: url.Values{"host": {v.Site.Host}, "number": {strconv.Itoa(v.Number)}}.Encode()}
		v.console.ServeHTTP(v.w, request)
		return
	}
	if refusal := v.check(grant); refusal != nil {
		refusal.Write(v.w, v.r)
		return
	}
	web.JSON(v.w, http.StatusOK, login.IssueForPreview(v.keys, v.cfg, grant, v.Site.PreviewName(v.Number)))
}
