package guard

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/web/page"
)

// recheckInterval is how soon a stream ends after its grant has.
const recheckInterval = time.Second

// identify returns the grant that lets the request in, or else the page that says why none does.
// The page does not depend on the preview, unless the request has a pass for its repository.
func (v *visit) identify() (login.Grant, *page.Notice) {
	if v.keys == nil {
		return login.Grant{}, noKey
	}
	if v.r.Header[login.HeaderToken] != nil {
		grant, ok := v.token()
		if !ok {
			return login.Grant{}, badToken
		}
		return grant, v.check(grant)
	}
	// This comes before the session, so that a sibling's page cannot tell whether there is one.
	if v.isFromAnotherSite() {
		return login.Grant{}, otherSite
	}
	grant, ok := v.session()
	if !ok {
		return login.Grant{}, signInNeeded
	}
	return grant, v.check(grant)
}

// check holds a grant against the preview that the request would be sent to.
func (v *visit) check(grant login.Grant) *page.Notice {
	switch {
	case grant.Repository != v.Site.Repository, grant.Preview != "" && grant.Preview != v.Site.PreviewName(v.Number):
		return notCovered
	case !v.Known:
		return page.Starting
	case !v.isOfTheApp(), grant.RepositoryID != 0 && !v.Observed.Record.Blank() && grant.RepositoryID != v.Observed.Record.Pull.RepositoryID:
		return notCovered
	case grant.Share != "" && grant.Share != v.Observed.Share:
		return linkEnded
	}
	return nil
}

func (v *visit) token() (login.Grant, bool) {
	return v.open(login.Token, v.cfg.URL.Hostname(), v.r.Header.Get(login.HeaderToken))
}

// session ignores one from before the app was given another repository, so that the person signs in anew.
func (v *visit) session() (login.Grant, bool) {
	grant, ok := v.open(login.Session, v.Site.Host, login.SessionCookie.Get(v.r, v.cfg))
	return grant, ok && grant.Repository == v.Site.Repository
}

// open checks the signature of each pass only once, since that would cost a tenth of a request.
func (g *Guard) open(kind login.Kind[login.Grant], host, text string) (login.Grant, bool) {
	type pass struct {
		kind       login.Kind[login.Grant]
		host, text string
	}
	if known, ok := g.opened.Get(pass{kind, host, text}); ok {
		grant := known.(login.Grant)
		return grant, time.Now().Before(grant.Until)
	}
	grant, ok := kind.Open(g.keys, host, text)
	if ok {
		g.opened.Add(pass{kind, strings.Clone(host), strings.Clone(text)}, grant) // or they would keep the whole header in memory
	}
	return grant, ok
}

func (v *visit) setSession(grant login.Grant) {
	login.SessionCookie.Set(v.w, v.cfg, login.Session.Sign(v.keys, v.Site.Host, grant.Until, grant), grant.Until)
}

// startSession lets a grant for one preview replace anything but a person's own session. A link
// could otherwise change who they are to the app.
func (v *visit) startSession(grant login.Grant) {
	if current, ok := v.session(); !ok || current.Preview != "" || grant.Preview == "" {
		v.setSession(grant)
	}
}

// redeemLink turns a share link or a token in the query into a session, and sends the client back
// without it, so that the app never sees it. It reports whether the request had one.
func (v *visit) redeemLink() bool {
	kind, text, rest := cutLink(v.r.URL.RawQuery)
	if kind == "" {
		return false
	}
	address := v.origin() + v.pathWith(rest)
	refusal := linkEnded
	switch grant, ok := kind.Open(v.keys, v.cfg.URL.Hostname(), text); {
	case v.keys == nil:
		refusal = noKey
	case ok && grant.Preview == "":
		refusal = tokenTooWide
	case ok:
		refusal = v.check(grant)
		if refusal == nil {
			v.startSession(grant)
		}
	}
	// A link that has ended does not keep out someone who gets in without it.
	if _, without := v.identify(); refusal == nil || without == nil || v.Fallback || v.isPublicApp() {
		login.Redirect(v.w, address, http.StatusTemporaryRedirect)
	} else {
		v.show(refusal, address)
	}
	return true
}

// cutLink takes every share link and token out of a query, and returns the last. kind is "" if there is none.
func cutLink(query string) (kind login.Kind[login.Grant], text, rest string) {
	if !strings.Contains(query, "prpod_") {
		return "", "", query
	}
	kept := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		switch key, value, _ := strings.Cut(pair, "="); key {
		case login.QueryShare:
			kind, text = login.Share, value
		case login.QueryToken:
			kind, text = login.Token, value
		default:
			return false
		}
		return true
	})
	return kind, text, strings.Join(kept, "&")
}

// whileGranted returns a request that is cancelled when its grant expires or is revoked, if it is
// of a kind that stays open.
func (v *visit) whileGranted(grant login.Grant) (_ *http.Request, stop func()) {
	if grant.Share == "" && v.r.Header["Upgrade"] == nil && v.r.Header.Get("Accept") != "text/event-stream" {
		return v.r, func() {}
	}
	ctx, cancel := context.WithDeadline(v.r.Context(), grant.Until)
	if grant.Share != "" {
		go func() {
			defer cancel()
			for ticks := time.Tick(recheckInterval); ; {
				select {
				case <-ctx.Done():
					return
				case <-ticks:
				}
				if observed, _ := v.previews.Get(v.Observed.Ref); observed.Share != grant.Share {
					return
				}
			}
		}()
	}
	return v.r.WithContext(ctx), cancel
}
