package page

import (
	_ "embed"
	"fmt"
	"hash/crc32"
	"net/http"
	"strconv"
	"strings"
)

// HeaderNotice marks an answer as prpod's own. Its value differs from notice to notice.
const HeaderNotice = "Prpod-Page"

var (
	//go:embed notice.html
	noticeHTML string
	//go:embed notice.js
	noticeScript string

	noticePage = New[Notice](noticeHTML, noticeScript)
)

// Notice is a short answer of prpod's own: a page for a browser, and one line for a program.
type Notice struct {
	Status int
	// RetryAfter is in seconds, and so is Poll, the time between a browser's checks for a change. Zero is for none.
	RetryAfter, Poll int
	// Held has the browser check at once, with [HeaderNotice], and the router answer when there is a change.
	Held bool
	// Asleep marks the notice that a check never leads to. The reload would wake the preview, so an open
	// tab would keep it from ever sleeping.
	Asleep bool

	// State and Subject stand above the title.
	State, Subject      string
	Title, Reason, Next string
	// ForPrograms takes the place of Next in the line, if it is set.
	ForPrograms string
	List        []string
	// Buttons has the likeliest choice first.
	Buttons []Button
	// Back leads to the site without a preview.
	Back string
	// Onward is an address that the browser goes on to at once.
	Onward string
}

// Starting is for a request that comes before the router has read the cluster.
var Starting = &Notice{
	Status: http.StatusServiceUnavailable, RetryAfter: 2, Poll: 1, State: "starting",
	Title: "The preview service is starting", Next: "This page moves on by itself in a moment.",
}

// Button is a link, or with Post a form.
type Button struct {
	Label, URL string
	Post       bool
}

// ID is the value of [HeaderNotice].
func (n Notice) ID() string {
	if n.Asleep {
		return "asleep"
	}
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(n.Title+n.Reason)))
}

// Write answers with the notice.
func (n Notice) Write(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(HeaderNotice, n.ID())
	w.Header().Set("Cache-Control", "no-store")
	if n.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(n.RetryAfter))
	}
	if n.Onward != "" {
		w.Header().Set("Refresh", "0; url="+n.Onward)
	}
	if !strings.Contains(r.Header.Get("Accept"), "text/html") {
		http.Error(w, n.line(), n.Status)
		return
	}
	if r.Method != http.MethodGet {
		n.Poll = 0 // a reload would send the form again
	}
	noticePage.Write(w, n.Status, n)
}

func (n Notice) line() string {
	parts := []string{n.Title + ".", n.Reason}
	if n.ForPrograms != "" {
		parts = append(parts, n.ForPrograms)
	} else if n.Poll == 0 || n.Status == http.StatusGone {
		parts = append(parts, n.Next)
	}
	if n.Back != "" {
		parts = append(parts, n.Back+" leaves the preview.")
	}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}
