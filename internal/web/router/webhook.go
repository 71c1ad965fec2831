package router

import (
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/web"
)

// ToBridge returns a handler that passes GitHub's deliveries on to the bridge at this address.
func ToBridge(address string, log *slog.Logger) (http.Handler, error) {
	target, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	return &httputil.ReverseProxy{
		// A delivery is sent only once, so it must not meet a connection that the other end has just closed.
		Transport: &http.Transport{DisableKeepAlives: true},
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL, p.Out.Host = &url.URL{Scheme: target.Scheme, Host: target.Host, Path: config.WebhookPath}, ""
			// Knative routes by headers too, and the functions beside the bridge are not for the public.
			p.Out.Header = http.Header{}
			for _, name := range []string{"Content-Type", "X-Github-Delivery", "X-Github-Event", "X-Hub-Signature-256"} {
				p.Out.Header[name] = p.In.Header[name]
			}
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				log.Warn("the bridge did not answer", "error", err)
			}
			web.Text(w, http.StatusServiceUnavailable, "the bridge does not answer: run prpod doctor, and redeliver")
		},
	}, nil
}

// isForWebhook is false if an app has the console's host.
func (h *hop) isForWebhook(r *http.Request) bool {
	return h.Name == "" && r.URL.Path == config.WebhookPath && h.Host == h.config.ConsoleHost()
}

func (rt *Router) serveWebhook(w http.ResponseWriter, r *http.Request) {
	if rt.Bridge == nil {
		web.Text(w, http.StatusNotFound, "this prpod takes no webhooks here: set PRPOD_WEBHOOK_SECRET for serve, or PRPOD_BRIDGE_URL for route")
		return
	}
	rt.Bridge.ServeHTTP(w, r)
}
