// Package admin is the admin port: health, metrics, resync, the events set aside, and the overview.
// It has no login, so it must be kept from anyone who should not see PR titles.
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
)

// Options are the parts behind the port.
type Options struct {
	Index  *watch.Index
	Stream *stream.Client
	// Resync is the resync function, which takes a plain POST at "/".
	Resync  http.Handler
	Metrics http.Handler
	// GitHubURL is "" for GitHub.com.
	GitHubURL string
}

// New makes the handler.
func New(o Options) http.Handler {
	mux := http.NewServeMux()
	web.Health(mux, o.Stream.Ready, o.Index.Ready)
	mux.Handle("GET /{$}", newOverview(o))
	mux.Handle("GET /metrics", o.Metrics)
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, r *http.Request) {
		web.JSON(w, http.StatusOK, statusOf(r.Context(), o.Stream))
	})
	mux.HandleFunc("POST /resync", func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.URL.Path = "/"
		o.Resync.ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /events", func(w http.ResponseWriter, r *http.Request) {
		if list, err := o.Stream.ListAside(r.Context()); err != nil {
			web.Text(w, http.StatusServiceUnavailable, err.Error())
		} else {
			web.JSON(w, http.StatusOK, list)
		}
	})
	mux.Handle("POST /events/{id}/retry", onEvent(o.Stream.RetryAside))
	mux.Handle("DELETE /events/{id}", onEvent(o.Stream.DropAside))
	// Previews are other sites, and run code that nobody has reviewed in the operator's browser.
	return againstRebinding(http.NewCrossOriginProtection().Handler(mux))
}

func onEvent(do func(context.Context, uint64) error) http.HandlerFunc {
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

// againstRebinding stops a site that points its own name at 127.0.0.1, and so would count
// as the same origin.
func againstRebinding(next http.Handler) http.Handler {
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

// RemoteResync passes a resync on to the function at address, which may be "".
func RemoteResync(address string) http.Handler {
	target, err := url.Parse(address)
	if address == "" || err != nil {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			web.Text(w, http.StatusNotImplemented, "dispatch has no address for the resync function: set PRPOD_RESYNC_URL")
		})
	}
	return &httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true},
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL, p.Out.Host = new(*target), ""
			p.Out.URL.RawQuery = p.In.URL.RawQuery
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			web.Text(w, http.StatusBadGateway, "the resync function cannot be reached: "+err.Error())
		},
	}
}
