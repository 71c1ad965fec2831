package console

import (
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
)

// Remote returns a handler that passes requests to a console in another process. If address is "",
// the handler says that the login is not set up.
func Remote(address string, log *slog.Logger) http.Handler {
	target, err := url.Parse(address)
	if address == "" || err != nil {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			log.Warn("the router has no address for the console: set PRPOD_CONSOLE_URL")
			notSetUp.Write(w, r)
		})
	}
	return &httputil.ReverseProxy{
		// Each request gets a new connection, so that none goes to a console that has just been replaced.
		Transport: &http.Transport{DisableKeepAlives: true},
		Rewrite:   func(p *httputil.ProxyRequest) { p.Out.URL.Scheme, p.Out.URL.Host = target.Scheme, target.Host },
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				log.Warn("the console did not answer", "error", err)
			}
			away.Write(w, r)
		},
	}
}
