package router

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/report"
	"github.com/prpod/prpod/internal/report/text"
	"github.com/prpod/prpod/internal/web/page"
	"github.com/prpod/prpod/internal/web/site"
)

const (
	thenGoesOn      = "This page then goes on to it by itself."
	goesOnWhenReady = "This page goes on to it by itself as soon as it is ready."
)

// Anyone may see the router's own answers, so they hold no text from a PR, a Pod's spec or a log.
var (
	routerStarting = page.Starting
	routerReady    = &page.Notice{
		Status: http.StatusOK, State: "ready",
		Title: "The preview service is ready", Next: "A preview's address starts with its app and number, as in web-pr-12.",
	}
	unknownHost = &page.Notice{
		Status: http.StatusNotFound, State: "not found",
		Title: "There is no preview at this address", Next: "Check the link. A preview's address starts with its app and number, as in web-pr-12.",
	}
	unknownPreview = &page.Notice{
		Status: http.StatusNotFound, Poll: 3, State: "not found",
		Title:   "There is no such preview",
		Next:    "If its pull request is closed, reopening that brings the preview back. It may also be one that gets no preview.",
		Promise: "If it was opened just now, this page moves on by itself.",
	}
	unknownPath = &page.Notice{
		Status: http.StatusNotFound, State: "not found",
		Title: "There is no such page", Next: "Paths under /.prpod/ are prpod's own. GET " + report.LinkStatusPath + " tells the preview's state.",
	}
	noFallback = &page.Notice{
		Status: http.StatusNotFound, State: "not found",
		Title: "No preview is chosen", Next: "Add ?preview= and the pull request's number to the address, as in ?preview=12.",
	}
	noPort = &page.Notice{
		Status: http.StatusBadGateway, State: "no port",
		Title: "This preview has no port to open", Next: "It is running. To give it a link, set the app's port in the configuration.",
	}
	noAnswer = &page.Notice{
		Status: http.StatusBadGateway, RetryAfter: 2, Poll: 2, State: "failed",
		Title: "The app did not answer", Next: "It may be restarting.", Promise: "This page moves on by itself once it answers.", MayBeDelivered: true,
	}
	brokenBody = &page.Notice{
		Status: http.StatusBadRequest, State: "refused",
		Title: "The request's body is malformed or was cut off", Next: "Send the request again.",
	}
	twoPreviews = &page.Notice{
		Status: http.StatusBadRequest, State: "refused",
		Title: "The request names two previews", Next: "The host names one, and ?preview= or the X-Preview header another. Leave that out, or use the app's shared host.",
	}
	fallbackLoop = &page.Notice{
		Status: http.StatusLoopDetected, State: "failed",
		Title: "The fallback leads back to the router", Next: "Set the app's fallback to the Service that runs the site, not to its public address.",
	}
	noTunnel = &page.Notice{
		Status: http.StatusMethodNotAllowed, State: "refused",
		Title: "This is not a forward proxy", Next: "Send ordinary requests to a preview's address.",
	}
)

func statePage(observed *preview.Observed) *page.Notice {
	if observed.Record.Blank() && !preview.AnyLive(observed.Pods) {
		return unknownPreview
	}
	if p := sleepPage(observed); p != nil {
		return p
	}
	state, reason := preview.Starting, preview.Reason{}
	if !observed.Record.Blank() {
		state, reason = observed.Record.State, observed.Record.Reason
	}
	p := &page.Notice{State: string(state), Poll: 5}
	switch state {
	case preview.Failed:
		p.Status, p.Poll, p.Title, p.Reason = http.StatusServiceUnavailable, 2, "This preview is not running", text.Sentence(reason.Public())
		p.Next, p.Promise = "It keeps being tried, and a new commit replaces it.", "This page moves on by itself once it runs."
	case preview.Waiting:
		p.Status, p.RetryAfter, p.Poll, p.Title, p.Reason = http.StatusServiceUnavailable, 10, 2, "This preview is waiting", text.Sentence(reason.Public())
		p.Next, p.Promise = "It starts as soon as it can.", thenGoesOn
	case preview.Queued:
		p.Status, p.RetryAfter, p.Title = http.StatusServiceUnavailable, 60, "This preview is in the queue"
		p.Next, p.Promise = "The app has as many previews as it may. This one starts in its turn, when another ends.", thenGoesOn
	case preview.Unapproved:
		p.Status, p.Title = http.StatusServiceUnavailable, "This preview is waiting for approval"
		p.Next, p.Promise = "The pull request comes from a fork. It starts once a maintainer approves its commit there.", thenGoesOn
	case preview.Stopped:
		p.Status, p.Title = http.StatusGone, "This preview has been stopped"
		p.Next = "The comment /preview start on the pull request brings it back."
	case preview.Expired:
		p.Status, p.Title = http.StatusGone, "This preview has expired"
		p.Next = "It was removed after a time with no new commit. A push to the pull request brings it back, and so does the comment /preview start."
	case preview.Closed:
		p.Status, p.Title = http.StatusGone, "This pull request is closed"
		p.Next = "Its preview has been removed. Reopening the pull request brings it back."
	case preview.Skipped:
		p.Status, p.Title = http.StatusNotFound, "This pull request has no preview"
		p.Next = "It no longer meets the app's rules for one. The preview comes back when it does."
	default: // also a record that still says ready, when its Pod has just stopped being so
		p.Status, p.RetryAfter, p.Poll, p.State = http.StatusServiceUnavailable, 2, 1, string(preview.Starting)
		p.Title, p.Promise = "This preview is starting", goesOnWhenReady
	}
	return p
}

// show answers with a notice. It names the preview, and adds the ways on: to the console, and to the app's fallback.
func (h *hop) show(w http.ResponseWriter, r *http.Request, p *page.Notice) {
	notice := *p
	notice.Subject = h.Name
	if h.number > 0 {
		notice.Subject += fmt.Sprintf(" #%d", h.number)
	}
	if h.cookie != nil {
		http.SetCookie(w, h.cookie)
	}
	if h.asked != "" {
		w.Header().Set(headerRobots, "noindex")
		notice.Back = h.wayBack(r)
	}
	if h.IsShared() {
		h.addChoice(&notice, r)
	}
	if console := h.consolePage(); console != "" && p.Poll > 0 {
		notice.Buttons = []page.Button{{Label: "See it in the console", URL: console}}
	}
	notice.Write(w, r)
}

// wayBack leads to the request's path and query on the app's fallback. It is "" if there is none.
func (h *hop) wayBack(r *http.Request) string {
	switch {
	case h.App == nil || h.App.Fallback == nil:
		return ""
	case h.IsShared():
		return site.QueryWithPreview(r.URL, site.Off)
	}
	return h.App.SharedURL() + site.WithPreview(r.URL, site.Off)
}

// addChoice is for a shared host, where a page moves on by itself only to what the browser has chosen.
func (h *hop) addChoice(notice *page.Notice, r *http.Request) {
	value := site.Off
	if h.number > 0 {
		value = strconv.Itoa(h.number)
	}
	notice.Choice = &page.Choice{Value: value, Link: site.QueryWithPreview(r.URL, value)}
	if h.cookie == nil && value != cmp.Or(h.sticky, site.Off) {
		notice.Promise = "This page tells you when that changes."
	}
}

// consolePage is "" without a login, and for the guest of a share link, who could not sign in there.
func (h *hop) consolePage() string {
	if h.number == 0 || strings.HasPrefix(h.entry.User, login.ShareUser) {
		return ""
	}
	return h.config.ConsolePage(h.PreviewName(h.number))
}
