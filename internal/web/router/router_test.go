package router

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/websocket"

	"github.com/prpod/prpod/internal/preview"
)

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
		{shared + "/a?b=;%zz&preview=12", nil, 200, "twelve [12]", cookie + "12; Path=/; HttpOnly; Secure; SameSite=None"},
		{"staging.example.com/?preview=12", []string{headerPreview, "13"}, 200, "twelve [12]", cookie + "12"},
		{shared, []string{headerPreview, "13", "Cookie", cookie + "12"}, 200, "thirteen [13]", ""},
		{shared, []string{"Cookie", "a=b; " + cookie + "12"}, 200, "twelve [12]", ""},
		{shared, nil, 200, "fallback []", ""},
		{shared + "/?preview=off", []string{"Cookie", cookie + "12", headerPreview, "12"}, 200, "fallback []", cookie + "; Path=/; Max-Age=0"},
		{"old-pr-1.preview.example.com", nil, 200, "retired [1]", ""},
		{shared, []string{"Cookie", cookie + "12", "If-None-Match", `"same"`}, 200, "twelve [12]", ""},

		{shared + "/?preview=99", []string{"Cookie", cookie + "12"}, 404, "?preview=off", ""},
		{shared + "/?preview=99999999999999999999", nil, 404, "no such preview", ""},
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
		caching := "no-store"
		if status == http.StatusOK && strings.Contains(strings.ToLower(c.address), "-pr-") {
			caching = "private, no-cache"
		}
		if header.Get("Cache-Control") != caching || header.Get("CDN-Cache-Control") != "" {
			t.Errorf("%s should be %s: %v", c.address, caching, header)
		}
	}
}

func TestAnAppKeepsItsOwnPreviewParameter(t *testing.T) {
	f := newFixture(t, "", says("twelve"))
	for _, value := range []string{"=true", "=", "", "=-1", "=+13", "=1.5", "=13;x", "=13abc", "=offline"} {
		for _, c := range []struct{ address, cookie, want string }{
			{shared + "/?preview", "", "fallback []"},
			{shared + "/?preview", "__Host-prpod-preview=12", "twelve [12]"},
			{shared + "/?preview=12&preview", "", "twelve [12]"},
			{own + "/?preview", "", "twelve [12]"},
		} {
			_, body, header := f.get(c.address+value, "Cookie", c.cookie)
			if body != c.want || (header.Get("Set-Cookie") != "") != strings.Contains(c.address, "=12") {
				t.Errorf("%s%s with the cookie %q gives %q, and sets %q", c.address, value, c.cookie, body, header.Get("Set-Cookie"))
			}
		}
	}
}

func TestTheCookieIsSentAcrossSitesAndSetOnlyByAVisit(t *testing.T) {
	f := newFixture(t, "127.0.0.1/32", says("twelve"))
	for _, c := range []struct{ scheme, site, destination, want string }{
		{"https", "none", "document", "__Host-prpod-preview=12; Path=/; HttpOnly; Secure; SameSite=None"},
		{"https", "cross-site", "document", "__Host-prpod-preview=12; Path=/; HttpOnly; Secure; SameSite=None"},
		{"https", "same-origin", "empty", ""},
		{"https", "cross-site", "image", ""},
		{"http", "none", "document", "prpod-preview=12; Path=/; HttpOnly; SameSite=Lax"},
	} {
		_, _, header := f.get(shared+"/?preview=12", "X-Forwarded-Proto", c.scheme, "Sec-Fetch-Site", c.site, "Sec-Fetch-Dest", c.destination)
		if got := header.Get("Set-Cookie"); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestALoadBalancersHealthCheck(t *testing.T) {
	f := newFixture(t, "", says(""))
	check := func(want int, requests ...string) {
		t.Helper()
		for _, request := range requests {
			if response, body := f.raw(request + "\r\n\r\n"); response.StatusCode != want {
				t.Errorf("%q gives %d %q, want %d", request, response.StatusCode, body, want)
			}
		}
	}
	checks := []string{
		"GET / HTTP/1.1\r\nHost: 10.0.0.10", "GET / HTTP/1.1\r\nHost: 10.0.0.10:8081",
		"GET / HTTP/1.1\r\nHost: [fd00::1]", "GET / HTTP/1.1\r\nHost: [fd00::1]:8081", "OPTIONS / HTTP/1.0",
	}
	check(http.StatusOK, checks...)
	check(http.StatusNotFound, "GET /page HTTP/1.1\r\nHost: 10.0.0.10", "POST / HTTP/1.1\r\nHost: 10.0.0.10", "GET / HTTP/1.1\r\nHost: example.org")
	f.notReady = errors.New("no namespace has been read")
	check(http.StatusServiceUnavailable, checks...)
	f.snapshot = nil
	check(http.StatusServiceUnavailable, checks...)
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

func TestForwardingHeadersComeOnlyFromATrustedProxyAndAreTheSameOnAWebSocket(t *testing.T) {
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
		"Forwarded", "for=192.0.2.1", "X-Real-Ip", "192.0.2.1", "X_Forwarded_For", "192.0.2.1", "X_Forwarded_User", "root",
		"X-Forwarded-User", "user-1", "X-Forwarded-Prefix", "/shop",
	}
	for trusted, want := range map[string]string{
		"":                         own + " X-Forwarded-For=127.0.0.1 X-Forwarded-Host=" + own + " X-Forwarded-Proto=https",
		"127.0.0.1/32, 10.0.0.0/8": own + " X-Forwarded-For=192.0.2.2 X-Forwarded-Host=" + own + " X-Forwarded-Prefix=/shop X-Forwarded-Proto=http X-Forwarded-User=user-1",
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
