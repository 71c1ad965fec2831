package router

import (
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/prpod/prpod/internal/preview"
)

const (
	headerCommit = "X-Preview-Commit"
	// headerFallback marks a request that we sent to an app's fallback, in case that leads back to us.
	headerFallback = "Prpod-Fallback"
)

// hop is the routing state of one request. The request goes to fallback if that is set, and
// otherwise to pod.
type hop struct {
	choice
	scheme, forwardedFor string
	cookie               *http.Cookie

	fallback *url.URL
	ref      preview.Ref
	pod      preview.Pod
}

type hopKey struct{}

func hopOf(r *http.Request) *hop { return r.Context().Value(hopKey{}).(*hop) }

func (h *hop) show(w http.ResponseWriter, r *http.Request, p *notice) {
	if h.cookie != nil {
		http.SetCookie(w, h.cookie)
	}
	show(w, r, h.choice, p)
}

func (rt *Router) newProxy(dial Dial) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite:        rewrite,
		Transport:      newTransport(rt.previews, dial),
		ModifyResponse: finishResponse,
		BufferPool:     &buffers{},
		ErrorLog:       slog.NewLogLogger(rt.log.Handler(), slog.LevelDebug),
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			hop := hopOf(r)
			if r.Context().Err() == nil {
				rt.log.Warn("no answer", "app", hop.name, "pr", hop.number, "error", err)
			}
			hop.show(w, r, noAnswer)
		},
	}
}

// readForwarding sets the hop's scheme and client address, believing only a trusted proxy's
// headers. From X-Forwarded-For it takes the last address that is not a trusted proxy, because the
// client wrote whatever comes before that.
func (rt *Router) readForwarding(r *http.Request, hop *hop) {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return
	}
	client := peer.Addr().Unmap()
	if rt.trusts(client) {
		if scheme := r.Header.Get("X-Forwarded-Proto"); scheme == "http" || scheme == "https" {
			hop.scheme = scheme
		}
		for _, text := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
			earlier, err := netip.ParseAddr(strings.TrimSpace(text))
			if err != nil || !rt.trusts(client) {
				break
			}
			client = earlier.Unmap()
		}
	}
	hop.forwardedFor = client.String()
}

func (rt *Router) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(rt.trusted, func(p netip.Prefix) bool { return p.Contains(address) })
}

func rewrite(p *httputil.ProxyRequest) {
	hop, header := hopOf(p.In), p.Out.Header
	p.Out.URL.RawQuery = p.In.URL.RawQuery // ReverseProxy drops the parts that Go cannot parse
	p.Out.URL.User = nil
	for name := range header {
		if forgeable(name) {
			delete(header, name)
		}
	}
	header["X-Forwarded-For"] = []string{hop.forwardedFor}
	header["X-Forwarded-Host"] = []string{p.In.Host}
	header["X-Forwarded-Proto"] = []string{hop.scheme}

	// Two versions may give the same validator to different files, and a 304 would then make the
	// browser keep the wrong file.
	if p.In.Method == http.MethodGet || p.In.Method == http.MethodHead {
		delete(header, "If-None-Match")
		delete(header, "If-Modified-Since")
		if header["If-Range"] != nil {
			delete(header, "If-Range")
			delete(header, "Range")
		}
	}
	if hop.fallback != nil {
		header.Set(headerFallback, hop.name)
	} else {
		header[headerPreview] = []string{strconv.Itoa(hop.number)}
	}
}

// forgeable reports whether a header is one that the router must not accept from a client. It also
// matches names with underscores, which CGI-style servers treat as hyphens.
func forgeable(name string) bool {
	if strings.Contains(name, "_") {
		name = http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))
	}
	switch name {
	case "Forwarded", "X-Real-Ip", "X-Client-Ip", "True-Client-Ip", "X-Original-Forwarded-For", headerPreview, headerFallback:
		return true
	}
	return strings.HasPrefix(name, "X-Forwarded-")
}

// finishResponse adds the preview's headers and cookie to a response, and forbids caching. One URL
// serves many versions: by cookie, by header and from push to push. Vary is not enough, because
// CDNs ignore it.
func finishResponse(response *http.Response) error {
	hop, header := hopOf(response.Request), response.Header
	cacheControl := "no-store"
	if strings.Contains(header.Get("Cache-Control"), "no-transform") {
		cacheControl += ", no-transform"
	}
	for name := range header {
		if strings.HasSuffix(name, "Cache-Control") || name == "Expires" || name == "Surrogate-Control" || name == "Edge-Control" || name == "X-Accel-Expires" {
			delete(header, name)
		}
	}
	header["Cache-Control"] = []string{cacheControl}
	if hop.shared {
		header.Add("Vary", "Cookie, "+headerPreview)
	}
	if hop.fallback == nil {
		header[headerPreview] = []string{strconv.Itoa(hop.number)}
		header[headerCommit] = []string{hop.pod.SHA}
	}
	if hop.cookie != nil {
		header.Add("Set-Cookie", hop.cookie.String())
	}
	return nil
}

const bufferSize = 32 << 10

type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte {
	if buffer, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (b *buffers) Put(buffer []byte) { b.pool.Put((*[bufferSize]byte)(buffer)) }
