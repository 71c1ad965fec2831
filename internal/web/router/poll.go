package router

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/prpod/prpod/internal/web/page"
	"github.com/prpod/prpod/internal/web/site"
)

// answerPoll tells a waiting page which notice a reload would bring, or that it would bring the app. It sets
// no cookie, since a page that waits in the background is no choice of a person's.
func (rt *Router) answerPoll(w http.ResponseWriter, r *http.Request, hop *hop) {
	shown := r.Header.Get(page.HeaderNotice)
	var stop *page.Notice
	if hop.asked == "" {
		stop = toFallback(r, hop)
	} else {
		rt.awaitChange(r, hop, shown)
		stop = toPreview(hop)
	}
	if stop == nil && shown == noAnswer.ID() && !rt.answers(r, hop) {
		stop = noAnswer
	}
	if hop.IsShared() {
		w.Header().Set(page.HeaderChosen, cmp.Or(hop.sticky, site.Off))
	}
	if stop != nil {
		hop.show(w, r, stop)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(http.StatusNoContent)
}

// answers reports whether the app gives any answer to a HEAD for its front page.
func (rt *Router) answers(poll *http.Request, hop *hop) bool {
	probe := &http.Request{Method: http.MethodHead, Host: poll.Host, URL: &url.URL{Path: "/"}, Header: http.Header{headerFallback: {hop.Name}}}
	response, err := rt.proxy.Transport.RoundTrip(probe.WithContext(withHop(poll.Context(), hop)))
	return err == nil && response.Body.Close() == nil
}
