package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/test/controlplane"
	"github.com/prpod/prpod/test/proc"
)

const loginKey = "0123456789abcdef0123456789abcdef"

// routerWithLogin compares a second router, which has a login, with the one at the address open.
func (s *stage) routerWithLogin(open string) {
	var calls atomic.Int64
	counted := func(next http.Handler) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { calls.Add(1); next.ServeHTTP(w, r) }))
		s.closers = append(s.closers, server.Close)
		return server.URL
	}
	transport, err := rest.TransportFor(s.plane.REST)
	must(err)
	apiServer, err := url.Parse(s.plane.REST.Host)
	must(err)
	proxy := &httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) { p.SetURL(apiServer) }, Transport: transport}
	must(controlplane.WriteKubeconfig(s.file("counted.kubeconfig"), &rest.Config{Host: counted(proxy)}))
	must(os.WriteFile(s.file("login.yaml"), fmt.Appendf(nil, configuration+"login: {github: true}\n", "https://localhost"), 0o600))
	guarded := proc.FreeAddress()
	s.launch("prpod route", "PRPOD_ADMIN_ADDR", "PRPOD_ROUTER_ADDR="+guarded, "PRPOD_ROUTER_DIAL=direct", "PRPOD_LOGIN_KEY="+loginKey, "PRPOD_CONFIG="+s.file("login.yaml"),
		"KUBECONFIG="+s.file("counted.kubeconfig"), "PRPOD_CONSOLE_URL="+counted(http.NotFoundHandler()), "PRPOD_GITHUB_URL="+counted(http.NotFoundHandler()))
	if _, err := call(s.ctx, http.MethodGet, "http://"+guarded, "Host", "web-pr-1.localhost"); !strings.Contains(fmt.Sprint(err), "answered 401") || calls.Load() == 0 {
		must(fmt.Errorf("the router should refuse a request with no session, and its watches should be counted: %w", err))
	}

	plain, sessions := map[int]string{}, map[int]string{}
	for number := range s.web.Heads() {
		grant := login.Grant{User: "someone", Repository: "acme/web", Until: login.After(time.Hour)}
		plain[number] = "Sec-Fetch-Site: same-origin\r\n" // a browser sends this with or without a login
		sessions[number] = plain[number] + "Cookie: __Host-prpod-session=" + login.Session.Sign(login.Keys{loginKey}, fmt.Sprintf("web-pr-%d.localhost", number), grant.Until, grant) + "\r\n"
	}
	s.loadOn(guarded, s.load, sessions) // it opens the connections to the Pods
	calls.Store(0)
	// The rounds are short and many, since the machine's speed drifts by more than the difference.
	var ratios []float64
	requests := 0
	for range 8*s.rounds + 1 {
		without, with := len(s.loadOn(open, s.load/4, plain)), len(s.loadOn(guarded, s.load/4, sessions))
		ratios, requests = append(ratios, float64(with)/float64(without)), requests+with
	}
	slices.Sort(ratios)
	ratio := ratios[len(ratios)/2]
	row("The router with a session: its throughput beside that with no login; its calls to the API server, GitHub and the console",
		fmt.Sprintf("%.0f%% (quartiles %.0f%% and %.0f%%); %d calls in %d requests", 100*ratio, 100*ratios[len(ratios)/4], 100*ratios[len(ratios)*3/4], calls.Load(), requests),
		"90%, and no call for a request", ratio >= 0.9 && calls.Load() == 0)
}
