package router

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/web/guard"
)

// flushInterval is the longest that a part of an answer of known length waits for more. Other
// answers are flushed at once. To do that for all would cost each small answer a second packet.
const flushInterval = 50 * time.Millisecond

// hop is the routing state of one request. The request goes to fallback if that is set, and
// otherwise to pod.
type hop struct {
	choice
	origin
	config *config.Config
	// request is the server's own. The guard may pass on a copy.
	request *http.Request
	// observed is what the preview has. known is false while its namespace has not been read.
	observed *preview.Observed
	known    bool
	// owner is the app, if the preview exists and is not one that an app has left behind.
	owner *config.App
	// awaitsNamed is true for a page that is not shown yet, since a preview that it calls is still waking.
	awaitsNamed bool
	// entry is how the request got in, under a login.
	entry guard.Entry

	cookie *http.Cookie
	// browsersMark is the mark of the Pod that gave the browser its last page, or "".
	browsersMark string

	fallback *url.URL
	pod      preview.Pod

	// toClient is the header of the answer that the client gets.
	toClient http.Header
	// upload is nil if the request has no body.
	upload *upload
	// upgraded is the app's answer, if that switches to another protocol.
	upgraded *http.Response
}

type hopKey struct{}

func hopOf(r *http.Request) *hop { return r.Context().Value(hopKey{}).(*hop) }

func (h *hop) underLogin() bool { return h.config.Login != nil }

func withHop(ctx context.Context, h *hop) context.Context { return context.WithValue(ctx, hopKey{}, h) }

func (rt *Router) newProxy(dial Dial) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite:        rewriteRequest,
		Transport:      newTransport(rt.previews, dial),
		ModifyResponse: rewriteResponse,
		ErrorHandler:   rt.showFailure,
		FlushInterval:  flushInterval,
		BufferPool:     &buffers{},
		ErrorLog:       slog.NewLogLogger(rt.log.Handler(), slog.LevelDebug),
	}
}

// forward sends a request where its hop says, and the answer back.
func (rt *Router) forward(w http.ResponseWriter, r *http.Request, hop *hop) {
	hop.toClient = w.Header()
	if r.ContentLength != 0 {
		hop.upload = newUpload(w, hop.request)
	}
	rt.proxy.ServeHTTP(withInterimRules(w, r, hop), r.WithContext(withHop(r.Context(), hop)))
	if hop.upgraded == nil { // otherwise the connection is no longer net/http's
		hop.upload.discardRest(w)
	}
}

func (rt *Router) showFailure(w http.ResponseWriter, r *http.Request, err error) {
	hop := hopOf(r)
	hop.upload.closeIfUnfinished(w.Header())
	if hop.upload != nil && hop.upload.broken.Load() {
		hop.show(w, r, brokenBody)
		return
	}
	if r.Context().Err() == nil {
		rt.log.Warn("no answer", "app", hop.Name, "pr", hop.number, "error", err)
	}
	hop.show(w, r, noAnswer)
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
