// Package guard stands before the previews when there is a login, and decides who gets in. It asks
// nobody: all that it needs is in the request, the keys and the router's view of the cluster.
package guard

import (
	"cmp"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/lru"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/web/site"
)

// remembered is how many sessions and tokens, and how many used tickets, a guard keeps in memory.
const remembered = 4096

// Previews is the router's view of the cluster.
type Previews interface {
	Get(ref preview.Ref) (observed *preview.Observed, known bool)
}

// Guard is safe for concurrent use.
type Guard struct {
	// keys is nil if PRPOD_LOGIN_KEY is not set. Nobody gets in then.
	keys     login.Keys
	console  http.Handler
	previews Previews

	// opened has the grants of passes whose signatures have been checked.
	opened      *lru.Cache
	usedTickets *cache.LRUExpireCache
}

// New makes a guard. console gets the requests for the console's host.
func New(keys login.Keys, console http.Handler, previews Previews) *Guard {
	return &Guard{keys: keys, console: console, previews: previews, opened: lru.New(remembered), usedTickets: cache.NewLRUExpireCache(remembered)}
}

// Target is where the router would send a request.
type Target struct {
	Snapshot *load.Snapshot
	Site     site.Site
	// Number is the PR that is asked for, by the host or in another way. It is zero if there is none.
	Number int
	// Fallback is true if the request would go to the app's fallback.
	Fallback bool
	// Observed is never nil. Known is false while the preview's namespace has not been read.
	Observed *preview.Observed
	Known    bool
}

// Next serves a request that has been let in.
type Next func(w http.ResponseWriter, r *http.Request, entry Entry)

// Entry is how a request got in. It is zero for one that needed no login.
type Entry struct {
	User string
	// IsPreflight is true for a CORS preflight that only the login's rule for those has let through.
	IsPreflight bool
	// framePolicy is a Content-Security-Policy for the answer, or "".
	framePolicy string
}

// visit is one request.
type visit struct {
	*Guard
	Target
	cfg *config.Config
	w   http.ResponseWriter
	r   *http.Request
}

// Serve answers a request for one of prpod's hosts, or lets next do so.
func (g *Guard) Serve(w http.ResponseWriter, r *http.Request, target Target, next Next) {
	v := &visit{Guard: g, Target: target, cfg: target.Snapshot.Config, w: w, r: r}
	switch {
	case v.Site.Host == v.cfg.ConsoleHost():
		g.console.ServeHTTP(w, r)
	case v.serveLoginPath(), v.redeemLink():
	case v.isPublicApp() && v.mayBeAForkOnASharedHost():
		v.sendToOwnHost()
	case v.Fallback, v.isPublicApp():
		next(w, r, Entry{})
	case isPreflight(r):
		v.preflight(next)
	default:
		v.admit(next)
	}
}

// admit lets a request in by its pass, or by its path.
func (v *visit) admit(next Next) {
	grant, refusal := v.identify()
	switch {
	case refusal != nil && !v.isPublicPath():
		v.refuse(refusal)
	case v.mayBeAForkOnASharedHost():
		v.sendToOwnHost()
	case refusal != nil:
		next(v.w, v.r, Entry{})
	case v.joinNextHost(grant):
	default:
		r, stop := v.whileGranted(grant)
		defer stop()
		next(v.w, r, Entry{User: grant.User, framePolicy: v.framePolicy()})
	}
}

// isOfTheApp is false for a preview that an app has left behind in another repository.
func (v *visit) isOfTheApp() bool {
	return cmp.Or(v.Observed.Repository(), v.Site.Repository) == v.Site.Repository
}

func (v *visit) isPublicApp() bool { return v.Site.App != nil && v.Site.App.Public && v.isOfTheApp() }

// mayBeAForkOnASharedHost is also true for a Pod whose record is lost. On a shared host, a fork's
// page would have the same origin as the app's other previews, and so could read them.
func (v *visit) mayBeAForkOnASharedHost() bool {
	if record := v.Observed.Record; !record.Blank() {
		return v.Site.IsShared() && record.Pull.Fork
	}
	return v.Site.IsShared() && len(v.Observed.Pods) > 0
}

func (v *visit) sendToOwnHost() {
	own := v.cfg.HostURL(v.Site.PreviewName(v.Number))
	if login.IsNavigation(v.r) {
		login.Redirect(v.w, own+v.pathAndQuery(), http.StatusSeeOther)
		return
	}
	ownHostOnly(own).Write(v.w, v.r)
}

// origin is the public address of the request's host.
func (v *visit) origin() string { return v.cfg.Origin(v.Site.Host) }

func (v *visit) consoleOrigin() string { return v.cfg.Origin(v.cfg.ConsoleHost()) }

// pathAndQuery keeps the client's own escapes, and always starts with a slash.
func (v *visit) pathAndQuery() string { return v.pathWith(v.r.URL.RawQuery) }

func (v *visit) pathWith(query string) string {
	path := "/" + strings.TrimPrefix(cmp.Or(v.r.URL.RawPath, v.r.URL.EscapedPath()), "/")
	if query == "" {
		return path
	}
	return path + "?" + query
}
