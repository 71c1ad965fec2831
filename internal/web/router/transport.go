package router

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/prpod/prpod/internal/preview"
)

const dialTimeout = 5 * time.Second

// DialDirect connects to the Pod's own address.
func DialDirect(ctx context.Context, pod preview.Pod) (net.Conn, error) {
	if pod.IP == "" { // Go would dial this machine
		return nil, errors.New("the Pod has no address")
	}
	return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(pod.IP, strconv.Itoa(pod.Port)))
}

// notConnected marks an error that happened before any of the request was sent.
type notConnected struct{ error }

func isUnsent(err error) bool {
	_, unsent := errors.AsType[notConnected](err)
	return unsent
}

// transport sends a request to a Pod or a fallback. It takes the destination from the hop, and
// never from anything that the client sent.
type transport struct {
	previews        Previews
	pods, fallbacks pools
}

type podKey struct{}

func newTransport(previews Previews, dial Dial) *transport {
	toPod := func(ctx context.Context, _, _ string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		conn, err := dial(ctx, *ctx.Value(podKey{}).(*preview.Pod))
		if err != nil {
			return nil, notConnected{err}
		}
		return conn, nil
	}
	return &transport{previews: previews, pods: newPools(toPod), fallbacks: newPools((&net.Dialer{Timeout: dialTimeout}).DialContext)}
}

// RoundTrip does not rely on the router's view being current. A watch may lag or be broken while a
// pass deletes the Pod that the view still names. So before a request fails, the API server is asked
// which Pod serves.
func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	hop := hopOf(r)
	if hop.fallback != nil {
		r.URL.Scheme, r.URL.Host = hop.fallback.Scheme, hop.fallback.Host
		return t.fallbacks.send(r, false)
	}
	response, err := t.toPod(r, hop.pod)
	if err == nil {
		return response, nil
	}
	first := hop.pod.UID
	if other := t.otherInView(hop); other != nil && isUnsent(err) {
		response, err = t.retry(r, *other)
	}
	if err == nil || r.Context().Err() != nil || !isUnsent(err) && !isRepeatable(r) {
		return response, err
	}
	if serving := t.servingNow(r.Context(), hop.observed.Ref, hop.Link); serving != nil && serving.UID != first && serving.UID != hop.pod.UID {
		return t.retry(r, *serving)
	}
	return nil, err
}

// otherInView returns the Pod that would serve without the hop's, or nil.
func (t *transport) otherInView(hop *hop) *preview.Pod {
	observed, _ := t.previews.Get(hop.observed.Ref)
	isOut := func(pod preview.Pod) bool { return pod.UID == hop.pod.UID || pod.Port == 0 }
	others := *observed
	others.Pods, others.Exposed = slices.DeleteFunc(slices.Clone(others.Pods), isOut), slices.DeleteFunc(slices.Clone(others.Exposed), isOut)
	return others.Serving(hop.Link)
}

// servingNow returns the Pod that serves, or nil. It goes by the view if the API server cannot be asked.
func (t *transport) servingNow(ctx context.Context, ref preview.Ref, link string) *preview.Pod {
	observed, err := t.previews.Reread(ctx, ref)
	if err != nil {
		observed, _ = t.previews.Get(ref)
	}
	if pod := observed.Serving(link); pod != nil && pod.Port != 0 {
		return pod
	}
	return nil
}

func (t *transport) retry(r *http.Request, pod preview.Pod) (*http.Response, error) {
	hopOf(r).pod = pod
	if isRead(r) {
		r = r.Clone(r.Context())
		dropCacheConditions(r.Header) // they were good only for the first Pod
	}
	return t.toPod(r, pod)
}

func (t *transport) toPod(r *http.Request, pod preview.Pod) (*http.Response, error) {
	r = r.WithContext(context.WithValue(r.Context(), podKey{}, &pod))
	// Connections are pooled by host, so the host is the Pod's UID and port. Its address would not do,
	// because a later Pod may get the same address.
	r.URL = new(*r.URL)
	r.URL.Scheme, r.URL.Host = "http", string(pod.UID)+":"+strconv.Itoa(pod.Port)
	return t.pods.send(r, pod.H2C)
}
