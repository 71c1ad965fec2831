package router

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/web/guard"
)

// origin says who sent a request, and to which public address.
type origin struct {
	client, scheme, host string
	// trusted is true if the request came from a trusted proxy.
	trusted bool
}

// originOf believes only a trusted proxy's headers. From X-Forwarded-For it takes the last address
// that is not a trusted proxy, because the client wrote whatever comes before that.
func (rt *Router) originOf(r *http.Request, defaultScheme string) origin {
	o := origin{scheme: defaultScheme, host: r.Host}
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return o
	}
	client := peer.Addr().Unmap()
	o.trusted = rt.trusts(client)
	if o.trusted {
		if scheme := r.Header.Get("X-Forwarded-Proto"); scheme == "http" || scheme == "https" {
			o.scheme = scheme
		}
		for _, text := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
			earlier, err := netip.ParseAddr(strings.TrimSpace(text))
			if err != nil || !rt.trusts(client) {
				break
			}
			client = earlier.Unmap()
		}
	}
	o.client = client.String()
	return o
}

func (rt *Router) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(rt.trusted, func(p netip.Prefix) bool { return p.Contains(address) })
}

// setForwarding tells the app of the origin, and removes what the client may have made up about it.
func (o origin) setForwarding(header http.Header) {
	for name := range header {
		if isReserved(name) && (!o.trusted || !isProxysOwn(name)) {
			delete(header, name)
		}
	}
	header["X-Forwarded-For"] = []string{o.client}
	header["X-Forwarded-Host"] = []string{o.host}
	header["X-Forwarded-Proto"] = []string{o.scheme}
}

// isReserved reports whether an app takes a header for a proxy's word. It matches any spelling
// that a server would take for the same name.
func isReserved(name string) bool {
	name = guard.AsServersRead(name)
	switch name {
	case "Forwarded", "X-Real-Ip", "X-Client-Ip", "True-Client-Ip", "X-Original-Forwarded-For", headerPreview, headerFallback, login.HeaderUser, login.HeaderToken:
		return true
	}
	return strings.HasPrefix(name, "X-Forwarded-")
}

// isProxysOwn reports whether a trusted proxy may set a reserved header. Many proxies pass the
// others on as the client wrote them, and those could contradict X-Forwarded-For.
func isProxysOwn(name string) bool {
	return strings.HasPrefix(name, "X-Forwarded-") && guard.AsServersRead(name) == name
}
