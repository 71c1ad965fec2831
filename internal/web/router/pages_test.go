package router

import (
	"html"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prpod/prpod/internal/web/page"
)

func TestANoticeSaysHowToGoOn(t *testing.T) {
	f := newFixture(t, "", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	f.add("web-pr-4", 1).Ready = false
	for _, c := range []struct{ method, address, has, lacks string }{
		{"GET", shared + "/cart?x=1&preview=4&preview=true", `href="?x=1&preview=true&preview=off"`, "form was"},
		{"GET", "web-pr-4.preview.example.com//a%2Fb?x=1", `href="https://` + shared + `//a%2Fb?x=1&preview=off"`, "form was"},
		{"GET", "web-pr-99.preview.example.com", "reopening that brings the preview back", "form was"},
		{"POST", "web-pr-4.preview.example.com", "Your form was not delivered", "by itself"},
		{"POST", own, "Your form may not have been delivered", "by itself"},
	} {
		data, _ := io.ReadAll(f.do(c.method, c.address, nil, false, "Accept", "text/html").Body)
		if shown := html.UnescapeString(string(data)); !strings.Contains(shown, c.has) || strings.Contains(shown, c.lacks) {
			t.Errorf("%s %s shows: %s", c.method, c.address, shown)
		}
	}
}

func TestOnlyAPersonsChoiceSetsTheCookie(t *testing.T) {
	f := newFixture(t, "", says("twelve"))
	for _, c := range []struct {
		method, path string
		headers      []string
		sets         bool
	}{
		{"GET", "/", nil, true},
		{"GET", "/", []string{"Sec-Fetch-Dest", "document", "Sec-Fetch-Site", "cross-site"}, true},
		{"GET", "/", []string{"Sec-Fetch-Dest", "iframe", "Sec-Fetch-Mode", "navigate", "Sec-Fetch-Site", "same-origin"}, true},
		{"GET", "/", []string{"Sec-Fetch-Dest", "empty", "Sec-Fetch-Mode", "cors", "Sec-Fetch-Site", "same-origin"}, false},
		{"GET", "/", []string{"Sec-Fetch-Dest", "document", "Sec-Purpose", "prefetch;prerender"}, true},
		{"HEAD", page.PathPoll, nil, false},
		{"GET", "/.prpod/status", nil, false},
	} {
		if cookie := f.do(c.method, shared+c.path+"?preview=12", nil, false, c.headers...).Header.Get("Set-Cookie"); (cookie != "") != c.sets {
			t.Errorf("%s %s with %q sets %q", c.method, c.path, c.headers, cookie)
		}
	}
}

func TestAPollFindsOutWhenTheAppAnswersAgain(t *testing.T) {
	var up atomic.Bool
	f := newFixture(t, "", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if !up.Load() {
			panic(http.ErrAbortHandler)
		}
	}))
	_, _, header := f.get(own)
	shown := header.Get(page.HeaderNotice)
	poll := func() string {
		return f.do(http.MethodHead, own+page.PathPoll, nil, false, page.HeaderNotice, shown).Header.Get(page.HeaderNotice)
	}
	before := poll()
	up.Store(true)
	if after := poll(); shown == "" || before != shown || after != "" {
		t.Errorf("the page shows %q, and is told %q and then %q", shown, before, after)
	}
}
