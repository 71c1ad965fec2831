package router

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/web"
	"github.com/prpod/prpod/test/await"
)

const (
	own    = "web-pr-12.preview.example.com"
	shared = "web.preview.example.com"
)

// fixture is a router on a real port, with a fixed view of the cluster.
type fixture struct {
	*testing.T
	snapshot *load.Snapshot
	objects  map[string]*preview.Observed
	// actual is what the API server has, where that differs from the view in objects.
	actual   map[string]*preview.Observed
	notReady error
	address  string
}

func (f *fixture) Snapshot() *load.Snapshot { return f.snapshot }

func (f *fixture) Get(ref preview.Ref) (*preview.Observed, bool) {
	objects := preview.Observed{Ref: ref}
	if known := f.objects[ref.Name()]; known != nil {
		objects.Record, objects.Pods = known.Record, known.Pods
	}
	return &objects, true
}

func (f *fixture) Reread(_ context.Context, ref preview.Ref) (*preview.Observed, error) {
	return cmp.Or(f.actual[ref.Name()], f.objects[ref.Name()]), nil
}

func (f *fixture) Ready(context.Context) error { return f.notReady }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, handler http.Handler) *net.TCPAddr {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr)
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
		w.Header().Set("CDN-Cache-Control", "max-age=60")
		w.Header().Set("ETag", `"same"`)
		if r.Header.Get("If-None-Match") != "" {
			w.WriteHeader(http.StatusNotModified)
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s [%s]%s", text, r.Header.Get(headerPreview), body)
	}
}

func newFixture(t *testing.T, trusted string, pr12 http.Handler) *fixture {
	cfg, err := config.Parse("prpod.yaml", fmt.Appendf(nil, `{apiVersion: prpod/v1, url: "https://preview.example.com", apps: [
  {name: web, repository: a/b, badge: true, hosts: [staging.example.com], fallback: "http://%s", pod: &pod {spec: {containers: [{name: a, image: a}]}}},
  {name: api, repository: a/b, pod: *pod}]}`, serve(t, says("fallback"))), nil)
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{T: t, snapshot: &load.Snapshot{Config: cfg, Retired: []load.Location{{App: "old"}}}, objects: map[string]*preview.Observed{}}
	f.add("web-pr-12", serve(t, pr12).Port)
	f.add("web-pr-13", serve(t, says("thirteen")).Port)
	f.add("old-pr-1", serve(t, says("retired")).Port)
	router, err := New(f, DialDirect, nil, nil, trusted, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	listener, err := web.Listen(t.Context(), "TEST", "127.0.0.1:0")
	must(t, err)
	go func() { _ = web.ServeProxy(t.Context(), listener, router, slog.New(slog.DiscardHandler)) }()
	f.address = listener.Addr().String()
	return f
}

// add gives a preview a ready Pod, which serves in the place of its others.
func (f *fixture) add(name string, port int) *preview.Pod {
	if f.objects[name] == nil {
		f.objects[name] = &preview.Observed{}
	}
	pods := &f.objects[name].Pods
	*pods = append(*pods, preview.Pod{UID: types.UID(fmt.Sprint("uid-", port)), IP: "127.0.0.1", Port: port, Ready: true, Order: -len(*pods)})
	return &(*pods)[len(*pods)-1]
}

// client reaches the router whatever the host.
func (f *fixture) client(http2 bool) *http.Transport {
	transport := &http.Transport{
		DialContext:        func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", f.address) },
		DisableCompression: true, Protocols: new(http.Protocols),
	}
	transport.Protocols.SetHTTP1(!http2)
	transport.Protocols.SetUnencryptedHTTP2(http2)
	f.Cleanup(transport.CloseIdleConnections)
	return transport
}

// do takes headers as name and value in turn.
func (f *fixture) do(method, address string, body io.Reader, http2 bool, headers ...string) *http.Response {
	f.Helper()
	request, err := http.NewRequestWithContext(f.Context(), method, "http://"+address, body)
	if err != nil {
		f.Fatal(err)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header[pair[0]] = []string{pair[1]}
	}
	response, err := f.client(http2).RoundTrip(request)
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { response.Body.Close() })
	return response
}

func (f *fixture) get(address string, headers ...string) (status int, body string, header http.Header) {
	f.Helper()
	response := f.do(http.MethodGet, address, nil, false, headers...)
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data), response.Header
}

// raw sends a request byte for byte, and returns the first answer.
func (f *fixture) raw(request string) (response *http.Response, body string) {
	f.Helper()
	conn := dial(f.T, f.address)
	defer conn.Close()
	fmt.Fprint(conn, request)
	return readAnswer(f.T, bufio.NewReader(conn))
}

func dial(t *testing.T, address string) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(await.Patience)))
	return conn.(*net.TCPConn)
}

func readAnswer(t *testing.T, reader *bufio.Reader) (response *http.Response, body string) {
	t.Helper()
	response, err := http.ReadResponse(reader, nil)
	must(t, err)
	data, err := io.ReadAll(response.Body)
	must(t, err)
	return response, string(data)
}
