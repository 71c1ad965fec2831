package web

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/e2e/browser"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/fakekubelet"
)

func TestABrowserNeverMixesTwoVersions(t *testing.T) {
	r := rig.New(t, withSites)
	b := browser.Open(r)
	fallback := httptest.NewServer(site("fallback"))
	defer fallback.Close()
	r.Configure(rig.App("web", "acme/web", "fallback: "+fallback.URL))
	for range 12 {
		r.Web.Open()
	}
	in := r.Serve()
	r.Converged()
	_, port, _ := net.SplitHostPort(in.Router)
	loads := func(address, version string) {
		t.Helper()
		r.AwaitStatus("http://"+in.Router, http.StatusOK, "Host", "web-pr-12.localhost")
		b.Do(chromedp.Navigate("about:blank"), chromedp.Navigate("http://"+strings.Replace(address, "/", ".localhost:"+port+"/", 1)))
		b.Shows(version + " " + version)
	}
	version := func(number int) string { return fmt.Sprint("PR ", number, " at ", r.Web.Heads()[number]) }

	loads("web/", "fallback")
	loads("web/?preview=12", version(12))
	loads("web/", version(12))
	loads("web/?preview=11", version(11))
	loads("web/?preview=off", "fallback")
	loads("web/", "fallback")

	loads("web-pr-12/", version(12))
	in.Deliver(r.Web.Push(12))
	r.Converged()
	loads("web-pr-12/", version(12))

	b.Do(chromedp.Navigate("http://web.localhost:" + port + "/?preview=99"))
	b.Shows("no such preview")
	b.Look("unknown")
	b.Do(chromedp.Click("//a"))
	b.Shows("fallback fallback")
}

func TestTheWaitingPageMovesOnByItself(t *testing.T) {
	r := rig.New(t, withSites)
	b := browser.Open(r)
	r.Configure(rig.App("web", "acme/web", "filter: {drafts: false}"))
	in := r.Serve()
	_, port, _ := net.SplitHostPort(in.Router)

	// The browser is pointed at the link once. Everything after that, the page finds out for itself.
	b.Do(chromedp.Navigate("http://web-pr-1.localhost:" + port + "/#top"))
	b.Shows("no such preview")
	opened := r.Web.Open()
	r.PodStatus.Store(opened.SHA, rig.Pending)
	in.Deliver(opened)
	b.Shows("is starting")
	b.Look("starting")
	in.Deliver(r.PushWith(1, fakekubelet.Crashing))
	b.Shows("crashing with exit code 1")
	b.Look("failed")
	in.Deliver(r.Web.Edit(1, "converted_to_draft", func(pr *fakegithub.PR) { pr.Draft = true }))
	b.Shows("has no preview")
	b.Look("skipped")
	in.Deliver(r.Web.Close(1))
	b.Shows("is closed")
	b.Look("closed")

	r.Configure(rig.App("web", "acme/web", "ttl: 1s"))
	in.Deliver(r.Web.Reopen(1))
	b.Shows("has expired")
	b.Look("expired")

	r.Web.Permit("maintainer", "write")
	in.Deliver(r.Web.Say(1, "maintainer", "/preview stop"))
	b.Shows("has been stopped")
	b.Look("stopped")
	images := "pod: {spec: {containers: [{name: a, image: '127.0.0.1:1/web:{{ .head_sha }}'}]}}"
	r.Configure(rig.App("web", "acme/web", "maxPreviews: 1", "forks: approve", "waitForImage: true", "strategy: Recreate", images))
	in.Deliver(r.Web.Open())
	r.AwaitState("web-pr-2", preview.Waiting, "")
	fork := in.Deliver(r.Web.Edit(1, "edited", rig.FromAFork), r.Web.Say(1, "maintainer", "/preview start"))
	b.Shows("waiting for approval")
	b.Look("unapproved")
	in.Deliver(r.Web.Say(1, "maintainer", "/preview approve "+fork.SHA))
	b.Shows("in the queue")
	b.Look("queued")
	in.Deliver(r.Web.Close(2))
	b.Shows("registry cannot be asked")
	b.Look("waiting")
	r.Configure(rig.App("web", "acme/web"))
	r.Web.Edit(1, "edited", func(pr *fakegithub.PR) { pr.Fork = false })
	b.Shows("PR 1 at " + in.Deliver(r.Web.Push(1)).SHA)
}

func TestTheOverviewIsLiveAndWorksByKeyboard(t *testing.T) {
	r := rig.New(t)
	b := browser.Open(r)
	in := r.Serve()
	b.Do(chromedp.Navigate(in.Dispatch.URL("/")))
	b.Shows("no previews yet", "Last resync")
	b.Look("overview-empty")

	open := func(title string) fakegithub.Change { return r.Web.Open(func(pr *fakegithub.PR) { pr.Title = title }) }
	in.Deliver(open("Redesign the checkout"), open("Search as you type"), open("Try a new cache for product pages"))
	r.Converged()
	in.Deliver(r.PushWith(2, rig.Pending), r.PushWith(3, fakekubelet.Crashing))
	r.AwaitState("web-pr-3", preview.Failed, "")
	b.Shows("3 previews, 1 ready, 1 starting, 1 failed", "still serves", "exit code 1")

	b.Look("overview")

	open("Add a dark theme")
	b.Do(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Enter))
	b.Shows("Resync done: 1 created", "2 ready")

	b.Do(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent("failed"))
	b.Shows("web-pr-3", "!web-pr-1")
	// A push ends "failed" for a moment, which would take the row away.
	b.Do(chromedp.KeyEvent(strings.Repeat(kb.Backspace, len("failed"))))
	b.Shows("web-pr-1")
	b.Do(chromedp.KeyEvent("cache"))
	b.Shows("web-pr-3", "!web-pr-1", "!web-pr-2", "!web-pr-4")
	b.Do(chromedp.KeyEvent(kb.Tab))
	in.Deliver(r.PushWith(3, fakekubelet.NoImage))
	b.Shows("cannot be pulled")
	b.Look("overview-filtered")
	if focused := browser.Ask(b, chromedp.Evaluate[string](`document.activeElement.href`)); focused != "http://web-pr-3.localhost:8081/" {
		t.Errorf("after an update, the focus is on %q", focused)
	}
}
