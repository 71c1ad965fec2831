package router

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestEscapesArriveAsSent(t *testing.T) {
	f := newFixture(t, "", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) }))
	for sent, want := range map[string]string{
		"/a%2Fb|c":                     "/a%2Fb|c",
		"/é/%2e%2E/{id}?a=%zz;b":       "/é/%2e%2E/{id}?a=%zz;b",
		"http://" + own + "/a%2Fb|c?d": "/a%2Fb|c?d",
		"//a%2Fb|c":                    "//a%2Fb%7Cc",
	} {
		if _, got := f.raw("GET " + sent + " HTTP/1.1\r\nHost: " + own + "\r\n\r\n"); got != want {
			t.Errorf("%s arrives as %s", sent, got)
		}
	}

	// HTTP/2 lets a space through, which would end the target in an HTTP/1.1 request line.
	request := httptest.NewRequest(http.MethodGet, "http://"+own, nil)
	request.RequestURI, request.URL.Opaque, request.URL.RawQuery = "", "/a%2F b|", "c d"
	response, err := f.client(true).RoundTrip(request)
	must(t, err)
	if got, _ := io.ReadAll(response.Body); string(got) != "/a%2F%20b%7C?c%20d" {
		t.Errorf("a target with spaces arrives as %s", got)
	}
}

func TestARequestKeepsItsTrailers(t *testing.T) {
	f := newFixture(t, "", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, r.Trailer.Get("X-Checksum"), r.Trailer.Get("X-Forwarded-User"))
	}))
	for _, announced := range []string{"Trailer: X-Checksum, X-Forwarded-User\r\n", ""} {
		head := "POST / HTTP/1.1\r\nHost: " + own + "\r\nTransfer-Encoding: chunked\r\n" + announced + "\r\n"
		if _, got := f.raw(head + "1\r\na\r\n0\r\nX-Checksum: abc\r\nX-Forwarded-User: forged\r\n\r\n"); got != "abc" {
			t.Errorf("with %q, the app got the trailers %q", announced, got)
		}
	}

	// HTTP/2 can have both a length and trailers, and HTTP/1.1 cannot.
	request, _ := http.NewRequest(http.MethodPost, "http://"+own, strings.NewReader("a"))
	request.Trailer = http.Header{"X-Checksum": {"abc"}}
	response, err := f.client(true).RoundTrip(request)
	must(t, err)
	if got, _ := io.ReadAll(response.Body); string(got) != "abc" {
		t.Errorf("from HTTP/2, the app got the trailers %q", got)
	}
}

func TestAnOfferToUpgradeIsAnswered(t *testing.T) {
	const h2c = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA"
	for _, c := range []struct {
		h2cPort     bool
		offer, want string
	}{
		{true, h2c, "HTTP/2.0 "},
		{true, "Connection: Upgrade\r\nUpgrade: TLS/1.2", "HTTP/2.0 "},
		{true, "Connection: Upgrade\r\nUpgrade: websocket", "HTTP/1.1 websocket"},
		{false, h2c, "HTTP/1.1 "},
		{false, "Connection: Upgrade\r\nUpgrade: SPDY/3.1", "HTTP/1.1 SPDY/3.1"},
	} {
		f := newFixture(t, "", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, r.Proto, " ", r.Header.Get("Upgrade"), r.Header.Get("Http2-Settings"))
		}))
		f.objects["web-pr-12"].Pods[0].H2C = c.h2cPort
		if _, got := f.raw("GET / HTTP/1.1\r\nHost: " + own + "\r\n" + c.offer + "\r\n\r\n"); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAnUpgradeKeepsTheBytesThatCameWithIt(t *testing.T) {
	f := newFixture(t, "", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		all, _ := io.ReadAll(buffered)
		_, _ = conn.Write(all)
	}))
	conn := dial(t, f.address)
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: "+own+"\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\nearly, ")
	reader := bufio.NewReader(conn)
	_, err := http.ReadResponse(reader, nil)
	must(t, err)
	fmt.Fprint(conn, "late")
	must(t, conn.CloseWrite())
	if got, err := io.ReadAll(reader); string(got) != "early, late" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnUpgradeWhoseBodyNeverCameEndsWithoutAPanic(t *testing.T) {
	f := newFixture(t, "", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
	}))
	router, err := New(f, DialDirect, nil, nil, "", slog.New(slog.DiscardHandler))
	must(t, err)
	panics := make(chan any, 1)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() { panics <- recover() }()
		router.ServeHTTP(w, r)
	}))
	defer front.Close()
	conn := dial(t, front.Listener.Addr().String())
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: "+own+"\r\nConnection: Upgrade\r\nUpgrade: echo\r\nContent-Length: 10\r\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	conn.Close()
	if got := <-panics; got != nil || response.StatusCode != http.StatusSwitchingProtocols {
		t.Errorf("got %d, and the panic %v", response.StatusCode, got)
	}
}

func TestAnEarlyRefusalOfAnUploadReachesTheClient(t *testing.T) {
	// This app closes the connection as soon as it has answered, so the rest of the upload meets a reset.
	f := newFixture(t, "", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprintf(conn, "HTTP/1.1 413 Content Too Large\r\n%s\r\n\r\ntoo large", r.Header.Get("X-Framing"))
		conn.Close()
	}))
	upload := make([]byte, 20<<20)
	for try := range 40 {
		conn, framing := dial(t, f.address), []string{"Content-Length: 9", "Connection: close"}[try%2]
		fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: %s\r\nX-Framing: %s\r\nContent-Length: %d\r\n\r\n", own, framing, len(upload))
		// Many clients read nothing until they have sent everything.
		if _, err := conn.Write(upload); err != nil {
			t.Fatal("the upload was cut off:", err)
		}
		response, body := readAnswer(t, bufio.NewReader(conn))
		if response.StatusCode != http.StatusRequestEntityTooLarge || body != "too large" {
			t.Errorf("try %d: %d %q", try, response.StatusCode, body)
		}
		conn.Close()
	}
}

func TestAClientThatStopsItsUploadGetsTheWholeRefusal(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Transfer-Encoding", "chunked")
		http.Error(w, "too large", http.StatusRequestEntityTooLarge)
	}))
	response, body := f.raw("POST / HTTP/1.1\r\nHost: " + own + "\r\nContent-Length: 20000000\r\n\r\nthe start")
	if body != "too large\n" || !response.Close {
		t.Errorf("got %q, and the connection closes: %t", body, response.Close)
	}
}

// The transport and the router both wait for the end of this body. The race detector sees whether they take turns.
func TestAnUploadMayEndWithATrailerAfterItsAnswer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		fmt.Fprint(w, "enough")
	}))
	for range 10 {
		conn := dial(t, f.address)
		fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: %s\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n", own)
		reader := bufio.NewReader(conn)
		if _, body := readAnswer(t, reader); body != "enough" {
			t.Fatalf("got %q", body)
		}
		fmt.Fprint(conn, "0\r\nX-Total: 1\r\n\r\n")
		if rest, err := io.ReadAll(reader); len(rest) > 0 || err != nil {
			t.Errorf("the connection ended with %q and the error %v", rest, err)
		}
	}
}

func TestAMalformedBodyIsNotBlamedOnTheApp(t *testing.T) {
	f := newFixture(t, "", says(""))
	response, body := f.raw("POST / HTTP/1.1\r\nHost: " + own + "\r\nTransfer-Encoding: chunked\r\n\r\nno size\r\n")
	if response.StatusCode != http.StatusBadRequest || !response.Close {
		t.Errorf("got %d %q", response.StatusCode, body)
	}
}
