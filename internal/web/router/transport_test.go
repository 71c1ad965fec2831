package router

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/proc"
)

func deadPort() int {
	address, _ := net.ResolveTCPAddr("tcp", proc.FreeAddress())
	return address.Port
}

func abort(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestARequestThatCannotConnectTriesTheOtherPodOnce(t *testing.T) {
	f := newFixture(t, "", says("older"))
	f.add("web-pr-12", deadPort())
	if body, _ := io.ReadAll(f.do(http.MethodPost, own, strings.NewReader(" with its body"), false).Body); string(body) != "older [12] with its body" {
		t.Errorf("got %q", body)
	}
	f.add("web-pr-12", deadPort())
	if status, _, _ := f.get(own); status != http.StatusBadGateway {
		t.Errorf("with two dead Pods: %d", status)
	}

	// A request that did connect may have had its effect.
	f.add("web-pr-13", serve(t, http.HandlerFunc(abort)).Port)
	for _, method := range []string{http.MethodPost, http.MethodGet} {
		if status := f.do(method, "web-pr-13.preview.example.com", nil, false).StatusCode; status != http.StatusBadGateway {
			t.Errorf("a %s that was cut off: %d", method, status)
		}
	}
}

func TestARequestFindsAPodThatTheViewLacks(t *testing.T) {
	for _, c := range []struct {
		name, method string
		oldPort      int
		want         string
	}{
		{"a read for a Pod that is gone", http.MethodGet, deadPort(), "newer [12]"},
		{"a write for a Pod that is gone", http.MethodPost, deadPort(), "newer [12]POST"},
		{"a read that a Pod cut off as it ended", http.MethodGet, serve(t, http.HandlerFunc(abort)).Port, "newer [12]"},
		{"a write that may have had its effect", http.MethodPost, serve(t, http.HandlerFunc(abort)).Port, "The app did not answer"},
	} {
		f := newFixture(t, "", says(""))
		f.objects["web-pr-12"].Pods[0].Port = c.oldPort
		newer := preview.Pod{UID: "newer", SHA: "abc", IP: "127.0.0.1", Port: serve(t, says("newer")).Port, Ready: true}
		f.actual = map[string]*preview.Observed{"web-pr-12": {Pods: []preview.Pod{newer}}}
		response := f.do(c.method, own, strings.NewReader(strings.TrimPrefix(c.method, http.MethodGet)), false)
		body, _ := io.ReadAll(response.Body)
		if !strings.HasPrefix(string(body), c.want) || (response.Header.Get(headerCommit) == "abc") != (response.StatusCode == http.StatusOK) {
			t.Errorf("%s: got %q from %q", c.name, body, response.Header.Get(headerCommit))
		}
	}
}

func TestIdleConnectionsAreDroppedBeforeServersDropThem(t *testing.T) {
	f := newFixture(t, "", says(""))
	// Node's limit is 5 s. Gunicorn's 2 s matter only to a request that cannot be repeated.
	for method, limit := range map[string]time.Duration{http.MethodGet: 5 * time.Second, http.MethodPost: 2 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			var open atomic.Int32
			router, err := New(f, func(context.Context, preview.Pod) (net.Conn, error) {
				near, far := net.Pipe()
				t.Cleanup(func() { far.Close() })
				open.Add(1)
				go func() {
					defer open.Add(-1)
					for reader := bufio.NewReader(far); ; fmt.Fprint(far, "HTTP/1.1 204 No Content\r\n\r\n") {
						if _, err := http.ReadRequest(reader); err != nil {
							return
						}
					}
				}()
				return near, nil
			}, nil, nil, "", slog.New(slog.DiscardHandler))
			must(t, err)
			for range 3 {
				router.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(method, "http://"+own, nil))
			}
			if open.Load() != 1 {
				t.Errorf("three %s requests in a row left %d connections", method, open.Load())
			}
			time.Sleep(limit - 500*time.Millisecond)
			if open.Load() != 0 {
				t.Errorf("the connection of a %s is still open just before %s have passed", method, limit)
			}
		})
	}
}

// resetConn is a connection that the app resets after the first write, with some bytes still unread.
type resetConn struct {
	net.Conn
	unread io.Reader
	writes atomic.Int32
	// reset is closed by the first write that fails.
	reset chan struct{}
}

func newResetConn(unread string) *resetConn {
	near, _ := net.Pipe()
	return &resetConn{Conn: near, unread: strings.NewReader(unread), reset: make(chan struct{})}
}

func (c *resetConn) Write(p []byte) (int, error) {
	switch c.writes.Add(1) {
	case 1:
		return len(p), nil
	case 2:
		close(c.reset)
	}
	return 0, syscall.EPIPE
}

func (c *resetConn) Read(p []byte) (int, error) {
	<-c.reset
	return c.unread.Read(p)
}

// Go's HTTP/2 client answers some frames before it reads on, and takes the lock of its writes for that.
func TestAnH2CAppThatDiesLeavesNoRequestWaiting(t *testing.T) {
	const settingsFrame = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	f := newFixture(t, "", says(""))
	f.objects["web-pr-12"].Pods[0].H2C = true
	router, err := New(f, func(context.Context, preview.Pod) (net.Conn, error) { return newResetConn(settingsFrame), nil }, nil, nil, "", slog.New(slog.DiscardHandler))
	must(t, err)
	status := make(chan int, 1)
	go func() {
		recorder := httptest.NewRecorder()
		router.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "http://"+own, nil))
		status <- recorder.Code
	}()
	select {
	case got := <-status:
		if got != http.StatusBadGateway {
			t.Errorf("got %d", got)
		}
	case <-time.After(unreadWait / 2):
		t.Error("the request is still waiting")
	}
}

func TestAFailedWriteIsReportedEvenIfNothingReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dial := func(context.Context, string, string) (net.Conn, error) { return newResetConn(""), nil }
		conn, err := newPools(dial).others.DialContext(t.Context(), "tcp", "app")
		must(t, err)
		fmt.Fprint(conn, "a request")
		if _, err := fmt.Fprint(conn, "an alert"); err == nil {
			t.Error("the write did not fail")
		}
	})
}

func TestATLSConnectionWhoseServerIsGoneClosesAtOnce(t *testing.T) {
	server := httptest.NewTLSServer(says(""))
	defer server.Close()
	near, far := net.Pipe()
	dial := func(context.Context, string, string) (net.Conn, error) { return near, nil }
	conn, err := newPools(dial).others.DialContext(t.Context(), "tcp", "app")
	must(t, err)
	go func() { _, _ = io.WriteString(tls.Server(far, server.TLS), "bye") }()
	client := tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
	_, err = io.ReadFull(client, make([]byte, len("bye")))
	must(t, err)
	far.Close()

	closed := make(chan error, 1)
	go func() { closed <- client.Close() }()
	select {
	case <-closed:
	case <-time.After(unreadWait / 2):
		t.Error("the connection is still closing")
	}
}
