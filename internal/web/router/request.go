package router

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/web/badge"
)

// headerFallback marks a request that we sent to an app's fallback, in case that leads back to us.
const headerFallback = "Prpod-Fallback"

// rewriteRequest makes the request that the app gets.
func rewriteRequest(p *httputil.ProxyRequest) {
	hop, header := hopOf(p.In), p.Out.Header
	keepTarget(p.Out.URL, p.In.URL)
	keepDroppedHeaders(p.In, header)
	if hop.upload != nil {
		hop.upload.attach(p.Out)
	}
	hop.setForwarding(header)
	if hop.fallback != nil {
		header.Set(headerFallback, hop.Name)
	} else {
		header[headerPreview] = []string{strconv.Itoa(hop.number)}
	}
	hop.setBaggage(header)
	hop.translateConditions(p.Out)
	if hop.wantsBadge(p.In) {
		badge.Prepare(header)
	}
	hop.browsersMark = takePodCookie(header, hop.scheme)
	if hop.underLogin() {
		login.RemoveCookies(header)
	}
	if hop.entry.User != "" {
		header[login.HeaderUser] = []string{hop.entry.User}
	}
	if header["Upgrade"] != nil && !hop.canUpgradeTo(header["Upgrade"]) {
		delete(header, "Upgrade")
		delete(header, "Connection")
	}
}

// keepTarget has the path and the query sent as they came. ReverseProxy drops the parts of a query
// that Go cannot parse. And if a path has a character such as "|", Go escapes all of it anew, which
// turns %2F into a slash.
func keepTarget(out, in *url.URL) {
	out.User = nil
	out.RawQuery = strings.ReplaceAll(in.RawQuery, " ", "%20") // only HTTP/2 can bring a space
	switch path := in.RawPath; {
	case path == "": // Go's own escaping gives what the client sent
	case strings.HasPrefix(path, "//"), strings.Contains(path, " "):
		out.RawPath = escapeStrayBytes(path) // Go would send an opaque "//a" as "http://a"
	default:
		out.Opaque = path
	}
}

// escapeStrayBytes escapes what may not stand in a path, and leaves the path's own escapes alone.
func escapeStrayBytes(path string) string {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~!$&'()*+,;=:@[]/%"
	var escaped []byte
	for _, b := range []byte(path) {
		if strings.IndexByte(allowed, b) >= 0 {
			escaped = append(escaped, b)
		} else {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		}
	}
	return string(escaped)
}

// keepDroppedHeaders saves the headers that Go's client would leave out: an empty or second
// User-Agent, and the length of an empty body under most methods. It sends a name in lower case as it is.
func keepDroppedHeaders(in *http.Request, out http.Header) {
	if agents := out["User-Agent"]; len(agents) > 1 || len(agents) == 1 && agents[0] == "" {
		out["user-agent"] = agents
		delete(out, "User-Agent")
	}
	sendsLength := in.Method == http.MethodPost || in.Method == http.MethodPut || in.Method == http.MethodPatch
	if !sendsLength && in.ContentLength == 0 && out["Content-Length"] != nil {
		out["content-length"] = []string{"0"}
	}
}

// canUpgradeTo reports whether an offer to switch protocols is passed on. A server is free to
// ignore one. After a switch to h2c, further requests would reach the app without the router's
// rules. And an h2c port may not speak the HTTP/1.1 that an upgrade needs, so it gets only
// WebSockets, which have no other way.
func (h *hop) canUpgradeTo(protocols []string) bool {
	if h.pod.H2C {
		return strings.EqualFold(protocols[0], "websocket")
	}
	return !httpguts.HeaderValuesContainsToken(protocols, "h2c")
}
