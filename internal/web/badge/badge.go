// Package badge adds to an app's pages a script that shows which preview they are.
package badge

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/report"
)

// Path is where a preview's host serves the script.
const Path = login.PathPrefix + "badge.js"

// headSize is how much of a page's start is kept, to look for a policy in it.
const headSize = 8 << 10

//go:embed badge.js
var script []byte

// Facts is what the script is told.
type Facts struct {
	App    string `json:"app"`
	Number int    `json:"number"`
	// Commit is the one that gave the page.
	Commit string            `json:"commit"`
	Status report.LinkStatus `json:"status"`
	// Console is the preview's page there, or "".
	Console string `json:"console,omitempty"`
	// Shared is true on a host that serves all of the app's previews, and Fallback if that also has a site without one.
	Shared   bool `json:"shared,omitempty"`
	Fallback bool `json:"fallback,omitempty"`
	// Polls is false if the page's policy forbids asking for the status again.
	Polls bool `json:"polls,omitempty"`
}

// ServeScript answers a request for [Path].
func ServeScript(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "private, max-age=600")
	_, _ = w.Write(script) // it fails only when the client has gone
}

// Prepare has the app answer a navigation with a whole page that is not compressed.
func Prepare(request http.Header) {
	request.Set("Accept-Encoding", "identity")
	request.Del("If-None-Match")
	request.Del("If-Modified-Since")
}

// Add appends the script to the answer to a navigation, if that is a page that can take it. origin is the page's own.
// The page is passed on as it comes, and the script follows its last byte.
func Add(response *http.Response, origin string, facts Facts) {
	header := response.Header
	if !isPlainPage(response) || !allowsScript(header.Values("Content-Security-Policy"), origin) {
		return
	}
	// These are about the app's own bytes.
	for _, name := range []string{"Content-Length", "Etag", "Last-Modified", "Accept-Ranges", "Content-Digest", "Repr-Digest", "Digest", "Content-Md5"} {
		header.Del(name)
	}
	header.Add("Vary", "Sec-Fetch-Dest") // a script that fetches the same address must not get this copy
	response.ContentLength = -1
	response.Body = &appender{ReadCloser: response.Body, tag: func(head []byte) string {
		policies := append(policiesIn(head), header.Values("Content-Security-Policy")...)
		if len(head) == 0 || isUTF16(head) || !allowsScript(policies, origin) {
			return ""
		}
		facts.Polls = allowsFetch(policies, origin)
		return tag(origin, facts)
	}}
}

func isPlainPage(response *http.Response) bool {
	header, status := response.Header, response.StatusCode
	mediaType, parameters, _ := mime.ParseMediaType(header.Get("Content-Type")) // one that cannot be read is not HTML
	encoding := header.Get("Content-Encoding")
	return (status == http.StatusOK || status >= http.StatusBadRequest) && mediaType == "text/html" &&
		!strings.HasPrefix(strings.ToLower(parameters["charset"]), "utf-16") && (encoding == "" || strings.EqualFold(encoding, "identity")) &&
		!strings.HasPrefix(strings.ToLower(header.Get("Content-Disposition")), "attachment") &&
		!httpguts.HeaderValuesContainsToken(header["Cache-Control"], "no-transform")
}

func isUTF16(head []byte) bool {
	return bytes.HasPrefix(head, []byte{0xff, 0xfe}) || bytes.HasPrefix(head, []byte{0xfe, 0xff})
}

// tag is all ASCII, so it reads the same in any of the page's encodings. It has the whole address, since the
// page may have a <base>. The number is there in case another tab has chosen another preview meanwhile.
func tag(origin string, facts Facts) string {
	data, _ := json.Marshal(facts) // plain fields always encode
	return fmt.Sprintf(`<script async src="%s%s?preview=%d" data-prpod="%s"></script>`, html.EscapeString(origin), Path, facts.Number, url.QueryEscape(string(data)))
}

// appender is a body that goes on with a tag once it has ended well.
type appender struct {
	io.ReadCloser
	tag  func(head []byte) string
	head []byte
	rest io.Reader
}

func (a *appender) Read(p []byte) (int, error) {
	if a.rest != nil {
		return a.rest.Read(p)
	}
	n, err := a.ReadCloser.Read(p)
	a.head = append(a.head, p[:min(n, headSize-len(a.head))]...)
	if err == io.EOF {
		a.rest = strings.NewReader(a.tag(a.head))
		return n, nil
	}
	return n, err
}
