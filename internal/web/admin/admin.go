// Package admin serves the admin port: health, metrics, resync, the events set aside, and the
// console's pages. The port has no login, so it must be out of reach of anyone who should not see PR
// titles.
package admin

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"

	"github.com/prpod/prpod/internal/cluster/watch"
	"github.com/prpod/prpod/internal/event/stream"
	"github.com/prpod/prpod/internal/web"
	"github.com/prpod/prpod/internal/web/console/pages"
)

// Estimates of the memory that a request needs: one that lists all previews or events, and one that
// is passed on to the resync function.
const (
	listCost    = 4 << 20
	forwardCost = 96 << 10
)

// Options are the components that the admin port uses.
type Options struct {
	Pages  *pages.Pages
	Index  *watch.Index
	Stream *stream.Client
	// Resync is the resync function, which takes a plain POST at "/".
	Resync  http.Handler
	Metrics http.Handler
	// Loopback is true if the port listens on nothing else. Only then do the pages have logs and actions.
	Loopback bool
}

// New makes the handler.
func New(o Options) http.Handler {
	mux := http.NewServeMux()
	web.Health(mux, o.Stream.Ready, o.Stream.Consuming, o.Index.Ready)
	mux.Handle("GET /{$}", showPages(o))
	mux.Handle("/previews/", showPages(o))
	mux.Handle("GET /metrics", web.Holding(listCost, o.Metrics))
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, r *http.Request) {
		web.JSON(w, http.StatusOK, statusOf(r.Context(), o.Stream))
	})
	mux.HandleFunc("POST /resync", func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.URL.Path = "/"
		o.Resync.ServeHTTP(w, r)
	})
	mux.Handle("GET /events", web.Holding(listCost, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if list, err := o.Stream.ListAside(r.Context()); err != nil {
			web.Text(w, http.StatusServiceUnavailable, err.Error())
		} else {
			web.JSON(w, http.StatusOK, list)
		}
	})))
	mux.Handle("POST /events/{id}/retry", eventHandler(o.Stream.RetryAside))
	mux.Handle("DELETE /events/{id}", eventHandler(o.Stream.DropAside))
	// Refuse cross-origin requests: previews are other sites, and run unreviewed code in the
	// operator's browser.
	return blockDNSRebinding(http.NewCrossOriginProtection().Handler(mux))
}

func eventHandler(do func(context.Context, uint64) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.ParseUint(r.PathValue("id"), 10, 64) // no event has id 0
		switch err := do(r.Context(), id); {
		case errors.Is(err, stream.ErrNoSuchEvent):
			web.Text(w, http.StatusNotFound, err.Error())
		case err != nil:
			web.Text(w, http.StatusServiceUnavailable, err.Error())
		default:
			w.WriteHeader(http.StatusNoContent)
		}
	}
}

// blockDNSRebinding refuses a request on loopback unless its host is localhost or an IP address.
// Otherwise a site could point its own name at 127.0.0.1, and count as the same origin.
func blockDNSRebinding(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		host := (&url.URL{Host: r.Host}).Hostname()
		if local != nil && local.IP.IsLoopback() && !strings.EqualFold(host, "localhost") && net.ParseIP(host) == nil {
			web.Text(w, http.StatusForbidden, "on loopback, the admin port answers only to localhost or an IP address")
			return
		}
		next.ServeHTTP(w, r)
	})
}

// RemoteResync returns a handler that forwards a resync to the function at address. If address is
// "", the handler answers 501.
func RemoteResync(address string) http.Handler {
	target, err := url.Parse(address)
	if address == "" || err != nil {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			web.Text(w, http.StatusNotImplemented, "dispatch has no address for the resync function: set PRPOD_RESYNC_URL")
		})
	}
	return web.Holding(forwardCost, &httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true},
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL = new(*target)
			p.Out.Host = ""
			p.Out.URL.RawQuery = p.In.URL.RawQuery
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			web.Text(w, http.StatusBadGateway, "the resync function cannot be reached: "+err.Error())
		},
	})
}
