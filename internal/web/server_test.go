package web

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prpod/prpod/test/await"
)

func TestSlowOrOversizedHeadersAreCutOff(t *testing.T) {
	listener, err := Listen(t.Context(), "TEST", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = Serve(t.Context(), listener, http.NotFoundHandler(), slog.New(slog.DiscardHandler)) }()
	for sent, want := range map[string]string{"X-Big: " + strings.Repeat("a", 80<<10) + "\r\n\r\n": "HTTP/1.1 431", "X-Slow: a\r\n": ""} {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		_ = conn.SetDeadline(time.Now().Add(await.Patience))
		fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: a\r\n", sent)
		if answer, err := io.ReadAll(conn); !strings.HasPrefix(string(answer), want) || want == "" && err != nil {
			t.Errorf("got %q, %v", answer, err)
		}
		conn.Close()
	}
}
