package router

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/websocket"
	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/proc"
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
  {name: web, repository: a/b, hosts: [staging.example.com], fallback: "http://%s", pod: &pod {spec: {containers: [{name: a, image: a}]}}},
  {name: api, repository: a/b, pod: *pod}]}`, serve(t, says("fallback"))), nil)
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{T: t, snapshot: &load.Snapshot{Config: cfg, Retired: []load.Location{{App: "old"}}}, objects: map[string]*preview.Observed{}}
	f.add("web-pr-12", serve(t, pr12).Port)
	f.add("web-pr-13", serve(t, says("thirteen")).Port)
	f.add("old-pr-1", serve(t, says("retired")).Port)
	router, err := New(f, DialDirect, trusted, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	f.address = serve(t, router).String()
	return f
}

// add gives a preview a ready Pod, which serves in the place of its others.
func (f *fixture) add(name string, port int) {
	if f.objects[name] == nil {
		f.objects[name] = &preview.Observed{}
	}
	pods := &f.objects[name].Pods
	*pods = append(*pods, preview.Pod{UID: types.UID(fmt.Sprint("uid-", port)), IP: "127.0.0.1", Port: port, Ready: true, Order: -len(*pods)})
}

// do takes headers as name and value in turn. The client reaches the router whatever the host.
func (f *fixture) do(method, address string, body io.Reader, http2 bool, headers ...string) *http.Response {
	f.Helper()
	request, err := http.NewRequestWithContext(f.Context(), method, "http://"+address, body)
	if err != nil {
		f.Fatal(err)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header[pair[0]] = []string{pair[1]}
	}
	transport := pool(func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", f.address) }, http2)
	response, err := transport.RoundTrip(request)
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { response.Body.Close(); transport.CloseIdleConnections() })
	return response
}

func (f *fixture) get(address string, headers ...string) (status int, body string, header http.Header) {
	f.Helper()
	response := f.do(http.MethodGet, address, nil, false, headers...)
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data), response.Header
}

func TestWaysIn(t *testing.T) {
	f := newFixture(t, "", says("twelve"))
	const cookie = "__Host-prpod-preview="
	for _, c := range []struct {
		address string
		headers []string
		status  int
		body    string
		sets    string
	}{
		{own, nil, 200, "twelve [12]", ""},
		{"WEB-PR-12.preview.example.com.:8443/?preview=true", []string{"Cookie", cookie + "13"}, 200, "twelve [12]", ""},
		{shared + "/a?b=;%zz&preview=12", nil, 200, "twelve [12]", cookie + "12; Path=/; HttpOnly; Secure; SameSite=Lax"},
		{"staging.example.com/?preview=12", []string{headerPreview, "13"}, 200, "twelve [12]", cookie + "12"},
		{shared, []string{headerPreview, "13", "Cookie", cookie + "12"}, 200, "thirteen [13]", ""},
		{shared, []string{"Cookie", "a=b; " + cookie + "12"}, 200, "twelve [12]", ""},
		{shared, nil, 200, "fallback []", ""},
		{shared + "/?preview=off", []string{"Cookie", cookie + "12", headerPreview, "12"}, 200, "fallback []", cookie + "; Path=/; Max-Age=0"},
		{"old-pr-1.preview.example.com", nil, 200, "retired [1]", ""},
		{shared, []string{"Cookie", cookie + "12", "If-None-Match", `"same"`}, 200, "twelve [12]", ""},

		{shared + "/?preview=99", []string{"Cookie", cookie + "12"}, 404, "?preview=off", ""},
		{shared + "/?preview=12;x", nil, 404, "no such preview", ""},
		{shared, []string{headerPreview, "-12"}, 404, "no such preview", ""},
		{shared, []string{"Cookie", cookie + "99"}, 404, "no such preview", ""},
		{"web-pr-99.preview.example.com", nil, 404, "https://" + shared + "/?preview=off", ""},
		{own, []string{headerPreview, "13"}, 400, "two previews", ""},
		{own + "/?preview=13", nil, 400, "two previews", ""},
		{"api.preview.example.com", nil, 404, "No preview is chosen", ""},
		{"web-pr-12.example.org", nil, 404, "no preview at this address", ""},
		{shared, []string{headerFallback, "web"}, 508, "leads back", ""},
	} {
		status, body, header := f.get(c.address, c.headers...)
		if sets := header.Get("Set-Cookie"); status != c.status || !strings.Contains(body, c.body) || !strings.HasPrefix(sets, c.sets) || (sets == "") != (c.sets == "") {
			t.Errorf("%s %v gives %d %q, and the cookie %q", c.address, c.headers, status, body, sets)
		}
		if header.Get("Cache-Control") != "no-store" || header.Get("CDN-Cache-Control") != "" {
			t.Errorf("%s may be cached: %v", c.address, header)
		}
	}
}

func TestPagesForEachState(t *testing.T) {
	f := newFixture(t, "", says(""))
	for i, c := range []struct {
		state      preview.State
		status     int
		retryAfter string
		says       string
	}{
		{preview.Starting, 503, "2", "is starting"},
		{preview.Failed, 503, "", "The cluster refused the Pod."},
		{preview.Waiting, 503, "10", "is waiting"},
		{preview.Queued, 503, "60", "in the queue"},
		{preview.Unapproved, 503, "", "waiting for approval"},
		{preview.Stopped, 410, "", "has been stopped"},
		{preview.Expired, 410, "", "has expired"},
		{preview.Closed, 410, "", "is closed"},
		{preview.Skipped, 404, "", "has no preview"},
	} {
		record := &preview.Record{}
		record.State, record.Reason = c.state, preview.Reason{Code: preview.PodRefused, Object: "Job private", Detail: "private"}
		record.Pull = preview.Pull{Repository: "a/b", Title: "private", Branch: "private"}
		f.objects[fmt.Sprint("web-pr-", i+1)] = &preview.Observed{Record: record}
		for _, accept := range []string{"text/html", "*/*"} {
			status, body, header := f.get(fmt.Sprint(shared, "/?preview=", i+1), "Accept", accept)
			if status != c.status || header.Get("Retry-After") != c.retryAfter || !strings.Contains(body, c.says) || strings.Contains(body, "private") ||
				strings.Contains(body, "<main") != (accept == "text/html") {
				t.Errorf("%s gives %d, %v:\n%s", c.state, status, header, body)
			}
		}
	}
}

func forwarding(r *http.Request) string {
	var all []string
	for name, values := range r.Header {
		if strings.Contains(name, "orwarded") || strings.Contains(name, "Real") {
			all = append(all, name+"="+values[0])
		}
	}
	slices.Sort(all)
	return r.Host + " " + strings.Join(all, " ")
}

func TestForwardingHeadersCannotBeForgedAndAreTheSameOnAWebSocket(t *testing.T) {
	app := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			fmt.Fprint(w, forwarding(r))
			return
		}
		websocket.Handler(func(conn *websocket.Conn) {
			var said string
			_ = websocket.Message.Receive(conn, &said)
			_ = websocket.Message.Send(conn, said+forwarding(r))
		}).ServeHTTP(w, r)
	})
	forged := []string{
		"X-Forwarded-For", "192.0.2.1, 192.0.2.2, 10.0.0.1", "X-Forwarded-Proto", "http", "X-Forwarded-Host", "evil.example",
		"Forwarded", "for=192.0.2.1", "X-Real-Ip", "192.0.2.1", "X_Forwarded_For", "192.0.2.1", "X-Forwarded-Prefix", "/evil",
	}
	for trusted, want := range map[string]string{
		"":                         own + " X-Forwarded-For=127.0.0.1 X-Forwarded-Host=" + own + " X-Forwarded-Proto=https",
		"127.0.0.1/32, 10.0.0.0/8": own + " X-Forwarded-For=192.0.2.2 X-Forwarded-Host=" + own + " X-Forwarded-Proto=http",
	} {
		f := newFixture(t, trusted, app)
		if _, got, _ := f.get(own, forged...); got != want {
			t.Errorf("GET:\n got %s\nwant %s", got, want)
		}

		options, _ := websocket.NewConfig("ws://"+own+"/", "http://"+own)
		for pair := range slices.Chunk(forged, 2) {
			options.Header.Set(pair[0], pair[1])
		}
		conn, err := net.Dial("tcp", f.address)
		if err != nil {
			t.Fatal(err)
		}
		socket, err := websocket.NewClient(options, conn)
		var got string
		if err != nil || websocket.Message.Send(socket, "echo ") != nil || websocket.Message.Receive(socket, &got) != nil || got != "echo "+want {
			t.Errorf("WebSocket: got %s, %v", got, err)
		}
		conn.Close()
	}
}

// Each line must come back before the next is sent, which no proxy that buffers either body could do.
func TestBodiesStreamBothWays(t *testing.T) {
	f := newFixture(t, "", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		for lines := bufio.NewScanner(r.Body); lines.Scan(); _ = control.Flush() {
			fmt.Fprintln(w, r.Proto, lines.Text())
		}
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	}))
	for _, c := range []struct {
		contentType string
		http2       bool
		upstream    string
	}{{"text/event-stream", false, "HTTP/1.1"}, {"application/octet-stream", true, "HTTP/1.1"}, {"application/grpc", true, "HTTP/2.0"}} {
		upload, send := io.Pipe()
		go fmt.Fprintln(send, 0)
		response := f.do(http.MethodPost, own, upload, c.http2, "Content-Type", c.contentType)
		lines := bufio.NewScanner(response.Body)
		for i := range 3 {
			lines.Scan()
			if lines.Text() != fmt.Sprint(c.upstream, " ", i) {
				t.Fatalf("%s: got %q", c.contentType, lines.Text())
			}
			fmt.Fprintln(send, i+1)
		}
		send.Close()
		for lines.Scan() {
			continue
		}
		if response.Trailer.Get("Grpc-Status") != "0" {
			t.Errorf("%s: the trailer was lost", c.contentType)
		}
	}
}

func TestARequestThatCannotConnectTriesTheOtherPodOnce(t *testing.T) {
	f := newFixture(t, "", says("older"))
	dead := func() int { address, _ := net.ResolveTCPAddr("tcp", proc.FreeAddress()); return address.Port }
	f.add("web-pr-12", dead())
	if body, _ := io.ReadAll(f.do(http.MethodPost, own, strings.NewReader(" with its body"), false).Body); string(body) != "older [12] with its body" {
		t.Errorf("got %q", body)
	}
	f.add("web-pr-12", dead())
	if status, _, _ := f.get(own); status != http.StatusBadGateway {
		t.Errorf("with two dead Pods: %d", status)
	}

	// A request that did connect may have had its effect.
	f.add("web-pr-13", serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })).Port)
	if status := f.do(http.MethodPost, "web-pr-13.preview.example.com", nil, false).StatusCode; status != http.StatusBadGateway {
		t.Errorf("a request that was cut off: %d", status)
	}
}

func TestARequestCannotChooseItsDestination(t *testing.T) {
	f := newFixture(t, "", says("twelve"))
	elsewhere := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Error("reached by", r.Method, r.URL) })).String()
	_, port, _ := net.SplitHostPort(elsewhere)
	for line, want := range map[string]int{
		"GET http://" + elsewhere + "/":        404,
		"GET http://" + own + ":" + port + "/": 200,
		"GET //" + elsewhere + "/":             200,
		"CONNECT " + own + ":" + port:          405,
	} {
		conn, err := net.Dial("tcp", f.address)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\nX-Forwarded-Host: %s\r\n\r\n", line, own, elsewhere)
		if response, err := http.ReadResponse(bufio.NewReader(conn), nil); err != nil || response.StatusCode != want {
			t.Errorf("%s gives %v, %v", line, response, err)
		}
		conn.Close()
	}
}
