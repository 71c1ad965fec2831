package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/prpod/prpod/test/controlplane"
)

// share is one router's throughput as a part of another's.
type share struct {
	lower, median, upper float64
	requests             int
}

func (s share) String() string {
	return fmt.Sprintf("%.0f%% (quartiles %.0f%% and %.0f%%)", 100*s.median, 100*s.lower, 100*s.upper)
}

// compareRouters loads two routers in turn, each with its headers. The rounds are short and many,
// since the machine's speed drifts by more than the difference.
func (s *stage) compareRouters(plain, other string, plainHeaders, otherHeaders map[int]string) (result share) {
	var ratios []float64
	for range 8*s.rounds + 1 {
		without, with := len(s.loadOn(plain, s.load/4, plainHeaders)), len(s.loadOn(other, s.load/4, otherHeaders))
		ratios, result.requests = append(ratios, float64(with)/float64(without)), result.requests+with
	}
	slices.Sort(ratios)
	result.lower, result.median, result.upper = ratios[len(ratios)/4], ratios[len(ratios)/2], ratios[len(ratios)*3/4]
	return result
}

// serveThrough returns the address of a server that shows each request to see, and then hands it to next.
func (s *stage) serveThrough(see func(*http.Request), next http.Handler) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { see(r); next.ServeHTTP(w, r) }))
	s.closers = append(s.closers, server.Close)
	return server.URL
}

// kubeconfigThrough writes a kubeconfig whose calls are shown to see, and returns its path.
func (s *stage) kubeconfigThrough(name string, see func(*http.Request)) string {
	transport, err := rest.TransportFor(s.plane.REST)
	must(err)
	apiServer, err := url.Parse(s.plane.REST.Host)
	must(err)
	proxy := &httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) { p.SetURL(apiServer) }, Transport: transport, ErrorLog: log.New(io.Discard, "", 0)}
	file := s.file(name + ".kubeconfig")
	must(controlplane.WriteKubeconfig(file, &rest.Config{Host: s.serveThrough(see, proxy)}))
	return file
}
