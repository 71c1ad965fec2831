package router

import (
	"bufio"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
)

var navigation = []string{"Accept", "text/html", "Sec-Fetch-Dest", "document", "Accept-Encoding", "gzip, br"}

// withBadge is a fixture whose PR 12 belongs to the app web, which has the badge.
func withBadge(t *testing.T, app http.HandlerFunc) *fixture {
	f := newFixture(t, "", app)
	f.objects["web-pr-12"].Pods[0].Repository = "a/b"
	return f
}

func TestOnlyAPageThatCanTakeItGetsTheBadge(t *testing.T) {
	f := withBadge(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Asked-For", r.Header.Get("Accept-Encoding"))
		for name, values := range r.URL.Query() {
			if name != "body" {
				w.Header()[name] = values
			}
		}
		_, _ = io.WriteString(w, r.URL.Query().Get("body"))
	})
	const policy, page = "Content-Security-Policy", "<p>page"
	for _, c := range []struct {
		answer url.Values
		gets   bool
	}{
		{url.Values{}, true},
		{url.Values{"Content-Type": {"Text/HTML"}, "Etag": {`"a"`}}, true},
		{url.Values{policy: {"default-src 'none'; script-src 'self'"}}, true},
		{url.Values{policy: {"img-src 'none'; frame-ancestors 'none'"}}, true},
		{url.Values{policy: {"script-src 'none'; SCRIPT-SRC-ELEM https:"}}, true},
		{url.Values{policy + "-Report-Only": {"script-src 'none'"}}, true},
		{url.Values{policy: {"default-src 'none'"}}, false},
		{url.Values{policy: {"script-src"}}, false},
		{url.Values{policy: {"script-src 'nonce-a'; script-src 'self'"}}, false},
		{url.Values{policy: {"script-src 'self' 'nonce-a' 'strict-dynamic'"}}, false},
		{url.Values{policy: {"script-src 'self'", "script-src https://cdn.example.com"}}, false},
		{url.Values{policy: {"script-src 'self', sandbox"}}, false},
		{url.Values{"body": {`<META content="script-src 'nonce-a'" http-equiv=content-security-policy>`}}, false},
		{url.Values{"body": {"\xff\xfep\x00"}}, false},
		{url.Values{"body": {""}}, false},
		{url.Values{"Content-Encoding": {"br"}}, false},
		{url.Values{"Content-Type": {"application/json"}}, false},
		{url.Values{"Content-Type": {"application/xhtml+xml"}}, false},
		{url.Values{"Content-Disposition": {"attachment"}}, false},
		{url.Values{"Cache-Control": {"no-transform"}}, false},
	} {
		if !c.answer.Has("body") {
			c.answer.Set("body", page)
		}
		_, body, header := f.get(own+"/?"+c.answer.Encode(), navigation...)
		added, whole := strings.CutPrefix(body, c.answer.Get("body"))
		isTag := strings.HasPrefix(added, `<script async src="https://`+own+`/.prpod/badge.js`) && header.Get("Etag") == ""
		if !whole || c.gets && !isTag || !c.gets && added != "" || header.Get("Asked-For") != "identity" {
			t.Errorf("%q gives %q, with %v", c.answer, body, header)
		}
	}
	for _, destination := range []string{"empty", "iframe", "script", ""} {
		_, body, header := f.get(own+"/?body=part", slices.Concat(navigation, []string{"Sec-Fetch-Dest", destination})...)
		if body != "part" || header.Get("Asked-For") != "gzip, br" {
			t.Errorf("a request for %s gets %q, with %v", destination, body, header)
		}
	}
}

func TestAPageGetsTheBadgeOverPlainHTTPToo(t *testing.T) {
	f := withBadge(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<p>page") })
	if _, body, _ := f.get(own, "Accept", "text/html", "Upgrade-Insecure-Requests", "1"); !strings.HasPrefix(body, "<p>page<script") {
		t.Errorf("it got %q", body)
	}
}

func TestAPageWithTheBadgeKeepsStreaming(t *testing.T) {
	seen := make(chan struct{})
	f := withBadge(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, "<p>first\n")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-seen:
		case <-r.Context().Done():
		}
		_, _ = io.WriteString(w, "<p>second")
	})
	body := bufio.NewReader(f.do(http.MethodGet, own, nil, false, navigation...).Body)
	first, err := body.ReadString('\n')
	must(t, err)
	close(seen)
	if rest, _ := io.ReadAll(body); first != "<p>first\n" || !strings.HasPrefix(string(rest), "<p>second<script") {
		t.Errorf("it got %q, and then %q", first, rest)
	}
}
