package remote

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// LinkClient returns a client for previews' links. It follows no redirect, so a token goes nowhere else.
func LinkClient() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	dial, proxy := transport.DialContext, transport.Proxy
	// Browsers resolve every name under localhost to this machine, but not every resolver does.
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if host, port, _ := net.SplitHostPort(address); strings.HasSuffix(host, ".localhost") {
			address = net.JoinHostPort("localhost", port)
		}
		return dial(ctx, network, address)
	}
	transport.Proxy = func(r *http.Request) (*url.URL, error) {
		if strings.HasSuffix(r.URL.Hostname(), ".localhost") {
			return nil, nil
		}
		return proxy(r)
	}
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}
