// Package router sends browsers to previews.
package router

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"strings"

	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/preview"
)

// Previews is the router's view of the cluster, which it asks on every request.
type Previews interface {
	Snapshot() *load.Snapshot
	Get(ref preview.Ref) (observed *preview.Observed, known bool)
	// Reread asks the API server, for when what Get gave has led to no answer.
	Reread(ctx context.Context, ref preview.Ref) (*preview.Observed, error)
	Ready(ctx context.Context) error
}

// Dial connects to a Pod's serving port.
type Dial func(ctx context.Context, pod preview.Pod) (net.Conn, error)

// Router is an http.Handler.
type Router struct {
	previews Previews
	trusted  []netip.Prefix
	log      *slog.Logger
	proxy    *httputil.ReverseProxy
}

// New makes a router. trustedProxies lists the networks whose forwarding headers are
// believed, with commas between them.
func New(previews Previews, dial Dial, trustedProxies string, log *slog.Logger) (*Router, error) {
	router := &Router{previews: previews, log: log}
	for _, text := range strings.FieldsFunc(trustedProxies, func(r rune) bool { return r == ',' || r == ' ' }) {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, fmt.Errorf("PRPOD_ROUTER_TRUSTED_PROXIES has %q: write networks such as 10.0.0.0/8 or 10.1.2.3/32, with commas between", text)
		}
		router.trusted = append(router.trusted, prefix)
	}
	router.proxy = router.newProxy(dial)
	return router, nil
}

func (rt *Router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	snapshot := rt.previews.Snapshot()
	if snapshot == nil {
		show(w, r, choice{}, routerStarting)
		return
	}
	hop := &hop{origin: rt.originOf(r, snapshot.Config.URL.Scheme)}
	c := choose(snapshot, r, cookieName(hop.scheme))
	hop.choice = c

	var stop *notice
	switch {
	case r.Method == http.MethodConnect:
		stop = noTunnel
	case c.name == "" && isHealthCheck(r):
		stop = rt.health(r.Context())
	case c.name == "":
		stop = unknownHost
	case !c.shared && namesAnother(r, c.number):
		stop = twoPreviews
	case c.asked == "":
		stop = toFallback(r, hop)
	default:
		stop = rt.toPreview(snapshot, hop)
	}
	if c.byQuery && stop != unknownPreview && !isEmbeddedByAnotherSite(r) {
		hop.cookie = stickyCookie(hop.scheme, c.number)
	}
	if stop != nil {
		hop.show(w, r, stop)
		return
	}
	rt.forward(w, r, hop)
}

// isHealthCheck recognizes a load balancer's check. Those of GKE and AWS ask for "/" with an IP
// address as the host, and HAProxy's has no host.
func isHealthCheck(r *http.Request) bool {
	_, err := netip.ParseAddr(strings.Trim(hostname(r.Host), "[]"))
	return (err == nil || r.Host == "") && r.URL.Path == "/" && !r.URL.IsAbs() && (isRead(r) || r.Method == http.MethodOptions)
}

func (rt *Router) health(ctx context.Context) *notice {
	if rt.previews.Ready(ctx) != nil {
		return routerStarting
	}
	return routerReady
}

func toFallback(r *http.Request, hop *hop) *notice {
	switch {
	case hop.app == nil || hop.app.Fallback == nil:
		return noFallback
	case r.Header.Get(headerFallback) == hop.name:
		return fallbackLoop
	}
	hop.fallback = hop.app.Fallback
	return nil
}

// toPreview picks the Pod, or else the page that says why there is none.
func (rt *Router) toPreview(snapshot *load.Snapshot, hop *hop) *notice {
	if hop.number == 0 {
		return unknownPreview
	}
	observed, known := rt.find(snapshot, hop.choice)
	if pod := observed.Serving(hop.link); pod != nil {
		if pod.Port == 0 {
			return noPort
		}
		hop.ref, hop.pod = observed.Ref, *pod
		return nil
	}
	if !known {
		return routerStarting
	}
	return statePage(observed)
}

// find also looks where the app used to be, since those previews live on.
func (rt *Router) find(snapshot *load.Snapshot, c choice) (*preview.Observed, bool) {
	observed, known := &preview.Observed{}, true
	if c.app != nil {
		observed, known = rt.previews.Get(c.app.Ref(c.number))
	}
	for _, at := range snapshot.Retired {
		if at.App == c.name && observed.Record == nil && len(observed.Pods) == 0 {
			observed, _ = rt.previews.Get(preview.Ref{Instance: snapshot.Config.Instance, Namespace: at.Namespace, App: c.name, Number: c.number})
		}
	}
	return observed, known
}
