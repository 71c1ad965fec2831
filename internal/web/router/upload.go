package router

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// continueWait is how long an app has to answer "Expect: 100-continue". Some never do.
	continueWait = time.Second
	// The rest of an upload that has been answered is read for this long, while it has no longer pause.
	discardFor   = 30 * time.Second
	discardPause = time.Second
)

// upload is a request's body on its way to the app. It holds none of it.
type upload struct {
	in, out *http.Request
	source  io.Reader
	// answered is nil unless the client awaits a 100. It then gets a value when the app answers.
	answered chan struct{}
	// The transport reads in a goroutine of its own, which may outlive the answer.
	started, finished, broken atomic.Bool
	// reading has that goroutine and discardRest take turns at the body, and so at its trailers.
	reading sync.Mutex
}

// newUpload takes the server's own request, and not a copy, since the server adds the trailers to it.
func newUpload(w http.ResponseWriter, r *http.Request) *upload {
	// Without this, the first byte of an answer would end the upload that it answers.
	_ = http.NewResponseController(w).EnableFullDuplex()
	u := &upload{in: r}
	if r.Header["Expect"] != nil && r.ProtoAtLeast(1, 1) {
		u.answered = make(chan struct{}, 1)
	}
	return u
}

// attach makes the upload the body of the request for the app.
func (u *upload) attach(out *http.Request) {
	u.out, u.source = out, out.Body
	out.Body = u
	if out.Trailer == nil {
		out.Trailer = http.Header{} // for those that the client does not announce
	}
	if len(out.Trailer) > 0 {
		out.ContentLength = -1 // HTTP/1.1 cannot have both
	}
}

func (u *upload) awaitsContinue() bool { return u != nil && u.answered != nil }

func (u *upload) noteAnswer() {
	select {
	case u.answered <- struct{}{}:
	default:
	}
}

// Read leaves it to the app to ask for the body. Go's server would send a 100 of its own at the first read.
func (u *upload) Read(p []byte) (int, error) {
	if u.awaitsContinue() && !u.started.Load() {
		select {
		case <-u.answered:
		case <-time.After(continueWait):
		}
		u.started.Store(true)
	}
	u.reading.Lock()
	defer u.reading.Unlock()
	n, err := u.source.Read(p)
	switch {
	case errors.Is(err, io.EOF):
		maps.Copy(u.out.Trailer, u.in.Trailer)
		maps.DeleteFunc(u.out.Trailer, func(name string, _ []string) bool { return isReserved(name) })
		u.finished.Store(true)
	case err != nil:
		u.broken.Store(true)
	}
	return n, err
}

// Close does nothing, so that a try that could not connect leaves the body for the next.
func (u *upload) Close() error { return nil }

// isUnfinished reports whether the client may still be sending, on a connection of the upload's own.
func (u *upload) isUnfinished() bool { return u != nil && u.in.ProtoMajor == 1 && !u.finished.Load() }

// closeIfUnfinished has the connection end with an answer that comes early. What is left of the
// body could otherwise be read as the next request.
func (u *upload) closeIfUnfinished(toClient http.Header) {
	if u.isUnfinished() {
		toClient.Set("Connection", "close")
	}
}

// discardRest reads on after an early answer, as nginx and Node do. Many clients read nothing until
// they have sent everything, and would see only the reset of a connection that was closed.
func (u *upload) discardRest(w http.ResponseWriter) {
	if !u.isUnfinished() {
		return
	}
	control := http.NewResponseController(w)
	err := control.Flush()
	for end := time.Now().Add(discardFor); err == nil && time.Now().Before(end); {
		err = control.SetReadDeadline(time.Now().Add(discardPause))
		if err == nil {
			u.reading.Lock()
			_, err = io.CopyN(io.Discard, u.in.Body, 8<<10)
			u.reading.Unlock()
		}
	}
}
