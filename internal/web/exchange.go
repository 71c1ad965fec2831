package web

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

// refusalTime is how long a client gets to take its refusal.
const refusalTime = time.Second

// underWay is how much of a body shows that its sender is at work, and lets it pause.
const underWay = 1 << 20

// exchange is a request that has a share of a pool. It stands between the handler and the client, to
// see when the one waits for the other.
type exchange struct {
	http.ResponseWriter
	request *http.Request
	pool    *pool
	share   share
	// The share is cost and held together. held is what the handler has asked for.
	cost, held int64
	byteTime   time.Duration

	// refused is set when the pool had no room, and answered when the handler's answer has begun.
	refused, answered atomic.Bool
}

func (e *exchange) run(c *conn, handler http.Handler) {
	c.beginRequest()
	defer c.endRequest()
	defer e.pool.release(&e.share)

	// The handler gets a copy, because net/http goes by the type of the original's body.
	r := e.request.WithContext(context.WithValue(e.request.Context(), exchangeKey{}, e))
	if r.Body != http.NoBody {
		r.Body = &meteredBody{ReadCloser: r.Body, exchange: e, owner: r}
	}
	handler.ServeHTTP(e, r)
}

func (e *exchange) busy() bool { return e.refused.Load() || e.share.evicted.Load() }

// interrupt ends the handler's wait for the client.
func (e *exchange) interrupt() {
	controller, past := http.NewResponseController(e.ResponseWriter), time.Unix(1, 0)
	_ = controller.SetReadDeadline(past) // every real connection supports deadlines
	if e.answered.Load() {
		_ = controller.SetWriteDeadline(past)
	}
}

// refuse answers 503, or breaks off an answer that has begun.
func (e *exchange) refuse() {
	if e.answered.Load() {
		panic(http.ErrAbortHandler)
	}
	w := e.ResponseWriter
	controller, deadline := http.NewResponseController(w), time.Now().Add(refusalTime)
	_ = controller.SetWriteDeadline(deadline)
	if !e.share.evicted.Load() {
		_ = controller.SetReadDeadline(deadline) // net/http goes on to read what is left of a short body
	}
	clear(w.Header())
	w.Header().Set("Retry-After", "1")
	w.Header().Set("Cache-Control", "no-store")
	if e.request.ProtoMajor == 1 { // an HTTP/2 connection may carry other clients' requests
		w.Header().Set("Connection", "close")
	}
	Text(w, http.StatusServiceUnavailable, ErrBusy.Error())
}

// WriteHeader, Write and FlushError drop the answer to a request that is to be refused.

func (e *exchange) WriteHeader(status int) {
	if e.busy() {
		return
	}
	if status >= http.StatusOK {
		e.answered.Store(true)
	}
	e.ResponseWriter.WriteHeader(status)
}

func (e *exchange) Write(p []byte) (n int, err error) {
	if e.busy() {
		return 0, ErrBusy
	}
	e.answered.Store(true)
	e.share.writing.begin()
	n, err = e.ResponseWriter.Write(p)
	e.share.writing.end(time.Duration(n) * e.byteTime)
	return n, err
}

func (e *exchange) FlushError() error {
	if e.busy() {
		return ErrBusy
	}
	e.answered.Store(true)
	e.share.writing.begin()
	defer e.share.writing.end(0)
	return http.NewResponseController(e.ResponseWriter).Flush()
}

// Unwrap lets an [http.ResponseController] reach the connection.
func (e *exchange) Unwrap() http.ResponseWriter { return e.ResponseWriter }

// meteredBody is the body of owner, which is the handler's copy of the request.
type meteredBody struct {
	io.ReadCloser
	exchange *exchange
	owner    *http.Request
	read     int
}

func (b *meteredBody) Read(p []byte) (int, error) {
	e := b.exchange
	if e.busy() {
		return 0, ErrBusy
	}
	e.share.reading.begin()
	n, err := b.ReadCloser.Read(p)
	e.share.reading.end(time.Duration(n) * e.byteTime)
	if b.read += n; b.read >= underWay {
		e.share.mayPause.Store(true)
	}
	if e.busy() {
		return 0, ErrBusy
	}
	// net/http gives a trailer that was not announced to the original alone.
	if errors.Is(err, io.EOF) && b.owner.Trailer == nil && e.request.Trailer != nil {
		b.owner.Trailer = e.request.Trailer
	}
	return n, err
}

// Close may wait for the client too, since net/http first reads what is left of a short body.
func (b *meteredBody) Close() error {
	b.exchange.share.reading.begin()
	defer b.exchange.share.reading.end(0)
	return b.ReadCloser.Close()
}
