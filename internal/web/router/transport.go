package router

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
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

// transport sends a request to a Pod or a fallback. It takes the destination from the hop, and
// never from anything that the client sent.
type transport struct {
	previews                 Previews
	pods, podsH2C            *http.Transport
	fallbacks, fallbacksGRPC *http.Transport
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
	toHost := (&net.Dialer{Timeout: dialTimeout}).DialContext
	return &transport{
		previews: previews,
		pods:     pool(toPod, false), podsH2C: pool(toPod, true),
		fallbacks: pool(toHost, false), fallbacksGRPC: pool(toHost, true),
	}
}

func pool(dial func(context.Context, string, string) (net.Conn, error), http2 bool) *http.Transport {
	t := &http.Transport{
		DialContext: dial, DisableCompression: true, Protocols: new(http.Protocols),
		MaxIdleConns: 4096, MaxIdleConnsPerHost: 128, IdleConnTimeout: time.Minute,
		TLSHandshakeTimeout: dialTimeout, ExpectContinueTimeout: time.Second, MaxResponseHeaderBytes: 1 << 20,
	}
	t.Protocols.SetHTTP1(!http2)
	t.Protocols.SetHTTP2(http2)
	t.Protocols.SetUnencryptedHTTP2(http2)
	return t
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	hop := hopOf(r)
	if hop.fallback != nil {
		r.URL.Scheme, r.URL.Host = hop.fallback.Scheme, hop.fallback.Host
		if isGRPC(r) {
			return t.fallbacksGRPC.RoundTrip(r)
		}
		return t.fallbacks.RoundTrip(r)
	}
	if r.Body != nil {
		r.Body = io.NopCloser(r.Body) // a failed try would close the body; ReverseProxy closes it at the end
	}
	response, err := t.toPod(r, hop.pod)
	if _, unsent := errors.AsType[notConnected](err); !unsent {
		return response, err
	}
	observed, _ := t.previews.Get(hop.ref)
	others := slices.DeleteFunc(slices.Clone(observed.Pods), func(pod preview.Pod) bool { return pod.UID == hop.pod.UID || pod.Port == 0 })
	other := preview.Serving(observed.Record, others)
	if other == nil {
		return nil, err
	}
	hop.pod = *other
	return t.toPod(r, *other)
}

func (t *transport) toPod(r *http.Request, pod preview.Pod) (*http.Response, error) {
	r = r.WithContext(context.WithValue(r.Context(), podKey{}, &pod))
	// Connections are pooled by host, so the host is the Pod's UID. Its address would not do,
	// because a later Pod may get the same address.
	r.URL = new(*r.URL)
	r.URL.Scheme, r.URL.Host = "http", string(pod.UID)
	if pod.H2C || isGRPC(r) {
		return t.podsH2C.RoundTrip(r)
	}
	return t.pods.RoundTrip(r)
}

func isGRPC(r *http.Request) bool {
	contentType := r.Header.Get("Content-Type")
	return r.ProtoMajor == 2 && (contentType == "application/grpc" || strings.HasPrefix(contentType, "application/grpc+"))
}
