package console

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/e2e/browser"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakekubelet"
)

func TestTheListIsLiveAndWorksByKeyboard(t *testing.T) {
	w := newWorld(t)
	b := browser.Open(w)
	long := "an-app-with-a-name-of-forty-seven-letters-in-it"
	w.Write("prpod.yaml", w.Configuration(rig.App("web", "acme/web"), rig.App(long, "acme/web", "filter: {excludeAuthors: [dev, kim]}", rig.Container("")))+w.head())
	w.serve()
	b.Visit(w.link("prpod"))
	b.SignInToGitHub("dev")
	b.Shows("no previews yet", "!Resync")
	b.Look("list-empty")

	w.Deliver(w.Web.Open(by("dev", "Redesign the checkout")), w.Web.Open(by("kim", "Search as you type")), w.Web.Open(by("kim", "Try a new cache for product pages")))
	w.Converged()
	w.Deliver(w.PushWith(2, rig.Pending), w.PushWith(3, fakekubelet.Crashing))
	b.Shows("all 3 ready 1 starting 1 failed 1 3 previews", "still serves", "exit code 1")
	b.Holds(`document.querySelector("#rows li").innerText.includes("yours")`)
	b.Look("list")

	// A row comes above the one with the focus, and another goes.
	b.Do(chromedp.Focus(`a[href$="web-pr-2"]`))
	w.Deliver(w.Web.Open(by("sam", "Show that a failed payment can be tried again, and keep the basket meanwhile")), w.Web.Close(3))
	b.Shows("no port 1", "has no port", "!web-pr-3")
	b.Look("list-long-names")
	b.Do(chromedp.EmulateViewport(820, 900))
	b.Holds(`[...document.querySelectorAll(".name, .pull, .state")].every(e => e.offsetHeight < 30)`)
	w.awaitPage(w.person("dev"), w.link(long+"-pr-4"), "no port")
	b.Do(chromedp.KeyEvent(kb.Enter))
	b.Shows("Search as you type", "Objects")

	b.Visit(w.link("prpod"))
	b.Do(chromedp.SendKeys(`[name="author"]`, "kim"))
	b.Shows("matches 1 of 4 previews", "web-pr-2", "!web-pr-1")
	b.Do(chromedp.SendKeys(`[name="q"]`, "failed"))
	b.Shows("matches 0 of 4 previews", "No preview matches")
	b.Holds(`location.search === "?q=failed&author=kim"`)
	b.Look("list-filtered")
}

func TestTheAdminPortsListSaysWhenItIsStale(t *testing.T) {
	r := rig.New(t)
	b := browser.Open(r)
	in := r.Serve()
	b.Visit(in.Dispatch.URL("/"))
	b.Shows("no previews yet", "Last resync", "No changes")
	r.Web.Open()
	b.Do(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Enter))
	b.Shows("Resync done: 1 created", "ready 1")
	r.AwaitState("web-pr-1", preview.Ready, "")

	restart := r.StopAPIServer()
	in.Resync()
	b.Shows("The cluster has not answered since", "web-pr-1", "cannot be reached", "!Resync done")
	b.Look("admin-stale")
	restart()
	b.Shows("!has not answered")
	if old := r.AwaitStatus(in.Dispatch.URL("/?q=web-pr-1"), http.StatusOK).Body; !strings.Contains(old, "matches 1 of 1 preview") {
		t.Errorf("?q= gives %s", old)
	}

	in.Dispatch.Signal(syscall.SIGSTOP)
	b.Shows("prpod has not answered since", "web-pr-1")
	in.Dispatch.Signal(syscall.SIGCONT)
	b.Shows("!has not answered")
}
