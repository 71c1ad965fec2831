package guard

import (
	"net/http"
	"strings"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/web/page"
)

// isPublicPath reports whether the path matches the app's publicPaths, and no server could read it as another.
// If there are any, so is the question of a waiting page, which tells no more than that page does.
func (v *visit) isPublicPath() bool {
	path := v.r.URL.Path
	if path == page.PathPoll && v.r.Method == http.MethodHead {
		return v.Site.App != nil && v.isOfTheApp() && len(v.Site.App.PublicPaths) > 0
	}
	return v.Site.App != nil && v.isOfTheApp() && !strings.HasPrefix(path, login.PathPrefix) &&
		v.Site.App.HasPublicPath(path) && isPlainPath(path, v.r.URL.RawPath) && !overridesPath(v.r.Header)
}

// isPlainPath refuses what servers resolve, cut off or decode once more: "..", "//", "\", ";", "#"
// and escapes of those. raw is the path as it was sent, or "" if its escapes are the usual ones.
func isPlainPath(path, raw string) bool {
	isOdd := func(r rune) bool { return r < ' ' || r == 0x7f || strings.ContainsRune(`\;%?#`, r) }
	if strings.ContainsFunc(path, isOdd) || strings.Contains(path, "//") || strings.Contains(strings.ToLower(raw), "%2f") {
		return false
	}
	for segment := range strings.SplitSeq(path, "/") {
		if segment != "" && strings.Trim(segment, ". ") == "" {
			return false
		}
	}
	return true
}

// overridesPath reports whether a request has a header that some frameworks take for its path.
func overridesPath(header http.Header) bool {
	for name := range header {
		if name := AsServersRead(name); name == "X-Original-Url" || name == "X-Rewrite-Url" {
			return true
		}
	}
	return false
}

// isPreflight reports whether a request is a browser's CORS preflight, which never has a cookie or a token.
func isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.ContentLength == 0 && r.Header["Origin"] != nil && r.Header["Access-Control-Request-Method"] != nil &&
		r.Header["Cookie"] == nil && r.Header[login.HeaderToken] == nil
}

// preflight asks the app, and passes on nothing but the CORS headers of its answer. Anyone can send
// a preflight, and many apps answer one as they would a GET. So the answer is the same for an app
// that refuses the origin as for a preview that does not exist.
func (v *visit) preflight(next Next) {
	request := v.r.Clone(v.r.Context())
	for name := range request.Header {
		if !strings.HasPrefix(name, "Access-Control-Request-") && name != "Origin" && name != "User-Agent" && name != "X-Forwarded-For" {
			delete(request.Header, name)
		}
	}
	answer := &headersOnly{header: http.Header{}}
	if !strings.HasPrefix(v.r.URL.Path, login.PathPrefix) && !v.mayBeAForkOnASharedHost() {
		next(answer, request, Entry{IsPreflight: !v.isPublicPath()})
	}
	origin := answer.header.Get("Access-Control-Allow-Origin")
	allows := answer.status/100 == 2 && (origin == "*" || origin == v.r.Header.Get("Origin"))
	for name, values := range answer.header {
		if allows && strings.HasPrefix(name, "Access-Control-") {
			v.w.Header()[name] = values
		}
	}
	v.w.Header().Set("Cache-Control", "no-store")
	v.w.WriteHeader(http.StatusNoContent)
}

// headersOnly is a ResponseWriter that drops the body.
type headersOnly struct {
	header http.Header
	status int
}

func (h *headersOnly) Header() http.Header         { return h.header }
func (h *headersOnly) WriteHeader(status int)      { h.status = status }
func (h *headersOnly) Write(p []byte) (int, error) { return len(p), nil }
