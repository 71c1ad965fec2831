package router

import (
	"bufio"
	"io"
	"net"
	"net/http"
)

// interimWriter corrects how ReverseProxy passes on answers with a status below 200.
type interimWriter struct {
	http.ResponseWriter
	request *http.Request
	hop     *hop
}

// withInterimRules wraps w only for the requests that need it.
func withInterimRules(w http.ResponseWriter, r *http.Request, hop *hop) http.ResponseWriter {
	if r.ProtoAtLeast(1, 1) && !hop.upload.awaitsContinue() && r.Header["Upgrade"] == nil && !hop.underLogin() {
		return w
	}
	return interimWriter{w, r, hop}
}

func (w interimWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w interimWriter) WriteHeader(status int) {
	if status < http.StatusOK && !w.request.ProtoAtLeast(1, 1) {
		return // an HTTP/1.0 client would take it for the final answer
	}
	if status < http.StatusOK {
		w.hop.protectLogin(w.Header())
	}
	w.ResponseWriter.WriteHeader(status)
	if w.hop.upload.awaitsContinue() && (status == http.StatusContinue || status >= http.StatusOK) {
		w.hop.upload.noteAnswer()
	}
}

// Hijack passes on what the client sent right behind its request to upgrade. The server has read
// that already, and ReverseProxy copies only what comes later.
func (w interimWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		// If the app has gone, the copying that follows finds out too.
		_, _ = io.CopyN(w.hop.upgraded.Body.(io.Writer), buffered, int64(buffered.Reader.Buffered()))
	}
	return conn, buffered, err
}
