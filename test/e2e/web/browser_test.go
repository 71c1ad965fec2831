package web

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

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
	b.Click("Go to the site without a preview")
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
	b.Shows("crashing with exit code 1", "Read the end of the log")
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
