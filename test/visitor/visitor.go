// Package visitor is an HTTP client that goes through the login as a browser would, and shows each step.
package visitor

import (
	"errors"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/prpod/prpod/test/fakegithub"
)

// Navigation is the headers of a browser's visit to a page, as name and value in turn.
var Navigation = []string{"Accept", "text/html", "Sec-Fetch-Mode", "navigate", "Sec-Fetch-Dest", "document", "Sec-Fetch-Site", "none"}

// Visitor has cookies of its own.
type Visitor struct {
	testing.TB
	Jar http.CookieJar
	// Router is the HOST:PORT that gets the requests for all hosts under Domain, as from an ingress.
	Router, Domain string
	// Transport reaches Router.
	Transport http.RoundTripper
}

// Answer is a response that has been read. Path lists the addresses that led to it, and last its own.
type Answer struct {
	Status int
	Header http.Header
	Body   string
	Path   []string
}

// New makes a visitor with no cookies.
func New(t testing.TB, router, domain string) *Visitor {
	jar, _ := cookiejar.New(nil)
	return &Visitor{TB: t, Jar: jar, Router: router, Domain: domain, Transport: &http.Transport{DisableKeepAlives: true}}
}

// OnGitHub signs the visitor in to the stand-in for GitHub.
func (v *Visitor) OnGitHub(github *fakegithub.Server, login string) *Visitor {
	v.SetCookie(github.URL, fakegithub.SessionCookie, login)
	return v
}

func (v *Visitor) parse(address string) *url.URL {
	v.Helper()
	u, err := url.Parse(address)
	if err != nil {
		v.Fatal(err)
	}
	return u
}

// SetCookie sets one for the host of an address.
func (v *Visitor) SetCookie(address, name, value string) {
	v.Jar.SetCookies(v.parse(address), []*http.Cookie{{Name: name, Value: value, Path: "/"}})
}

// Cookie returns the value of one that would be sent to an address, or "".
func (v *Visitor) Cookie(address, name string) string {
	for _, cookie := range v.Jar.Cookies(v.parse(address)) {
		if cookie.Name == name {
			return cookie.Value
		}
	}
	return ""
}

// RoundTrip implements http.RoundTripper.
func (v *Visitor) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(r.URL.Hostname(), v.Domain) {
		return http.DefaultTransport.RoundTrip(r)
	}
	r = r.Clone(r.Context())
	r.Host, r.URL.Scheme, r.URL.Host = r.URL.Host, "http", v.Router
	return v.Transport.RoundTrip(r)
}

// Try makes one request, and follows no redirect. Headers come as name and value in turn, and are sent as they are spelled.
func (v *Visitor) Try(method, address string, headers ...string) (Answer, error) {
	request, err := http.NewRequestWithContext(v.Context(), method, address, nil)
	if err != nil {
		return Answer{}, err
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header[pair[0]] = []string{pair[1]}
	}
	client := &http.Client{Transport: v, Jar: v.Jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return Answer{}, err
	}
	body, err := io.ReadAll(response.Body)
	return Answer{Status: response.StatusCode, Header: response.Header, Body: string(body), Path: []string{address}}, errors.Join(err, response.Body.Close())
}

// Do is [Visitor.Try] that ends the test on an error.
func (v *Visitor) Do(method, address string, headers ...string) Answer {
	v.Helper()
	answer, err := v.Try(method, address, headers...)
	if err != nil {
		v.Fatal(err)
	}
	return answer
}

// Get is a program's request.
func (v *Visitor) Get(address string, headers ...string) Answer {
	v.Helper()
	return v.Do(http.MethodGet, address, headers...)
}

// Open visits a page, and follows its redirects.
func (v *Visitor) Open(address string) Answer { v.Helper(); return v.OpenUntil(address, "\x00") }

// OpenUntil stops before the first address that has this text. That one is then the last of the answer's Path.
func (v *Visitor) OpenUntil(address, text string) (answer Answer) {
	v.Helper()
	var path []string
	for len(path) < 20 {
		path = append(path, address)
		if strings.Contains(address, text) {
			return Answer{Path: path}
		}
		answer = v.Get(address, Navigation...)
		answer.Path = path
		location := answer.Header.Get("Location")
		if location == "" {
			return answer
		}
		if !strings.HasPrefix(location, "http") {
			location = v.parse(address).ResolveReference(v.parse(location)).String()
		}
		address = location
	}
	v.Fatalf("too many redirects: %q", path)
	return answer
}

// End is the address of the answer.
func (a Answer) End() string { return a.Path[len(a.Path)-1] }
