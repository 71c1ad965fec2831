package router

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/prpod/prpod/internal/web/site"
)

const (
	headerCommit = "X-Preview-Commit"
	headerRobots = "X-Robots-Tag"
)

// rewriteResponse makes the answer that the client gets.
func rewriteResponse(response *http.Response) error {
	hop, header := hopOf(response.Request), response.Header
	hop.protectLogin(header)
	hop.keepHeaders(response)
	keepRefusal(response)
	if hop.wantsBadge(hop.request) {
		hop.addBadge(response)
	}
	hop.limitCaching(response)
	for _, name := range []string{"Location", "Content-Location", "Refresh"} {
		for i, value := range header[name] {
			header[name][i] = hop.toPublicAddress(value)
		}
	}
	if hop.fallback == nil {
		header[headerPreview] = []string{strconv.Itoa(hop.number)}
		header[headerCommit] = []string{hop.pod.SHA}
		if hop.pod.SHA == "" { // a stack that has yet to be ready as a whole
			delete(header, headerCommit)
		}
		header[headerRobots] = append([]string{"noindex"}, header[headerRobots]...)
	}
	if hop.cookie != nil {
		header.Add("Set-Cookie", hop.cookie.String())
	}
	if response.StatusCode == http.StatusSwitchingProtocols {
		hop.upgraded = response
	} else {
		hop.upload.closeIfUnfinished(hop.toClient)
	}
	return nil
}

// protectLogin leaves the fallback alone, which is not a PR's code.
func (h *hop) protectLogin(header http.Header) {
	if h.underLogin() && h.fallback == nil {
		h.entry.CleanAnswer(header)
	}
}

// keepHeaders keeps Go's server from making up headers that the app did not send, and from dropping
// some that it did. This cannot be done earlier, since an answer such as 103 clears the header.
func (h *hop) keepHeaders(response *http.Response) {
	h.toClient["Content-Type"], h.toClient["Date"] = nil, nil
	if response.StatusCode == http.StatusNotModified {
		h.toClient["content-type"] = response.Header["Content-Type"] // a name in lower case is sent as it is
		delete(response.Header, "Content-Type")
	}
	if len(response.Trailer) > 0 {
		delete(response.Header, "Content-Length") // HTTP/1.1 cannot have both
	}
}

// keepRefusal saves an error answer whose body ends with its connection. An app that closes before
// it has read all of a request ends the connection with a reset, and the answer is whole even so.
func keepRefusal(response *http.Response) {
	if response.StatusCode >= http.StatusBadRequest && response.Close && response.ContentLength < 0 && response.TransferEncoding == nil {
		response.Body = untilReset{response.Body}
	}
}

type untilReset struct{ io.ReadCloser }

func (r untilReset) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if errors.Is(err, syscall.ECONNRESET) {
		return n, io.EOF
	}
	return n, err
}

// absoluteURL finds the scheme and authority at the start of a URL, or of the URL in a Refresh header.
var absoluteURL = regexp.MustCompile(`^(?i:[\d.]+\s*[;,]\s*(?:url\s*=\s*)?["']?)?((?i:https?:)?//[^/?#"']+)`)

// toPublicAddress rewrites a header whose URL names the address that the app listens on. A server
// such as nginx builds its redirects from the request's host, and its own scheme and port.
func (h *hop) toPublicAddress(value string) string {
	match := absoluteURL.FindStringSubmatchIndex(value)
	if match == nil {
		return value
	}
	start, end := match[2], match[3]
	if address, err := url.Parse(value[start:end]); err != nil || !h.isAppsAddress(address) {
		return value
	}
	return value[:start] + h.scheme + "://" + h.host + value[end:]
}

func (h *hop) isAppsAddress(address *url.URL) bool {
	sameHost, plain := site.Hostname(address.Host) == site.Hostname(h.host), address.Scheme == "http"
	switch {
	case address.User != nil:
		return false
	case h.fallback != nil: // its Service hides the port that it listens on
		return sameHost && plain || address.Host == h.fallback.Host
	case address.Port() == strconv.Itoa(h.pod.Port):
		return sameHost || address.Hostname() == h.pod.IP
	case address.Port() == "":
		return plain && (sameHost || address.Hostname() == h.pod.IP && h.pod.Port == 80)
	}
	return plain && strings.EqualFold(address.Host, h.host)
}
